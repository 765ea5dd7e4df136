import { preview } from "../../conversation/text.js";
import type { EventBody, SessionEvent } from "../../protocol/events.js";
import type { Json } from "../../protocol/json.js";
import type { Event as Row } from "../generated/sqlite/client.js";
import { readRecalled } from "../memory/recalled.js";
import type { NewEvent } from "../records.js";
import type { Scope } from "./scope.js";
import { limitTo, Table } from "./table.js";
import { turnTable } from "./turns.js";

/** Events hold this much of a long value, which is stored whole elsewhere. */
export const PREVIEW_LENGTH = 400;

export const eventTable = new Table<Row>("events");

export function previewJson(value: Json, maxLength: number = PREVIEW_LENGTH): Json {
  const text = JSON.stringify(value);
  return text.length <= maxLength ? value : preview(text, maxLength);
}

function dataOf({ type, ...data }: EventBody): string {
  // Read back from memory, so that what is forgotten there leaves no copy here.
  if ("memories" in data) return JSON.stringify({ memories: data.memories.map(({ id }) => id) });
  // A long reply is read back from its turn.
  const isLongReply = type === "turn.finished" && "response" in data && data.response.length > PREVIEW_LENGTH;
  return JSON.stringify(isLongReply ? { ...data, response: undefined } : data);
}

export async function insertEvents(reach: Pick<Scope, "queries">, events: NewEvent[]): Promise<void> {
  const at = new Date();
  await eventTable.insert(
    reach,
    events.map(({ body, ...place }) => ({ ...place, at, type: body.type, data: dataOf(body) })),
  );
}

export interface EventFilter {
  after: number;
  turnIds?: string[];
  limit?: number;
}

export async function listEvents(scope: Scope, filter: EventFilter): Promise<SessionEvent[]> {
  const { queries, sessionId } = scope;
  const where = { sessionId, cursor: { above: filter.after }, turnId: filter.turnIds };
  const rows = await eventTable.select(scope, where, `ORDER BY cursor ${limitTo(filter.limit)}`);
  const events: SessionEvent[] = [];
  for (const { type, cursor, turnId, at, data } of rows) {
    const { ends, ...fields } = JSON.parse(data);
    // A reader that stopped inside a merged row gets only the text that it has not seen.
    if (ends) fields.text = fields.text.slice(ends[ends.length - 1 - (cursor - filter.after)] ?? 0);
    if (type === "turn.finished" && fields.response === undefined) {
      const [turn] = await turnTable.pick(scope, ["response"], { sessionId, id: turnId });
      fields.response = turn?.response ?? "";
    }
    if (type === "memory.recalled") fields.memories = await readRecalled(queries, sessionId, fields.memories, at);
    events.push({ type, cursor, turnId, at: at.toISOString(), ...fields });
  }
  return events;
}
