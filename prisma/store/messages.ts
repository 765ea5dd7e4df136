import type { StoredMessage } from "../../conversation/message.js";
import { cleanJson, cleanText } from "../../conversation/text.js";
import type { Message as Row } from "../generated/sqlite/client.js";
import { inBatches } from "../memory/tables.js";
import { type Holder, releaseBlobs } from "./blobs.js";
import {
  blobsOf,
  type Packed,
  type PackedContent,
  readAbridged,
  storeContent,
  unpackContent,
} from "./packed-content.js";
import { type Page, readPage } from "./page.js";
import { keepResponses } from "./replies.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { marks, sizeOfColumns, Table } from "./table.js";

/** Who wrote a message. `everloop`: feedback to the model, a reminder or a loop's prompt. `person`: staff, in the assistant's place. */
export type Source = "user" | "model" | "tool" | "everloop" | "edit" | "person";
/** With `text`, a note stands in for the content, and the message keeps its place and its calls. */
export type Withheld = "images" | "text" | "all";

export interface MessageRecord {
  position: number;
  turnId: string | null;
  source: Source;
  withheld: Withheld | null;
  createdAt: Date;
  message: StoredMessage;
}

/** As its row has it. Nothing large has been read. */
export interface PackedRecord extends Omit<MessageRecord, "message"> {
  message: Packed<StoredMessage>;
}

export type NewMessage = Pick<PackedRecord, "position" | "turnId" | "source" | "message"> & Partial<PackedRecord>;

export const messageTable = new Table<Row>("messages");

const ROW_SIZE = sizeOfColumns("content", "tool_calls", "replay");
export const WHOLE_SIZE = `${ROW_SIZE} + blob_bytes`;

async function toRow(scope: Scope, given: NewMessage, from: string | undefined): Promise<Row> {
  const { message, withheld = null, createdAt = new Date(), ...place } = given;
  const calls = message.role === "assistant" ? message.tool_calls : undefined;
  const holder: Holder = { kind: "message", name: String(place.position) };
  const content = message.content && (await storeContent(scope, holder, message.content, from));
  return {
    ...place,
    sessionId: scope.sessionId,
    withheld,
    createdAt,
    role: message.role,
    toolCallId: message.role === "tool" ? cleanText(message.tool_call_id) : null,
    name: message.role !== "tool" && message.name ? cleanText(message.name) : null,
    toolCalls: calls ? cleanJson(calls) : null,
    replay: message.replay ? cleanJson(message.replay) : null,
    content: cleanJson(content),
    blobBytes: blobsOf(content).reduce((sum, { size }) => sum + size, 0),
  };
}

export function fromRow(row: Row): PackedRecord {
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

export async function unpackRecord(scope: Scope, { message, ...record }: PackedRecord): Promise<MessageRecord> {
  const content = message.content && (await unpackContent(scope, message.content));
  return { ...record, message: { ...message, content } as StoredMessage };
}

/** `from` is the session that packed messages were read from, if it is another. */
export async function insertMessages(scope: Scope, messages: NewMessage[], from?: string): Promise<void> {
  const rows: Row[] = [];
  for (const message of messages) rows.push(await toRow(scope, message, from));
  await messageTable.insert(scope, rows);
}

/** Resolves to the message's position. */
export async function appendMessage(tx: SessionTransaction, message: Omit<NewMessage, "position">): Promise<number> {
  const position = tx.reserve(1);
  await insertMessages(tx, [{ ...message, position }]);
  return position;
}

export async function findPackedMessage(scope: Scope, position: number): Promise<PackedRecord | undefined> {
  return (await messageTable.select(scope, { sessionId: scope.sessionId, position })).map(fromRow)[0];
}

export async function findMessage(scope: Scope, position: number): Promise<MessageRecord | undefined> {
  const packed = await findPackedMessage(scope, position);
  return packed && unpackRecord(scope, packed);
}

async function listRecords(scope: Scope, page: Page, size: string): Promise<PackedRecord[]> {
  const where = { sessionId: scope.sessionId };
  return (await readPage(scope, messageTable, where, { key: "position", size }, page)).map(fromRow);
}

/** Oldest first: those just after `after`, or else the newest before `before`. */
export async function listMessages(scope: Scope, page: Page): Promise<MessageRecord[]> {
  const records: MessageRecord[] = [];
  for (const packed of await listRecords(scope, page, WHOLE_SIZE)) records.push(await unpackRecord(scope, packed));
  return records;
}

/** The bytes of the whole transcript. */
export function measureMessages(scope: Scope): Promise<number> {
  return messageTable.sum(scope, WHOLE_SIZE, { sessionId: scope.sessionId });
}

/** Below every position, also those of messages that were added at the start. */
export const BEFORE_ALL = -(2 ** 31);
const ONE_READ = { limit: 200, maxBytes: 4 * 2 ** 20 };

/** A step mostly adds no more than these, and weighing them would cost more than reading them. */
const FEW_MESSAGES = 3;

async function readRange(scope: Scope, after: number, before: number): Promise<PackedRecord[]> {
  if (before - after - 1 > FEW_MESSAGES) return listRecords(scope, { after, before, ...ONE_READ }, ROW_SIZE);
  const where = { sessionId: scope.sessionId, position: { above: after, below: before } };
  return (await messageTable.select(scope, where, "ORDER BY position")).map(fromRow);
}

/** Reads a range in pages, so that a long transcript need never be in memory at once. */
export async function* messagesBetween(
  read: <T>(work: (scope: Scope) => Promise<T>) => Promise<T>,
  after: number,
  before: number,
): AsyncGenerator<PackedRecord> {
  for (let last = after; last < before - 1; ) {
    const page = await read((scope) => readRange(scope, last, before));
    yield* page;
    last = page.at(-1)?.position ?? before;
  }
}

/** What the user wrote from `position` on: a turn's opening message and its steers, as `readAbridged` gives them. */
export async function listUserTexts(scope: Scope, position: number, maxLength: number): Promise<string[]> {
  const where = { sessionId: scope.sessionId, position: { above: position - 1 }, source: "user", withheld: null };
  const texts: string[] = [];
  for (const { content } of await messageTable.pick(scope, ["content"], where, "ORDER BY position")) {
    texts.push(await readAbridged(scope, JSON.parse(content) as PackedContent, maxLength));
  }
  return texts;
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
  withheld: "images" | "all" | null,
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

type Place = Pick<Row, "position" | "withheld">;

/** The last assistant message before `position` that the model sees, and the results and user messages between the two. */
export async function listSinceLastReply(scope: Scope, position: number): Promise<{ reply?: Place; since: Place[] }> {
  const { sessionId } = scope;
  const newest = "AND (withheld IS NULL OR withheld <> 'all') ORDER BY position DESC LIMIT 1";
  const [reply] = await messageTable.pick(
    scope,
    ["position", "withheld"],
    { sessionId, position: { below: position }, role: "assistant" },
    newest,
  );
  const between = { sessionId, position: { above: reply?.position, below: position }, role: ["user", "tool"] };
  return { reply, since: await messageTable.pick(scope, ["position", "withheld"], between) };
}

export async function withholdTexts(
  tx: SessionTransaction,
  positions: number[],
  withheld: "text" | null,
): Promise<void> {
  for (const position of positions) await messageTable.update(tx, { sessionId: tx.sessionId, position }, { withheld });
  tx.update({ edition: tx.session.edition + 1 });
}

export async function deleteMessages(scope: Scope, positions: number[]): Promise<void> {
  for (const position of inBatches(positions)) {
    const where = { sessionId: scope.sessionId, position };
    const holding = await messageTable.pick(scope, ["position"], { ...where, blobBytes: { above: 0 } });
    await keepResponses(scope, `IN ${marks(position.length)}`, position);
    await messageTable.delete(scope, where);
    for (const row of holding) await releaseBlobs(scope, { kind: "message", name: String(row.position) });
  }
}
