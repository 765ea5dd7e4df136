import type { Content, Message } from "../../conversation/message.js";
import { cleanText } from "../../conversation/text.js";
import type { Failure } from "../../workflows/errors.js";
import type { Mode, Outcome, RetryNotice, TurnRef, Usage } from "../../workflows/protocol.js";
import type { Turn as Row } from "../generated/sqlite/client.js";
import { sqlOn } from "../sql.js";
import { jsonColumns } from "./columns.js";
import type { Scope } from "./scope.js";

export type TurnStatus = "scheduled" | "queued" | "running" | "joined" | "finished" | "failed";

export interface TurnOptions {
  schema?: Record<string, unknown>;
  context?: Message[];
}

export interface HistoryEdit {
  at: "start" | "end" | "replace";
  messages: Message[];
}

/** What a running turn remembers between steps. */
export interface TurnProgress {
  modelCalls?: number;
  /** How often the model has been asked to correct itself. */
  corrections?: number;
  /** Recalled once, so that every step of the turn sends the same text. */
  recalled?: string;
  /** The context window, once the provider has shown that it is smaller than thought. */
  window?: number;
  /** Which of the assistant's models is in use: 0, or a fallback. */
  target?: number;
  /** Set when a tool or a hook has ended the turn, so that no model call follows. */
  ending?: { outcome: Outcome; response: string };
  retry?: RetryNotice;
}

type Structured = "kind" | "mode" | "status" | "progress" | "outcome" | "error" | "usage" | "options" | "input";

export interface TurnRecord extends Omit<Row, Structured> {
  kind: "message" | "edit";
  mode: Mode;
  status: TurnStatus;
  progress: TurnProgress | null;
  outcome: Outcome | null;
  error: Failure | null;
  usage: Usage;
  options: TurnOptions | null;
  input: { content?: Content; edit?: HistoryEdit } | null;
}

export const turnColumns = jsonColumns<TurnRecord, Row>("progress", "error", "usage", "options", "input");

const OPEN: TurnStatus[] = ["queued", "running"];

export function isOpen(turn: { status: TurnStatus }): boolean {
  return OPEN.includes(turn.status);
}

export function refOf({ id, mode, kind }: Pick<Row, "id" | "mode" | "kind">): TurnRef {
  return { id, mode: mode as Mode, ...(kind === "edit" && { edit: true }) };
}

export async function findTurn({ queries, sessionId }: Scope, id: string): Promise<TurnRecord | undefined> {
  const row = await queries.turn.findUnique({ where: { sessionId_id: { sessionId, id } } });
  return row ? turnColumns.fromRow(row) : undefined;
}

export async function insertTurns({ queries }: Scope, turns: TurnRecord[]): Promise<void> {
  await queries.turn.createMany({ data: turns.map(turnColumns.toRow) });
}

/** Changes the row, and `turn` with it. */
export async function updateTurn(scope: Scope, turn: TurnRecord, changes: Partial<TurnRecord>): Promise<void> {
  Object.assign(turn, changes, changes.response && { response: cleanText(changes.response) });
  const data = turnColumns.toChanges({ ...changes, ...(changes.response && { response: turn.response }) });
  await scope.queries.turn.updateMany({ where: { sessionId: scope.sessionId, id: turn.id }, data });
}

export async function deleteTurn({ queries, sessionId }: Scope, id: string): Promise<void> {
  await queries.turn.deleteMany({ where: { sessionId, id } });
}

export function countTurns({ queries, sessionId }: Scope, status: TurnStatus): Promise<number> {
  return queries.turn.count({ where: { sessionId, status } });
}

/** In the order in which they were sent. */
export async function listTurnRefs(scope: Scope, status: TurnStatus, limit?: number): Promise<TurnRef[]> {
  const rows = await scope.queries.turn.findMany({
    where: { sessionId: scope.sessionId, status },
    orderBy: { sequence: "asc" },
    select: { id: true, mode: true, kind: true },
    take: limit,
  });
  return rows.map(refOf);
}

export async function hasQueuedSteer({ queries, sessionId }: Scope): Promise<boolean> {
  const where = { sessionId, status: "queued", mode: "steer" };
  return (await queries.turn.findFirst({ where, select: { id: true } })) !== null;
}

/** The running turn, then the queue. */
export async function listOpenTurns(scope: Scope, limit?: number): Promise<TurnRef[]> {
  return [...(await listTurnRefs(scope, "running")), ...(await listTurnRefs(scope, "queued", limit))];
}

/** The earliest first. */
export async function listScheduled({ queries, sessionId }: Scope): Promise<{ id: string; dueAt: Date | null }[]> {
  return queries.turn.findMany({
    where: { sessionId, status: "scheduled" },
    orderBy: [{ dueAt: "asc" }, { sequence: "asc" }],
    select: { id: true, dueAt: true },
  });
}

export interface Page {
  limit: number;
  after?: number;
  before?: number;
}

/** Oldest first: those just after `after`, or else the newest before `before`. */
export async function listTurns({ queries, sessionId }: Scope, { limit, after, before }: Page): Promise<TurnRecord[]> {
  const rows = await queries.turn.findMany({
    where: { sessionId, sequence: { gt: after, lt: before } },
    orderBy: { sequence: "asc" },
    take: after === undefined ? -limit : limit,
  });
  return rows.map(turnColumns.fromRow);
}

export interface Pulse {
  incarnation: string;
  cursor: number;
  status: TurnStatus | null;
  sequence: number | null;
  joinedTurnId: string | null;
}

/** What a waiting reader needs to know of a session and one of its turns. One cheap query: it runs at every event. */
export async function readPulse({ queries, dialect, sessionId }: Scope, turnId: string): Promise<Pulse | undefined> {
  const [pulse] = await sqlOn(queries, dialect).query<Pulse>`
    SELECT s.incarnation, s.cursor, t.status, t.sequence, t.joined_turn_id AS "joinedTurnId"
    FROM sessions s LEFT JOIN turns t ON t.session_id = s.id AND t.id = ${turnId} WHERE s.id = ${sessionId}`;
  return pulse;
}
