// Seals a turn's secrets for the database, under a key that is not in it.
import { randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { idSchema } from "../conversation/validate.js";
import { EverloopError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { type Key, parseKey, seal, unseal } from "./cipher.js";
import type { Settings } from "./settings.js";

export const secretsSchema: z.ZodType<Record<string, string>> = z
  .record(idSchema, z.string())
  .refine(
    (secrets) => Buffer.byteLength(JSON.stringify(secrets)) <= LIMITS.secretsBytes,
    `Keep them under ${LIMITS.secretsBytes / 1024} KB in all`,
  );

/** Linked into place, so that of two processes that start together neither reads half a key or replaces the other's. */
function createKeyFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${randomBytes(8).toString("hex")}`;
  writeFileSync(draft, randomBytes(32).toString("hex"), { mode: 0o600, flush: true });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  } finally {
    rmSync(draft);
  }
}

export class SecretBox {
  private readonly keys: Key[];
  private readonly keyFile: string;

  constructor({ encryptionKeys, home }: Pick<Settings, "encryptionKeys" | "home">) {
    this.keys = encryptionKeys.map(parseKey);
    this.keyFile = join(home, "secrets.key");
  }

  /** With the first of `encryptionKeys`, or else with the home's key, which is made at first use. */
  seal(secrets: Record<string, string> = {}): string[] | undefined {
    if (Object.keys(secrets).length === 0) return undefined;
    if (this.keys.length === 0 && !existsSync(this.keyFile)) createKeyFile(this.keyFile);
    const key = this.keys[0] ?? (this.homeKey() as Key);
    return [`${key.id}:${seal(Buffer.from(JSON.stringify(secrets)), key).toString("base64")}`];
  }

  /** Later ones are laid over earlier ones. @throws EverloopError `INVALID_SETTINGS` when this process lacks a key */
  open(sealed: string[] = []): Record<string, string> {
    const opened = sealed.map((text) => {
      const [id, body = ""] = text.split(":");
      const key = this.keys.find((known) => known.id === id) ?? this.homeKey();
      if (key && key.id === id) return JSON.parse(unseal(Buffer.from(body, "base64"), key).toString());
      const message = `The turn's secrets were sealed with key ${id}, which this worker lacks. Give senders and workers the same EVERLOOP_ENCRYPTION_KEYS, then retry the turn with its secrets.`;
      throw new EverloopError("INVALID_SETTINGS", message);
    });
    return Object.assign({}, ...opened);
  }

  private homeKey(): Key | undefined {
    return existsSync(this.keyFile) ? parseKey(readFileSync(this.keyFile, "utf8").trim()) : undefined;
  }
}
