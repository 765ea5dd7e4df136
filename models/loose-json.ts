// Providers omit, null and retype fields at every level, so replies are read field by field and never rejected whole.
import { parseExact } from "../conversation/exact-json.js";

export type Fields = Record<string, unknown>;

export function isRecord(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function recordIn(value: unknown): Fields {
  return isRecord(value) ? value : {};
}

export function recordsIn(value: unknown): Fields[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

export function stringIn(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function countIn(value: unknown): number {
  return typeof value === "number" && value > 0 ? Math.round(value) : 0;
}

/** `undefined` when the text is not JSON. An integer that a number would round comes as its digits. */
export function parseJson(text: string): unknown {
  try {
    return parseExact(text);
  } catch {
    return undefined;
  }
}
