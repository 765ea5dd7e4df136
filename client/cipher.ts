import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export interface Key {
  /** Stored with what it seals. It names the key and reveals nothing of it. */
  id: string;
  bytes: Buffer;
}

export function parseKey(text: string): Key {
  const bytes = Buffer.from(text, text.length === 64 ? "hex" : "base64");
  return { id: createHash("sha256").update(bytes).digest("hex").slice(0, 12), bytes };
}

export function seal(plain: Uint8Array, key: Key): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key.bytes, nonce);
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

export function unseal(sealed: Uint8Array, key: Key): Buffer {
  const decipher = createDecipheriv(CIPHER, key.bytes, sealed.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
  return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
}
