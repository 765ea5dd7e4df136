import { sliceText } from "../conversation/text.js";
import { termsOf } from "./terms.js";

const EXCERPT_LENGTH = 600;
const MAX_SCANNED_LENGTH = 20_000;

/** The stretch of a long text that has the most of the query's terms. */
export function excerpt(text: string, query: string): string {
  if (text.length <= EXCERPT_LENGTH) return text;
  const wanted = new Set(termsOf(sliceText(query, 0, EXCERPT_LENGTH)));
  let best = { start: 0, hits: 0 };
  for (let start = 0; start < Math.min(text.length, MAX_SCANNED_LENGTH); start += EXCERPT_LENGTH / 2) {
    const hits = new Set(termsOf(sliceText(text, start, start + EXCERPT_LENGTH)).filter((term) => wanted.has(term)));
    if (hits.size > best.hits) best = { start, hits: hits.size };
  }
  const end = best.start + EXCERPT_LENGTH;
  return `${best.start > 0 ? "…" : ""}${sliceText(text, best.start, end)}${end < text.length ? "…" : ""}`;
}
