import type { Server } from "./types.js";

const SHORTEST_SECRET = 8;
const KEY_LIKE = /\b(sk-|gsk_|xai-|AIza)[\w*.-]{7,}[\w*]/g;
const SECRET_VARIABLE = /(KEY|TOKEN|SECRET)(_|$)/;

/** Providers quote the key in their errors, and errors are stored. */
export function withoutSecrets(text: string, { keys, secrets }: Server): string {
  // A provider's package may read its key from any variable.
  const variables = Object.entries(process.env).flatMap(([name, value = ""]) =>
    SECRET_VARIABLE.test(name) ? value : [],
  );
  const pieces = [...keys, ...secrets, ...variables].flatMap((secret) => [secret, ...secret.split(/\s/)]);
  let safe = text;
  for (const piece of pieces) if (piece.length >= SHORTEST_SECRET) safe = safe.replaceAll(piece, "[hidden]");
  // A short key such as "x" or "ollama" also occurs inside other words.
  safe = safe.replace(/[^\s"'`:,.()]+/g, (word) => (keys.includes(word) ? "[hidden]" : word));
  return safe.replace(KEY_LIKE, "[hidden]");
}
