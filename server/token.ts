import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { randomId } from "../conversation/ids.js";
import { validate } from "../conversation/validate.js";
import { EverloopError, messageOf } from "../protocol/errors.js";

const tokenSchema = z
  .string()
  .trim()
  .regex(/^[!-~]{1,1024}$/, 'Use ASCII without spaces, as from "openssl rand -hex 32"');

const tokenChecks = new WeakSet<object>();

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}

/**
 * An `authorize` function that admits whoever sends this token to everything.
 * @example
 * declare const token: string;
 * const app = createApp(client, { authorize: bearerToken(token) });
 */
export function bearerToken(token: string): (request: Request) => boolean {
  const wanted = digest(validate(tokenSchema, token, "INVALID_SETTINGS", "The token"));
  const check = (request: Request): boolean => {
    const given = /^bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
    return given !== undefined && timingSafeEqual(digest(given), wanted);
  };
  tokenChecks.add(check);
  return check;
}

/** Whether a token is the only way in, so that the console should ask for one. */
export function isTokenCheck(authorize: object): boolean {
  return tokenChecks.has(authorize);
}

/** Linked into place, so that servers which start together agree on one token and none reads half of it. */
function generateToken(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${randomId()}`;
  writeFileSync(draft, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600 });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  } finally {
    rmSync(draft);
  }
}

function keptToken(path: string): string {
  try {
    if (!existsSync(path)) generateToken(path);
    return readFileSync(path, "utf8");
  } catch (cause) {
    const message = `The token cannot be kept in ${path}: ${messageOf(cause)}. Set EVERLOOP_TOKEN instead.`;
    throw new EverloopError("INVALID_SETTINGS", message, { cause });
  }
}

/** The given token, else `EVERLOOP_TOKEN`, else the one in the home folder, which is made on first use. */
export function resolveToken(given: string | undefined, home: string): string {
  if (given !== undefined) return validate(tokenSchema, given, "INVALID_SETTINGS", "The token");
  const variable = process.env.EVERLOOP_TOKEN?.trim();
  if (variable) return validate(tokenSchema, variable, "INVALID_SETTINGS", "EVERLOOP_TOKEN");
  const path = join(home, "token");
  return validate(tokenSchema, keptToken(path), "INVALID_SETTINGS", `The token in ${path}`);
}
