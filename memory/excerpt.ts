import { sliceText } from "../conversation/text.js";
import { termsOf } from "./terms.js";

const EXCERPT_LENGTH = 600;
const MAX_SCANNED_LENGTH = 20_000;

/** Where the stretch of a long text starts that has the most of the query's terms. A short text has none. */
export function findExcerpt(text: string, query: string): number | undefined {
  if (text.length <= EXCERPT_LENGTH) return undefined;
  const wanted = new Set(termsOf(sliceText(query, 0, EXCERPT_LENGTH)));
  let best = { start: 0, hits: 0 };
  for (let start = 0; start < Math.min(text.length, MAX_SCANNED_LENGTH); start += EXCERPT_LENGTH / 2) {
    const hits = new Set(termsOf(sliceText(text, start, start + EXCERPT_LENGTH)).filter((term) => wanted.has(term)));
    if (hits.size > best.hits) best = { start, hits: hits.size };
  }
  return best.start;
}

export function excerptAt(text: string, start: number | undefined): string {
  if (start === undefined) return text;
  const end = start + EXCERPT_LENGTH;
  return `${start > 0 ? "…" : ""}${sliceText(text, start, end)}${end < text.length ? "…" : ""}`;
}
