import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/define-tool.js";
import { toJsonSchema } from "../../conversation/json-schema.js";
import { textOf } from "../../conversation/message.js";
import { sliceText } from "../../conversation/text.js";
import { findMessage } from "../../prisma/store/messages.js";
import type { TurnScope } from "../step/turn-scope.js";
import { READ_RESULT, resultAllowance } from "./clip.js";

const PAGE_LENGTH = 16_000;
const AROUND_MATCH = 150;

const input = z.object({
  id: z.coerce.number().int().describe("The id in the note where text was left out."),
  offset: z.int().min(0).default(0).describe("The character to start from."),
  length: z.int().min(1).optional().describe("How many characters to read."),
  search: z.string().max(500).optional().describe("Text to look for, in any letter case, instead of reading a page."),
});
const jsonSchema = toJsonSchema(input);

function search(text: string, wanted: string, offset: number, room: number): string {
  const pattern = new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
  pattern.lastIndex = offset;
  let found = "";
  for (const { index } of text.matchAll(pattern)) {
    if (found.length >= room) return `${found}More matches follow from offset ${index}.`;
    found += `At ${index}: ${sliceText(text, Math.max(0, index - AROUND_MATCH), index + wanted.length + AROUND_MATCH)}\n\n`;
  }
  return found || "No match.";
}

/** Offered to the model while it sees only the start and end of some message. */
export function readResultTool(scope: TurnScope, window: number): Tool {
  // About one character a token, so that a page of any script is not clipped in its turn.
  const room = Math.min(PAGE_LENGTH, Math.floor(resultAllowance(window, 1) * 0.8));
  return defineTool({
    name: READ_RESULT,
    description: "Read or search a long tool result or message, of which you were shown only the start and the end.",
    input,
    jsonSchema,
    async run({ id, offset, length = room, search: wanted }) {
      const record = Math.abs(id) < 2 ** 31 ? await scope.read((reader) => findMessage(reader, id)) : undefined;
      if (!record || record.withheld === "all")
        throw new ToolError(`Nothing has the id ${id}. Use the id from the note.`);
      const text = textOf(record.message.content);
      if (wanted) return search(text, wanted, offset, room / 2);
      const end = Math.min(text.length, offset + Math.min(length, room));
      return `Characters ${offset} to ${end} of ${text.length}:\n${sliceText(text, offset, end)}`;
    },
  });
}
