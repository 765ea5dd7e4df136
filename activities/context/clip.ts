// How a stored message looks to the model. The stored one is never changed.
import { type Content, type ContentPart, imagesOf, type StoredMessage, textOf } from "../../conversation/message.js";
import { sliceText } from "../../conversation/text.js";
import { weighMessage, weighText } from "../../conversation/tokens.js";
import type { MessageRecord } from "../../prisma/store/messages.js";
import type { Entry } from "../step/context-cache.js";

export const READ_RESULT = "read_result";

const MESSAGE_SHARE = 0.7;
const RESULTS_SHARE = 0.3;
// Even in a huge window, more than this of one result is rarely worth its price at every later step.
const RESULT_TOKENS = { least: 100, most: 50_000 };
const SVG = /^data:image\/svg/i;

/** The results of one step share their part of the window. */
export function resultAllowance(window: number, calls: number): number {
  return Math.max(RESULT_TOKENS.least, Math.min(RESULT_TOKENS.most, Math.floor((window * RESULTS_SHARE) / calls)));
}

/** The start and end of `text` within about `tokens`, around a note made from the number of characters left out. */
export function clipText(text: string, tokens: number, note: (omitted: number) => string): string {
  const weight = text.length <= tokens ? 0 : weighText(text);
  if (weight <= tokens) return text;
  const kept = Math.floor((text.length * tokens * 0.9) / weight);
  const [head, tail] = [
    sliceText(text, 0, Math.ceil(kept * 0.7)),
    sliceText(text, text.length - Math.floor(kept * 0.3)),
  ];
  return `${head}\n\n[${note(text.length - head.length - tail.length)}]\n\n${tail}`;
}

function withoutHiddenImages({ message, withheld }: MessageRecord): Content | null {
  if (!Array.isArray(message.content)) return message.content;
  return message.content.map((part): ContentPart => {
    if (part.type !== "image_url") return part;
    // No provider reads SVG.
    if (SVG.test(part.image_url.url)) return { type: "text", text: "[An SVG image, which the user can see.]" };
    return withheld === "images" ? { type: "text", text: "[An image that could not be sent.]" } : part;
  });
}

/** `calls` is the number of tool calls in the step that a result belongs to. */
export function toEntry(record: MessageRecord, window: number, calls: number): Entry {
  const { position } = record;
  const visible = withoutHiddenImages(record);
  const whole = textOf(visible);
  const allowance = record.message.role === "tool" ? resultAllowance(window, calls) : window * MESSAGE_SHARE;
  const note = (omitted: number): string =>
    `${omitted} of ${whole.length} characters are left out here. To read or search them, call ${READ_RESULT} with id ${position}.`;
  const text = clipText(whole, allowance, note);
  const clipped = text !== whole;

  const images = imagesOf(visible);
  // A copy, since a slice would keep the whole text alive in the cache.
  const shortened = (): Content =>
    images.length > 0 ? [{ type: "text", text: structuredClone(text) }, ...images] : structuredClone(text);
  const message = { ...record.message, content: clipped ? shortened() : visible } as StoredMessage;
  return { position, message, tokens: weighMessage(message), clipped };
}
