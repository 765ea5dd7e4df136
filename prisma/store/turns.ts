import type { Message } from "../../conversation/message.js";
import { cleanText } from "../../conversation/text.js";
import type { TurnKey } from "../../protocol/decisions.js";
import type { Failure } from "../../protocol/errors.js";
import type { TurnRef } from "../../protocol/signals.js";
import type { Feedback, FrontendTool, Mode, Outcome, RetryNotice, Source } from "../../protocol/state.js";
import type { Usage } from "../../protocol/usage.js";
import type { Database } from "../database.js";
import type { Turn as Row } from "../generated/sqlite/client.js";
import { releaseBlobs } from "./blobs.js";
import type { Packed, PackedContent } from "./packed-content.js";
import { type Page, readPage } from "./page.js";
import { REPLY_SIZE, readResponses, replyOn } from "./replies.js";
import type { Scope } from "./scope.js";
import { limitTo, sizeOfColumns, Table } from "./table.js";

/** The id of the one turn that the session of a delegate or of a background call is made for. */
export const TASK = "task";

export type TurnStatus = "scheduled" | "queued" | "running" | "joined" | "finished" | "failed";

export interface TurnOptions {
  schema?: Record<string, unknown>;
  /** What the worker checks in the place of `schema`, when the sender's library accepts more than that says. */
  checkedSchema?: Record<string, unknown>;
  context?: Message[];
  frontendTools?: FrontendTool[];
  /** The message is that of a turn which is answered again, so `beforeTurn` has changed it already. */
  isScreened?: true;
  /** Sealed: the message's, then those of each steer. */
  secrets?: string[];
}

export interface HistoryEdit {
  at: "start" | "end" | "replace";
  /** Set when a person speaks in the assistant's place. */
  reply?: { by?: string };
  messages: Packed<Message>[];
}

/** The edit that undoes the calls of the turns which a rewind took back. */
export interface Undoing {
  /** The rewind's. */
  cursor: number;
  /** Where it cut the transcript. */
  position: number;
}

/** What a running turn remembers between steps. */
export interface TurnProgress {
  modelCalls?: number;
  /** How often the model has been asked to correct itself. */
  corrections?: number;
  /** Digests of the latest steps' calls with their results, and whether the model was last told that it repeats them. */
  repetition?: { steps: string[]; isTold: boolean };
  /** Recalled once, so that every step of the turn sends the same text. */
  recalled?: string;
  /** Says which entries that text quotes, without their content. */
  recalledRefs?: string;
  /** Set once the calls that a rewind must undo have their rows. */
  isPlanned?: true;
  /** The context window, once the provider has shown that it is smaller than thought. */
  window?: number;
  /** Set once a rejection that gave no reason has been tried as an overflow. */
  guessedOverflow?: true;
  /** The positions of earlier messages that are withheld to see whether the provider chokes on them. */
  leftOut?: number[];
  /** The same for `recalled`. */
  withoutMemories?: true;
  /** Set once earlier texts that the provider rejects have been found and withheld. */
  searchedTexts?: true;
  /** Which of the assistant's models is in use: 0, or a fallback. */
  target?: number;
  /** Set when a tool or a hook has ended the turn, so that no model call follows. */
  ending?: { outcome: Outcome; response: string };
  retry?: RetryNotice;
  /** A caller who has the message's schema as code is waiting, and will check each reply. */
  senderWaits?: true;
  /** A reply that is not stored yet, with that caller's verdict once there is one. */
  offer?: { id: string; json: string; verdict?: { fault?: string } };
}

type Structured =
  | "kind"
  | "mode"
  | "status"
  | "progress"
  | "outcome"
  | "error"
  | "usage"
  | "options"
  | "input"
  | "sources"
  | "feedback";

export interface TurnRecord extends Omit<Row, Structured> {
  kind: "message" | "edit";
  mode: Mode;
  status: TurnStatus;
  progress: TurnProgress | null;
  outcome: Outcome | null;
  error: Failure | null;
  usage: Usage;
  sources: Source[] | null;
  options: TurnOptions | null;
  input: { content?: PackedContent; edit?: HistoryEdit; undo?: Undoing } | null;
  feedback: Feedback | null;
}

export const turnTable = new Table<TurnRecord, Row>("turns", [
  "progress",
  "error",
  "usage",
  "options",
  "input",
  "sources",
  "feedback",
]);

const OPEN: TurnStatus[] = ["queued", "running"];

export function isOpen(turn: { status: TurnStatus }): boolean {
  return OPEN.includes(turn.status);
}

const REF_FIELDS = ["id", "mode", "kind", "cancelRequested"] as const;

export function refOf({ id, mode, kind, cancelRequested }: Pick<TurnRecord, (typeof REF_FIELDS)[number]>): TurnRef {
  return { id, mode, ...(kind === "edit" && { edit: true }), ...(cancelRequested && { stopped: true }) };
}

export async function findTurn(scope: Scope, id: string): Promise<TurnRecord | undefined> {
  const sql = `SELECT *, ${replyOn(scope)} AS reply FROM turns WHERE session_id = ? AND id = ?`;
  const [row] = await turnTable.query<TurnRecord & { reply: string | null }>(scope, sql, [scope.sessionId, id]);
  if (!row) return undefined;
  const { reply, ...turn } = row;
  turn.response ??= reply;
  return turn;
}

export async function insertTurns(scope: Scope, turns: TurnRecord[]): Promise<void> {
  await turnTable.insert(scope, turns);
}

/** The change that gives a turn these sealed secrets, or takes its own away. */
export function withSecrets({ options }: Partial<TurnRecord>, secrets: string[] | undefined): Partial<TurnRecord> {
  return secrets || options?.secrets ? { options: { ...options, secrets } } : {};
}

/** Changes the row, and `turn` with it. */
export async function updateTurn(scope: Scope, turn: TurnRecord, changes: Partial<TurnRecord>): Promise<void> {
  const clean = changes.response ? { ...changes, response: cleanText(changes.response) } : changes;
  const stored = changes.replyPosition == null ? clean : { ...clean, response: null };
  await turnTable.update(scope, { sessionId: scope.sessionId, id: Object.assign(turn, clean).id }, stored);
}

/** Like `updateTurn`, once the input is in the transcript. */
export async function dropInput(scope: Scope, turn: TurnRecord, changes: Partial<TurnRecord>): Promise<void> {
  const mayHoldBlobs = typeof turn.input?.content !== "string";
  await updateTurn(scope, turn, { ...changes, input: null });
  if (mayHoldBlobs) await releaseBlobs(scope, { kind: "turn", name: turn.id });
}

export async function deleteTurn(scope: Scope, id: string): Promise<void> {
  await turnTable.delete(scope, { sessionId: scope.sessionId, id });
  await releaseBlobs(scope, { kind: "turn", name: id });
}

export function countTurns(scope: Scope, status: TurnStatus): Promise<number> {
  return turnTable.count(scope, { sessionId: scope.sessionId, status });
}

/** In the order in which they were sent. */
export async function listTurnRefs(scope: Scope, status: TurnStatus, limit?: number): Promise<TurnRef[]> {
  const order = `ORDER BY sequence ${limitTo(limit)}`;
  return (await turnTable.pick(scope, [...REF_FIELDS], { sessionId: scope.sessionId, status }, order)).map(refOf);
}

/** The running turn, if `turn` is still queued. A workflow misses it only when the database was restored. */
export async function findTurnInTheWay(scope: Scope, turn: TurnRecord | undefined): Promise<TurnRef | undefined> {
  return turn?.status === "queued" ? (await listTurnRefs(scope, "running"))[0] : undefined;
}

/** The turn that is running, or else the one that is about to. */
export async function findCurrentTurn(scope: Scope): Promise<TurnRef | undefined> {
  const [running] = await listTurnRefs(scope, "running");
  if (running) return running;
  const queued = await listTurnRefs(scope, "queued");
  return queued.findLast(({ mode }) => mode === "interrupt") ?? queued[0];
}

/** The id of the open turn that a queued one stands behind, or a new one would. An interrupt has no place in the line. */
export async function findIdAhead(scope: Scope, turn?: TurnRecord): Promise<string | null> {
  const where = { sessionId: scope.sessionId, status: "queued", sequence: { below: turn?.sequence } } as const;
  const [[queued], [running]] = await Promise.all([
    turnTable.pick(scope, ["id"], where, "AND mode <> 'interrupt' ORDER BY sequence DESC LIMIT 1"),
    listTurnRefs(scope, "running"),
  ]);
  return (queued ?? running)?.id ?? null;
}

/** Where the part of the transcript begins that an open turn may still add to. */
export async function findFirstOpenPosition(scope: Scope): Promise<number | undefined> {
  const where = { sessionId: scope.sessionId, status: OPEN };
  const rest = "AND first_position IS NOT NULL ORDER BY first_position LIMIT 1";
  return (await turnTable.pick(scope, ["firstPosition"], where, rest))[0]?.firstPosition ?? undefined;
}

export async function hasQueuedSteer(scope: Scope): Promise<boolean> {
  return (
    (await turnTable.pick(scope, ["id"], { sessionId: scope.sessionId, status: "queued", mode: "steer" }, "LIMIT 1"))
      .length > 0
  );
}

/** The running turn, then the queue. */
export async function listOpenTurns(scope: Scope, limit?: number): Promise<TurnRef[]> {
  return [...(await listTurnRefs(scope, "running")), ...(await listTurnRefs(scope, "queued", limit))];
}

/** The earliest first. */
export function listScheduled(scope: Scope): Promise<Pick<TurnRecord, "id" | "dueAt">[]> {
  const where = { sessionId: scope.sessionId, status: "scheduled" } as const;
  return turnTable.pick(scope, ["id", "dueAt"], where, "ORDER BY due_at, sequence");
}

/** Oldest first: those just after `after`, or else the newest before `before`. */
export async function listTurns(scope: Scope, page: Page): Promise<TurnRecord[]> {
  const size = `${REPLY_SIZE} + ${sizeOfColumns("options", "input")}`;
  const turns = await readPage(scope, turnTable, { sessionId: scope.sessionId }, { key: "sequence", size }, page);
  const responses = await readResponses(
    scope,
    turns.flatMap(({ id, replyPosition }) => (replyPosition === null ? [] : id)),
  );
  return turns.map((turn) => ({ ...turn, response: responses.get(turn.id) ?? turn.response }));
}

export interface CursorAndStatus {
  incarnation: string;
  cursor: number;
  prunedUpTo: number;
  status: TurnStatus | null;
  sequence: number | null;
  joinedTurnId: string | null;
}

/** What a waiting reader needs to know of a session and one of its turns. One cheap query: it runs at every event. */
export async function readCursorAndStatus(scope: Scope, turnId: string): Promise<CursorAndStatus | undefined> {
  const sql = `SELECT s.incarnation, s.cursor, s.pruned_up_to, t.status, t.sequence, t.joined_turn_id
    FROM sessions s LEFT JOIN turns t ON t.session_id = s.id AND t.id = ? WHERE s.id = ?`;
  return (await turnTable.query<CursorAndStatus>(scope, sql, [turnId, scope.sessionId]))[0];
}

/** The cursor is read first, so that a wait from it misses no later change. */
export async function readReplyCheck(
  scope: Scope,
  id: string,
): Promise<{ cursor: number } & Partial<Pick<TurnRecord, "status" | "progress">>> {
  const cursor = (await readCursorAndStatus(scope, id))?.cursor ?? 0;
  return { cursor, ...(await turnTable.pick(scope, ["status", "progress"], { sessionId: scope.sessionId, id }))[0] };
}

/** Those of `turns` that are final or gone. One query answers for all that are running, as nearly all are. */
export function findEndedTurns(db: Database, turns: TurnKey[]): Promise<TurnKey[]> {
  return db.read(async (queries) => {
    const where = { sessionId: [...new Set(turns.map(({ sessionId }) => sessionId))], status: "running" as const };
    const rows = await turnTable.pick({ queries }, ["sessionId", "id"], where);
    const running = new Map(rows.map(({ sessionId, id }) => [sessionId, id]));
    const ended: TurnKey[] = [];
    for (const turn of turns.filter(({ sessionId, turnId }) => running.get(sessionId) !== turnId)) {
      const status = (
        await readCursorAndStatus({ queries, dialect: db.dialect, sessionId: turn.sessionId }, turn.turnId)
      )?.status;
      if (!status || !isOpen({ status })) ended.push(turn);
    }
    return ended;
  });
}
