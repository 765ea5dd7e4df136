import { type Content, textOf } from "./message.js";
import { preview } from "./text.js";

export const READ_RESULT = "read_result";
const PREVIEW_LENGTH = 120;

/**
 * What stands for an old result in a prompt. Stored requests only mark where, and are put together again with this.
 * So another wording needs another mark in `RequestPart`.
 */
export function stubOf(position: number, content: Content | null, tool: string): string {
  const start = preview(textOf(content), PREVIEW_LENGTH);
  // A copy, since a slice would keep the whole text alive in the cache.
  return structuredClone(
    `${start}\n[The rest of this result of ${tool} is left out. Call ${READ_RESULT} with id ${position} for it.]`,
  );
}
