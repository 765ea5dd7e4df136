import { cutToBytes } from "../conversation/text.js";
import { LIMITS } from "../protocol/limits.js";

const MAX_PASSAGES = 6;
const MIN_PASSAGE_LENGTH = 30;
const SENTENCES = new Intl.Segmenter("en", { granularity: "sentence" });

/**
 * The parts of a text that get a vector each, because one vector for all would lose whatever is said in passing.
 * They are its sentences, of which the shortest join a neighbour until few enough are left.
 */
export function passagesOf(text: string): string[] {
  const passages = Array.from(SENTENCES.segment(cutToBytes(text, LIMITS.embeddedBytes)), ({ segment }) => segment);
  const lengthAt = (index: number): number => passages[index]?.length ?? Infinity;
  while (passages.length > 1) {
    const shortest = passages.reduce((found, { length }, index) => (length < lengthAt(found) ? index : found), 0);
    if (passages.length <= MAX_PASSAGES && lengthAt(shortest) >= MIN_PASSAGE_LENGTH) break;
    const first = lengthAt(shortest - 1) < lengthAt(shortest + 1) ? shortest - 1 : shortest;
    passages.splice(first, 2, passages.slice(first, first + 2).join(""));
  }
  return passages.length > 1 ? passages.map((passage) => passage.trim()) : [passages.join("")];
}
