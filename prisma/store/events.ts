import { preview } from "../../conversation/text.js";
import type { SessionEvent } from "../../protocol/events.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Event as Row } from "../generated/sqlite/client.js";
import { readRecalled } from "../memory/recalled.js";
import type { NewEvent } from "../records.js";
import { type PackedContent, readAbridged } from "./packed-content.js";
import { readResponses } from "./replies.js";
import type { Scope } from "./scope.js";
import { limitTo, sizeOfColumns, Table, type Where } from "./table.js";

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

/** Shorter text is not worth the statement that reads it back from its turn. */
const SHORT_TEXT = 200;

export function isLeftToResponse({ body, inResponseAt }: NewEvent): boolean {
  return inResponseAt !== undefined && "text" in body && body.text.length > SHORT_TEXT;
}

function dataOf(event: NewEvent): string {
  const { type, ...data } = event.body;
  // Read back from memory, so that what is forgotten there leaves no copy here.
  if ("memories" in data) return JSON.stringify({ memories: data.memories.map(({ id }) => id) });
  if ("text" in data && isLeftToResponse(event))
    return JSON.stringify({ ...data, text: [event.inResponseAt, data.text.length] });
  const isLongReply = type === "turn.finished" && "response" in data && data.response.length > SHORT_TEXT;
  return JSON.stringify(isLongReply ? { ...data, response: undefined } : data);
}

export async function insertEvents(reach: Pick<Scope, "queries">, events: NewEvent[]): Promise<void> {
  const at = new Date();
  await eventTable.insert(
    reach,
    events.map((event) => {
      const { sessionId, cursor, turnId, body } = event;
      return { sessionId, cursor, turnId, at, type: body.type, data: dataOf(event) };
    }),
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

/** Makes events of rows, for a reader that has seen those up to the cursor `after`. */
function eventReader(scope: Scope, after: number): (row: Row) => Promise<SessionEvent> {
  let responses = new Map<string, string | null>();
  async function responseOf(turnId: string): Promise<string> {
    if (!responses.has(turnId)) responses = await readResponses(scope, [turnId]);
    return responses.get(turnId) ?? "";
  }
  return async ({ type, cursor, turnId, at, data }) => {
    const { ends, ...fields } = JSON.parse(data);
    if (Array.isArray(fields.text)) {
      const [start, length] = fields.text;
      fields.text = (await responseOf(turnId)).slice(start, start + length);
    }
    // A reader that stopped inside a merged row gets only the text that it has not seen.
    if (ends) fields.text = fields.text.slice(ends[ends.length - 1 - (cursor - after)] ?? 0);
    if (type === "turn.finished") fields.response ??= await responseOf(turnId);
    if (type === "memory.recalled")
      fields.memories = await readRecalled(scope.queries, scope.sessionId, fields.memories, at);
    return { type, cursor, turnId, at: at.toISOString(), ...fields };
  };
}

export async function listEvents(scope: Scope, filter: EventFilter): Promise<SessionEvent[]> {
  const toEvent = eventReader(scope, filter.after);
  const events: SessionEvent[] = [];
  for (const row of await eventTable.select(
    scope,
    whereOf(scope, filter),
    `ORDER BY cursor ${limitTo(filter.limit)}`,
  )) {
    events.push(await toEvent(row));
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
  const toEvent = eventReader(scope, filter.after);
  for (const row of rows) {
    const event = await toEvent(row);
    events.push(event);
    const text = event.type === "turn.finished" ? event.response : event.type === "text.delta" ? event.text : "";
    bytes += Buffer.byteLength(row.data) + text.length;
    if (bytes >= LIMITS.pageBytes) return { events, isFull: true };
  }
  return { events, isFull: events.length === filter.limit };
}
