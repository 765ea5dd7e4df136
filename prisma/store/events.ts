import { preview } from "../../conversation/text.js";
import type { EventBody, SessionEvent } from "../../protocol/events.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Event as Row } from "../generated/sqlite/client.js";
import { readRecalled } from "../memory/recalled.js";
import type { NewEvent } from "../records.js";
import { type PackedContent, readAbridged } from "./packed-content.js";
import type { Scope } from "./scope.js";
import { limitTo, sizeOfColumns, Table, type Where } from "./table.js";
import { turnTable } from "./turns.js";

/** Events hold this much of a long value, which is stored whole elsewhere. */
export const PREVIEW_LENGTH = 400;

export const eventTable = new Table<Row>("events");

export function previewJson(value: Json, maxLength: number = PREVIEW_LENGTH): Json {
  const text = JSON.stringify(value);
  return text.length <= maxLength ? value : preview(text, maxLength);
}

export async function previewContent(scope: Scope, content: PackedContent): Promise<string> {
  // Enough that its first half holds a preview, in any script.
  return preview(await readAbridged(scope, content, PREVIEW_LENGTH * 10), PREVIEW_LENGTH);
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

function whereOf({ sessionId }: Scope, { after, turnIds }: EventFilter): Where<Row> {
  return { sessionId, cursor: { above: after }, turnId: turnIds };
}

async function toEvent(scope: Scope, { type, cursor, turnId, at, data }: Row, after: number): Promise<SessionEvent> {
  const { queries, sessionId } = scope;
  const { ends, ...fields } = JSON.parse(data);
  // A reader that stopped inside a merged row gets only the text that it has not seen.
  if (ends) fields.text = fields.text.slice(ends[ends.length - 1 - (cursor - after)] ?? 0);
  if (type === "turn.finished" && fields.response === undefined) {
    const [turn] = await turnTable.pick(scope, ["response"], { sessionId, id: turnId });
    fields.response = turn?.response ?? "";
  }
  if (type === "memory.recalled") fields.memories = await readRecalled(queries, sessionId, fields.memories, at);
  return { type, cursor, turnId, at: at.toISOString(), ...fields };
}

export async function listEvents(scope: Scope, filter: EventFilter): Promise<SessionEvent[]> {
  const events: SessionEvent[] = [];
  for (const row of await eventTable.select(
    scope,
    whereOf(scope, filter),
    `ORDER BY cursor ${limitTo(filter.limit)}`,
  )) {
    events.push(await toEvent(scope, row, filter.after));
  }
  return events;
}

/** A reader that keeps up gets no more than these at a time, and weighing them would cost more than reading them. */
const FEW_EVENTS = 4;

/** Like `listEvents`, up to `LIMITS.pageBytes` and the cursor `upTo`. More may follow a page that is full. */
export async function readEventPage(
  scope: Scope,
  filter: EventFilter & { upTo: number },
): Promise<{ events: SessionEvent[]; isFull: boolean }> {
  const order = {
    key: "cursor",
    limit: filter.limit,
    size: sizeOfColumns("data"),
    maxBytes: LIMITS.pageBytes,
  } as const;
  const events: SessionEvent[] = [];
  let bytes = 0;
  const rows =
    filter.upTo - filter.after <= FEW_EVENTS
      ? await eventTable.select(scope, whereOf(scope, filter), "AND cursor <= ? ORDER BY cursor", filter.upTo)
      : await eventTable.selectBySize(scope, whereOf(scope, filter), order);
  for (const row of rows) {
    const event = await toEvent(scope, row, filter.after);
    events.push(event);
    bytes += Buffer.byteLength(row.data) + (event.type === "turn.finished" ? event.response.length : 0);
    if (bytes >= LIMITS.pageBytes) return { events, isFull: true };
  }
  return { events, isFull: events.length === filter.limit };
}
