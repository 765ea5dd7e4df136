import type { Content, StoredMessage } from "../../conversation/message.js";
import { cleanJson, cleanText } from "../../conversation/text.js";
import type { Message as Row } from "../generated/sqlite/client.js";
import { type Page, readPage } from "./page.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { Table } from "./table.js";

/** Who wrote a message. `everloop`: feedback to the model, a reminder or a loop's prompt. */
export type Source = "user" | "model" | "tool" | "everloop" | "edit";
export type Withheld = "images" | "all";

export interface MessageRecord {
  position: number;
  turnId: string | null;
  source: Source;
  withheld: Withheld | null;
  createdAt: Date;
  message: StoredMessage;
}

export type NewMessage = Pick<MessageRecord, "position" | "turnId" | "source" | "message"> & Partial<MessageRecord>;

export const messageTable = new Table<Row>("messages");

function toRow(sessionId: string, { message, withheld = null, createdAt = new Date(), ...place }: NewMessage): Row {
  const calls = message.role === "assistant" ? message.tool_calls : undefined;
  return {
    ...place,
    sessionId,
    withheld,
    createdAt,
    role: message.role,
    toolCallId: message.role === "tool" ? cleanText(message.tool_call_id) : null,
    name: message.role !== "tool" && message.name ? cleanText(message.name) : null,
    toolCalls: calls ? cleanJson(calls) : null,
    replay: message.replay ? cleanJson(message.replay) : null,
    content: cleanJson(message.content),
  };
}

function fromRow(row: Row): MessageRecord {
  const message = {
    role: row.role,
    ...(row.toolCallId !== null && { tool_call_id: row.toolCallId }),
    content: JSON.parse(row.content),
    ...(row.toolCalls !== null && { tool_calls: JSON.parse(row.toolCalls) }),
    ...(row.name !== null && { name: row.name }),
    ...(row.replay !== null && { replay: JSON.parse(row.replay) }),
  } as StoredMessage;
  const { position, turnId, createdAt } = row;
  const [source, withheld] = [row.source as Source, row.withheld as Withheld | null];
  return { position, turnId, source, withheld, createdAt, message };
}

export async function insertMessages(scope: Scope, messages: NewMessage[]): Promise<void> {
  await messageTable.insert(
    scope,
    messages.map((message) => toRow(scope.sessionId, message)),
  );
}

/** Resolves to the message's position. */
export async function appendMessage(tx: SessionTransaction, message: Omit<NewMessage, "position">): Promise<number> {
  const position = tx.reserve(1);
  await insertMessages(tx, [{ ...message, position }]);
  return position;
}

export async function findMessage(scope: Scope, position: number): Promise<MessageRecord | undefined> {
  return (await messageTable.select(scope, { sessionId: scope.sessionId, position })).map(fromRow)[0];
}

/** Oldest first: those just after `after`, or else the newest before `before`. */
export async function listMessages(scope: Scope, page: Page): Promise<MessageRecord[]> {
  const where = { sessionId: scope.sessionId, position: { above: page.after, below: page.before } };
  return (await readPage(page, "position", (order) => messageTable.select(scope, where, order))).map(fromRow);
}

/** Below every position, also those of messages that were added at the start. */
export const BEFORE_ALL = -(2 ** 31);
const MESSAGES_PER_READ = 200;

/** Reads a range in pages, so that a long transcript need never be in memory at once. */
export async function* messagesBetween(
  read: (page: Page) => Promise<MessageRecord[]>,
  after: number,
  before: number,
): AsyncGenerator<MessageRecord> {
  for (let last = after; last < before - 1; ) {
    const page = await read({ after: last, before, limit: MESSAGES_PER_READ });
    yield* page;
    last = page[MESSAGES_PER_READ - 1]?.position ?? before;
  }
}

/** What the user wrote from `position` on: a turn's opening message and its steers. */
export async function listUserContent(scope: Scope, position: number): Promise<Content[]> {
  const where = { sessionId: scope.sessionId, position: { above: position - 1 }, source: "user", withheld: null };
  const rows = await messageTable.pick(scope, ["content"], where, "ORDER BY position");
  return rows.map((row) => JSON.parse(row.content));
}

/** Where the system messages stand, up to and with `upTo`. */
export async function listSystemPositions(scope: Scope, upTo: number): Promise<number[]> {
  const where = { sessionId: scope.sessionId, position: { below: upTo + 1 }, role: "system", withheld: null };
  return (await messageTable.pick(scope, ["position"], where, "ORDER BY position")).map((row) => row.position);
}

export async function findOldestMessage(
  scope: Scope,
  after?: number,
): Promise<Pick<MessageRecord, "position" | "createdAt"> | undefined> {
  const where = { sessionId: scope.sessionId, position: { above: after } };
  return (await messageTable.pick(scope, ["position", "createdAt"], where, "ORDER BY position LIMIT 1"))[0];
}

export async function findLastPosition(scope: Scope, turnId: string): Promise<number | undefined> {
  const where = { sessionId: scope.sessionId, turnId };
  return (await messageTable.pick(scope, ["position"], where, "ORDER BY position DESC LIMIT 1"))[0]?.position;
}

export async function hasMessagesOfOthers(scope: Scope, turnId: string, after: number): Promise<boolean> {
  const where = { sessionId: scope.sessionId, position: { above: after } };
  const rest = "AND (turn_id IS NULL OR turn_id <> ?) LIMIT 1";
  return (await messageTable.pick(scope, ["position"], where, rest, turnId)).length > 0;
}

/** Keeps messages from `position` on, or their images, from the model. `null` shows it the images again. */
export async function withholdMessages(
  tx: SessionTransaction,
  position: number,
  withheld: Withheld | null,
): Promise<void> {
  const which = {
    all: "",
    images: "AND withheld IS NULL AND content LIKE '[%'",
    none: "AND withheld = 'images'",
  }[withheld ?? "none"];
  const from = { above: position === BEFORE_ALL ? undefined : position - 1 };
  await messageTable.update(tx, { sessionId: tx.sessionId, position: from }, { withheld }, which);
  tx.update({ edition: tx.session.edition + 1 });
}

export function deleteMessages(scope: Scope): Promise<void> {
  return messageTable.delete(scope, { sessionId: scope.sessionId });
}
