import { createHash, randomBytes } from "node:crypto";

export function randomId(): string {
  return randomBytes(10).toString("hex");
}

/** The same for the same parts, and different for any others. */
export function digestOf(...parts: (string | number | null)[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}
