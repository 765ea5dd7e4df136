// How a stored message looks to the model. The stored one is never changed.

import {
  attachmentsOf,
  type ContentPart,
  callsOf,
  type FilePart,
  mediaTypeOf,
  type StoredMessage,
  textOf,
} from "../../conversation/message.js";
import { READ_RESULT } from "../../conversation/stub.js";
import { sliceText } from "../../conversation/text.js";
import { weighMessage, weighText } from "../../conversation/tokens.js";
import { accepts } from "../../models/accepts.js";
import { modelNameOf } from "../../models/types.js";
import type { PackedRecord } from "../../prisma/store/messages.js";
import { type Passage, packedPartsOf, passageOf, readEnds, readPassage } from "../../prisma/store/packed-content.js";
import { listRejected } from "../../prisma/store/rejected-attachments.js";
import type { Entry } from "../step/context-cache.js";
import { targetOf } from "../step/model-attempt.js";
import type { TurnScope } from "../step/turn-scope.js";
import { digestOfAttachment, type PromptAttachment } from "./attachments.js";
import { type Piece, readPieces } from "./pieces.js";

const REJECTED = "[This was left out, because the provider rejected it.]";
const MESSAGE_SHARE = 0.7;
const RESULTS_SHARE = 0.3;
// Even in a huge window, more than this of one result is rarely worth its price at every later step.
const RESULT_TOKENS = { least: 100, most: 50_000 };
/** `weighText` never counts fewer tokens than this gives, so no more of a text can fit. */
const MOST_CHARACTERS_PER_TOKEN = 4;
/** Providers show a model each page of a PDF as an image, beside its text. */
const PAGE_TOKENS = 800;

/** The messages of entries that are as they were stored. By identity, so that no changed copy can pass for one. */
export const wholeMessages: WeakSet<StoredMessage> = new WeakSet();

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

/** Like `clipText`, but the middle of a long passage is never read. */
async function clipPassage(
  scope: TurnScope,
  passage: Passage,
  tokens: number,
  note: (omitted: number) => string,
): Promise<{ text: string; clipped: boolean }> {
  const most = Math.floor(tokens * MOST_CHARACTERS_PER_TOKEN);
  if (passage.length <= most) {
    const whole = typeof passage === "string" ? passage : await scope.read((reader) => readPassage(reader, passage));
    const text = clipText(whole, tokens, note);
    return { text, clipped: text !== whole };
  }
  const ends = (await scope.read((reader) => readEnds(reader, passage, most * 0.7, most * 0.3))).join("");
  // The ends may be lighter than their allowance, and must get the note all the same.
  const allowed = Math.min(tokens, weighText(ends) - 1);
  return { text: clipText(ends, allowed, (omitted) => note(omitted + passage.length - ends.length)), clipped: true };
}

/** Beyond what `weighMessage` counts. By size where the text is unknown, which keeps a request of many sendable. */
function weighAttachment({ attachment, text, pages = 0 }: Piece): number {
  return text === undefined ? (attachment?.blob?.size ?? 0) >> 10 : Math.ceil(text.length / 3.5) + pages * PAGE_TOKENS;
}

function labelOf(part: FilePart): string {
  return `The file ${JSON.stringify(part.file.filename)} (${mediaTypeOf(part)})`;
}

/** What stands for an image or a file that is not sent, and has no text. */
function noteOn(part: PromptAttachment, reason: string | undefined): string {
  if (part.type === "file") return `[${labelOf(part)} is attached. You cannot read it, because ${reason}.]`;
  return isSvg(part) ? "[An SVG image, which the user can see.]" : "[An image that could not be sent.]";
}

// No provider reads SVG.
function isSvg(part: PromptAttachment): boolean {
  return mediaTypeOf(part).startsWith("image/svg");
}

/** The pieces that go to the model as images and files. A file that would crowd the window goes as text. */
async function chooseSent(scope: TurnScope, record: Shown, pieces: Piece[], allowance: number): Promise<Set<Piece>> {
  const sent = new Set<Piece>();
  if (record.withheld === "images" || !pieces.some(({ attachment }) => attachment)) return sent;
  const target = targetOf(scope, scope.turn);
  const rejected = await scope.read((reader) => listRejected(reader, modelNameOf(target)));
  let room = allowance;
  for (const piece of pieces) {
    const { attachment: part, text } = piece;
    if (!part || rejected.has(digestOfAttachment(part))) continue;
    if (isSvg(part) || !accepts(target, part)) continue;
    if (text !== undefined && weighAttachment(piece) > room) continue;
    if (text !== undefined) room -= weighAttachment(piece);
    sent.add(piece);
  }
  return sent;
}

/** Without a position, the message is not in the transcript, and the model cannot ask for more of it. */
type Shown = Pick<PackedRecord, "message"> & Partial<Pick<PackedRecord, "position" | "withheld">>;

async function show(scope: TurnScope, record: Shown, allowance: number): Promise<Omit<Entry, "position" | "turnId">> {
  const pieces = await readPieces(scope, record.message.content);
  const sent = await chooseSent(scope, record, pieces, allowance);
  const weigh = (some: Piece[]): number => some.reduce((sum, piece) => sum + weighAttachment(piece), 0);
  const howToRead = (offset: number): string =>
    record.position === undefined
      ? ""
      : ` To read or search them, call ${READ_RESULT} with id ${record.position}.${offset > 0 ? ` This text starts at offset ${offset}.` : ""}`;

  // The shortest first, so that each leaves what it does not need to the longer ones.
  const written = pieces.flatMap((piece) =>
    piece.text === undefined || sent.has(piece) ? [] : { piece, passage: piece.text },
  );
  written.sort((a, b) => a.passage.length - b.passage.length);
  const texts = new Map<Piece, string>();
  let room = allowance - weigh([...sent].filter(({ text }) => text !== undefined));
  let clipped = false;
  for (const { piece, passage } of written) {
    const note = (omitted: number): string =>
      `${omitted} of ${passage.length} characters are left out here.${howToRead(piece.offset)}`;
    const share = Math.max(RESULT_TOKENS.least, room / (written.length - texts.size));
    const shown = await clipPassage(scope, passage, share, note);
    texts.set(piece, shown.text);
    room -= weighText(shown.text);
    clipped ||= shown.clipped;
  }

  let parts = pieces.map((piece): ContentPart => {
    const [{ attachment, reason }, text] = [piece, texts.get(piece)];
    if (attachment && sent.has(piece)) return attachment;
    if (attachment?.type === "file" && text !== undefined) {
      return { type: "text", text: `[${labelOf(attachment)}, as text:]\n${text}\n[End of the file.]` };
    }
    return { type: "text", text: attachment ? noteOn(attachment, reason) : (text ?? "") };
  });
  // There are too many parts for each to keep its least.
  if (room < -allowance * 0.2 && written.length > 1) {
    const text = clipText(textOf(parts), allowance, () => `Some parts are left out here.${howToRead(0)}`);
    parts = [{ type: "text", text }, ...parts.filter((part) => part.type !== "text")];
    clipped = true;
  }
  // A copy, since a slice would keep the whole text alive in the cache.
  if (clipped) parts = parts.map((part) => (part.type === "text" ? structuredClone(part) : part));
  const { content } = record.message;
  const message = { ...record.message, content: Array.isArray(content) ? parts : content && textOf(parts) };
  return {
    message: message as StoredMessage,
    tokens: weighMessage(message as StoredMessage) + weigh([...sent]),
    clipped,
  };
}

/** A call keeps its id and name, so that its result still answers it. */
function withoutText({ message }: PackedRecord): Shown {
  const calls = callsOf(message as StoredMessage).map((call) => ({
    ...call,
    function: { ...call.function, arguments: "{}" },
  }));
  return {
    message: { ...message, content: REJECTED, replay: undefined, ...(calls.length > 0 && { tool_calls: calls }) },
  };
}

/** `calls` is the number of tool calls in the step that a result belongs to. */
export async function toEntry(scope: TurnScope, record: PackedRecord, window: number, calls: number): Promise<Entry> {
  const allowance = record.message.role === "tool" ? resultAllowance(window, calls) : window * MESSAGE_SHARE;
  const shown = record.withheld === "text" ? withoutText(record) : record;
  const entry = { position: record.position, turnId: record.turnId, ...(await show(scope, shown, allowance)) };
  const isText = packedPartsOf(record.message.content).every((part) => passageOf(part) !== undefined);
  if (shown === record && isText && !entry.clipped) wholeMessages.add(entry.message);
  return entry;
}

/** The messages that came with the turn as its `context`, with their images and files treated like any others. */
export async function showContext(scope: TurnScope, window: number): Promise<StoredMessage[]> {
  const shown: StoredMessage[] = [];
  for (const message of scope.turn.options?.context ?? []) {
    const hasAttachments = attachmentsOf(message.content).length > 0;
    shown.push(hasAttachments ? (await show(scope, { message }, window * MESSAGE_SHARE)).message : message);
  }
  return shown;
}
