import type { Content, StoredMessage } from "../../conversation/message.js";
import { cleanJson, cleanText } from "../../conversation/text.js";
import type { Message as Row } from "../generated/sqlite/client.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { Table } from "./table.js";
import type { Page } from "./turns.js";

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

const messageTable = new Table<Row>("messages");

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

export function insertMessages(scope: Scope, messages: NewMessage[]): Promise<void> {
  return messageTable.insert(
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
export async function listMessages(
  scope: Scope,
  { limit, after, before = -BEFORE_ALL - 1 }: Page,
): Promise<MessageRecord[]> {
  const rest = `AND position > ? AND position < ? ORDER BY position ${after === undefined ? "DESC" : ""} LIMIT ${limit}`;
  const rows = await messageTable.select(scope, { sessionId: scope.sessionId }, rest, after ?? BEFORE_ALL, before);
  return (after === undefined ? rows.reverse() : rows).map(fromRow);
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
export async function listUserContent({ queries, sessionId }: Scope, position: number): Promise<Content[]> {
  const rows = await queries.message.findMany({
    where: { sessionId, position: { gte: position }, source: "user", withheld: null },
    orderBy: { position: "asc" },
    select: { content: true },
  });
  return rows.map((row) => JSON.parse(row.content));
}

export async function findOldestMessage(
  { queries, sessionId }: Scope,
  after: number = BEFORE_ALL,
): Promise<Pick<MessageRecord, "position" | "createdAt"> | null> {
  return queries.message.findFirst({
    where: { sessionId, position: { gt: after } },
    orderBy: { position: "asc" },
    select: { position: true, createdAt: true },
  });
}

export async function findLastPosition({ queries, sessionId }: Scope, turnId: string): Promise<number | undefined> {
  const where = { sessionId, turnId };
  return (await queries.message.findFirst({ where, orderBy: { position: "desc" }, select: { position: true } }))
    ?.position;
}

export async function hasMessagesOfOthers(scope: Scope, turnId: string, after: number): Promise<boolean> {
  const where = {
    sessionId: scope.sessionId,
    position: { gt: after },
    OR: [{ turnId: { not: turnId } }, { turnId: null }],
  };
  return (await scope.queries.message.findFirst({ where, select: { position: true } })) !== null;
}

/** Keeps messages from `position` on, or their images, from the model. `null` shows it the images again. */
export async function withholdMessages(
  tx: SessionTransaction,
  position: number,
  withheld: Withheld | null,
): Promise<void> {
  const which = {
    all: {},
    images: { withheld: null, content: { startsWith: "[" } },
    none: { withheld: "images" },
  }[withheld ?? "none"];
  await tx.queries.message.updateMany({
    where: { sessionId: tx.sessionId, position: { gte: position }, ...which },
    data: { withheld },
  });
  tx.update({ edition: tx.session.edition + 1 });
}

export async function deleteMessages({ queries, sessionId }: Scope): Promise<void> {
  await queries.message.deleteMany({ where: { sessionId } });
}
