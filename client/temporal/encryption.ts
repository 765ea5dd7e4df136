import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";
import { fileURLToPath } from "node:url";
import type { DataConverter, Payload, PayloadCodec } from "@temporalio/common";
import { EverloopError } from "../../protocol/errors.js";

const ENCODING = "binary/encrypted";
const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

interface Key {
  /** Stored with each payload. It names the key and reveals nothing of it. */
  id: string;
  bytes: Buffer;
}

function parseKey(text: string): Key {
  const bytes = Buffer.from(text, text.length === 64 ? "hex" : "base64");
  return { id: createHash("sha256").update(bytes).digest("hex").slice(0, 12), bytes };
}

function mapValues<A, B>(record: Record<string, A>, change: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));
}

/** The plain text is the payload's metadata as one line of JSON, then its data. */
function encrypt({ metadata, data }: Payload, key: Key): Payload {
  const header = JSON.stringify(mapValues(metadata ?? {}, (value) => Buffer.from(value).toString("base64")));
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key.bytes, nonce);
  const body = [cipher.update(`${header}\n`), cipher.update(data ?? Buffer.alloc(0)), cipher.final()];
  return {
    metadata: { encoding: Buffer.from(ENCODING), "encryption-key-id": Buffer.from(key.id) },
    data: Buffer.concat([nonce, ...body, cipher.getAuthTag()]),
  };
}

function decrypt(payload: Payload, keys: Key[]): Payload {
  const label = (name: string): string => Buffer.from(payload.metadata?.[name] ?? []).toString();
  // Payloads from before encryption was turned on, and from plain Temporal clients.
  if (label("encoding") !== ENCODING) return payload;
  const key = keys.find(({ id }) => id === label("encryption-key-id"));
  if (!key) {
    throw new EverloopError(
      "INVALID_SETTINGS",
      `Temporal holds data that was encrypted with key ${label("encryption-key-id")}, which is not among this process's keys. Add it to EVERLOOP_ENCRYPTION_KEYS.`,
    );
  }
  const sealed = Buffer.from(payload.data ?? []);
  const decipher = createDecipheriv(CIPHER, key.bytes, sealed.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
  const plain = Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
  const end = plain.indexOf("\n");
  const header: Record<string, string> = JSON.parse(plain.subarray(0, end).toString());
  return { metadata: mapValues(header, (value) => Buffer.from(value, "base64")), data: plain.subarray(end + 1) };
}

/** Encrypts with the first key, if there is one, and decrypts with any. */
export function dataConverterFor(encryptionKeys: string[]): DataConverter {
  const keys = encryptionKeys.map(parseKey);
  const [current] = keys;
  if (!current) return {};
  const codec: PayloadCodec = {
    encode: async (payloads) => payloads.map((payload) => encrypt(payload, current)),
    decode: async (payloads) => payloads.map((payload) => decrypt(payload, keys)),
  };
  return {
    payloadCodecs: [codec],
    failureConverterPath: fileURLToPath(new URL("./failure-converter.cjs", import.meta.url)),
  };
}
