/** PostgreSQL rejects NUL, and providers reject half of a surrogate pair. */
export function cleanText(text: string): string {
  return text.toWellFormed().replaceAll("\0", "\uFFFD");
}

/** JSON text in which every string value is clean. */
export function cleanJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => (typeof item === "string" ? cleanText(item) : item));
}

function splitsPair(text: string, index: number): boolean {
  return index > 0 && (text.codePointAt(index - 1) ?? 0) > 0xffff;
}

/** Like `String.slice` with offsets from 0, but an offset inside a character moves to its start. */
export function sliceText(text: string, start: number, end: number = text.length): string {
  return text.slice(splitsPair(text, start) ? start - 1 : start, splitsPair(text, end) ? end - 1 : end);
}

/** The start of `text`, ending in "…" when there was more. */
export function preview(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${sliceText(text, 0, maxLength - 1)}…`;
}

/** The longest start of `text` that takes at most `maxBytes` in UTF-8. */
export function cutToBytes(text: string, maxBytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read);
}
