// A strategy's choice reaches its loop as JSON. Where its schema gave a Date or a bigint, the loop gets one again.
import type { Json } from "./json.js";

type Native = { path: string[]; type: "date" | "bigint" };

export type StoredChoice = { parsedResult: Json; natives?: Native[] };

export function findNatives(value: unknown, path: string[] = []): Native[] {
  if (value instanceof Date) return [{ path, type: "date" }];
  if (typeof value === "bigint") return [{ path, type: "bigint" }];
  const isWalked = typeof value === "object" && value !== null && !("toJSON" in value);
  return isWalked ? Object.entries(value).flatMap(([key, item]) => findNatives(item, [...path, key])) : [];
}

export function reviveChoice({ parsedResult, natives = [] }: StoredChoice): { parsedResult: unknown } {
  // A copy, because the journal is read again when the step runs again.
  const revived = natives.length > 0 ? JSON.parse(JSON.stringify(parsedResult)) : parsedResult;
  for (const { path, type } of natives) {
    const holder = path.slice(0, -1).reduce((parent, key) => parent[key], revived);
    const key = path.at(-1) ?? "";
    holder[key] = type === "date" ? new Date(holder[key]) : BigInt(holder[key]);
  }
  return { parsedResult: revived };
}
