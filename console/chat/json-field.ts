import { parseExact } from "../../conversation/exact-json.js";

/** A long number, such as an id, keeps its digits. */
export function readJsonField(text: string): unknown {
  try {
    return parseExact(text);
  } catch {
    throw new Error("That is not valid JSON. Check its quotes, commas and brackets.");
  }
}
