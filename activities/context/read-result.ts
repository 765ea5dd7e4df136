import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/define-tool.js";
import { toJsonSchema } from "../../conversation/schema/json-schema.js";
import { READ_RESULT } from "../../conversation/stub.js";
import { sliceText } from "../../conversation/text.js";
import { findPackedMessage } from "../../prisma/store/messages.js";
import { type Passage, streamPassage } from "../../prisma/store/packed-content.js";
import type { Scope } from "../../prisma/store/scope.js";
import type { TurnScope } from "../step/turn-scope.js";
import { resultAllowance } from "./clip.js";
import { readPieces } from "./pieces.js";

const PAGE_LENGTH = 16_000;
const AROUND_MATCH = 150;

const input = z.object({
  id: z.coerce.number().int().describe("The id in the note where text was left out."),
  offset: z.int().min(0).default(0).describe("The character to start from."),
  length: z.int().min(1).optional().describe("How many characters to read."),
  search: z.string().max(500).optional().describe("Text to look for, in any letter case, instead of reading a page."),
});
const jsonSchema = toJsonSchema(input);

/** The passages as one text, a piece at a time, so that a long one is never whole in memory. */
async function* streamText(reader: Scope, passages: Passage[]): AsyncGenerator<string> {
  for (const [index, passage] of passages.entries()) {
    if (index > 0) yield "\n";
    yield* streamPassage(reader, passage);
  }
}

async function readRange(pieces: AsyncIterable<string>, start: number, end: number): Promise<string> {
  let [text, passed] = ["", 0];
  for await (const piece of pieces) {
    text += sliceText(piece, Math.max(0, start - passed), end - passed);
    passed += piece.length;
    if (passed >= end) break;
  }
  return text;
}

async function search(
  pieces: AsyncIterable<string>,
  length: number,
  wanted: string,
  offset: number,
  room: number,
): Promise<string> {
  const pattern = new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
  const reach = wanted.length + AROUND_MATCH;
  let [found, held, heldFrom, next] = ["", "", 0, offset];
  for await (const piece of pieces) {
    held += piece;
    // A match near the end waits for the text that follows it.
    const settled = heldFrom + held.length < length ? held.length - reach : held.length;
    pattern.lastIndex = next - heldFrom;
    for (const { index } of held.matchAll(pattern)) {
      if (index >= settled) break;
      if (found.length >= room) return `${found}More matches follow from offset ${heldFrom + index}.`;
      found += `At ${heldFrom + index}: ${sliceText(held, Math.max(0, index - AROUND_MATCH), index + reach)}\n\n`;
      next = heldFrom + index + wanted.length;
    }
    next = Math.max(next, heldFrom + settled);
    const rest = sliceText(held, Math.max(0, settled - AROUND_MATCH));
    [held, heldFrom] = [rest, heldFrom + held.length - rest.length];
  }
  return found || "No match.";
}

/** Offered to the model while it sees only a part of some message. */
export function readResultTool(scope: TurnScope, window: number): Tool {
  // About one character a token, so that a page of any script is not clipped in its turn.
  const room = Math.min(PAGE_LENGTH, Math.floor(resultAllowance(window, 1) * 0.8));
  return defineTool({
    name: READ_RESULT,
    description: "Read or search a long tool result, message or file, of which you are shown only a part.",
    input,
    jsonSchema,
    sideEffects: false,
    async run({ id, offset, length = room, search: wanted }) {
      const record = Math.abs(id) < 2 ** 31 ? await scope.read((reader) => findPackedMessage(reader, id)) : undefined;
      if (!record || record.withheld === "all" || record.withheld === "text")
        throw new ToolError(`Nothing has the id ${id}. Use the id from the note.`);
      const passages = (await readPieces(scope, record.message.content)).flatMap(({ text }) => text ?? []);
      const total = passages.reduce((sum, passage) => sum + passage.length, Math.max(0, passages.length - 1));
      if (wanted) return scope.read((reader) => search(streamText(reader, passages), total, wanted, offset, room / 2));
      const end = Math.min(total, offset + Math.min(length, room));
      const page = await scope.read((reader) => readRange(streamText(reader, passages), offset, end));
      return `Characters ${offset} to ${end} of ${total}:\n${page}`;
    },
  });
}
