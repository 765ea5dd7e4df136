import { randomId } from "../../conversation/ids.js";
import { cleanJson } from "../../conversation/text.js";
import type { SessionKey } from "../../protocol/decisions.js";
import { EverloopError } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { NO_USAGE } from "../../protocol/usage.js";
import type { Session as Row, SessionEnv } from "../generated/sqlite/client.js";
import { SUBSCRIBED_TYPES } from "../outbox/lines.js";
import type { SessionRecord } from "../records.js";
import type { Scope } from "./scope.js";
import { indexLabels, indexText } from "./session-index.js";
import { Table } from "./table.js";

export const sessionTable = new Table<SessionRecord, Row>("sessions", [
  "templateParams",
  "usage",
  "memoryUsage",
  "loop",
  "handover",
  "metadata",
  "standing",
]);

export const envTable = new Table<SessionEnv>("session_env");

/** The `sweepAt` of a session that has changed since the sweep last looked at it. */
export const SWEEP_SOON = new Date(0);

export function expiryOf(ttlMs: number | null | undefined, lastChange: Date): Date | null {
  return ttlMs ? new Date(lastChange.getTime() + ttlMs) : null;
}

export function keyOf({ id, incarnation }: SessionRecord): SessionKey {
  return { sessionId: id, incarnation };
}

export function sessionErased(sessionId: string): EverloopError {
  return new EverloopError("SESSION_ERASED", `The session "${sessionId}" was erased. Call startSession for a new one.`);
}

export async function findSession(scope: Scope): Promise<SessionRecord | undefined> {
  return (await sessionTable.select(scope, { id: scope.sessionId }))[0];
}

/** @throws EverloopError `SESSION_ERASED` when the session is gone, or is a later one with the same id. */
export async function requireSession(scope: Scope, incarnation?: string): Promise<SessionRecord> {
  const session = await findSession(scope);
  if (!session || (incarnation && session.incarnation !== incarnation)) throw sessionErased(scope.sessionId);
  return session;
}

/** Like `requireSession`, and holds the row until the transaction ends. SQLite has one writer anyway. */
export async function lockSession(
  tx: Scope,
  incarnation?: string,
): Promise<{ session: SessionRecord; subscribedTypes: string | null }> {
  const sql = `SELECT *, ${SUBSCRIBED_TYPES} FROM sessions WHERE id = ? ${tx.dialect === "sqlite" ? "" : "FOR UPDATE"}`;
  const [row] = await sessionTable.query<SessionRecord & { subscribedTypes: string | null }>(tx, sql, [tx.sessionId]);
  if (!row || (incarnation !== undefined && row.incarnation !== incarnation)) throw sessionErased(tx.sessionId);
  const { subscribedTypes, ...session } = row;
  return { session, subscribedTypes };
}

export type NewSession = Pick<SessionRecord, "id" | "assistant" | "userId"> & Partial<SessionRecord>;

/** Resolves to `undefined`, and changes nothing, when the id is taken. */
export async function insertSession(scope: Scope, fields: NewSession): Promise<SessionRecord | undefined> {
  const now = new Date();
  const session: SessionRecord = {
    incarnation: randomId(),
    templateParams: {},
    cursor: 0,
    nextPosition: 0,
    edition: 0,
    summary: null,
    summarizedUpTo: null,
    usage: NO_USAGE,
    memoryUsage: NO_USAGE,
    lastTurnId: null,
    wakeAt: null,
    loop: null,
    parentId: null,
    parentTurnId: null,
    depth: 0,
    background: false,
    paused: false,
    titleOwed: false,
    awakeSince: fields.parentId ? null : now,
    eventsSince: null,
    prunedUpTo: 0,
    status: fields.loop?.status === "waiting" ? "waiting" : "idle",
    familyId: null,
    standing: null,
    createdAt: now,
    updatedAt: now,
    sweepAt: SWEEP_SOON,
    closed: false,
    idChosenByUser: false,
    ...fields,
    tenantId: fields.tenantId ?? null,
    handover: fields.handover ?? null,
    ttlMs: fields.ttlMs ?? null,
    expiresAt: expiryOf(fields.ttlMs, now),
    title: fields.title ?? null,
    metadata: fields.metadata ?? null,
  };
  // On PostgreSQL, losing a race with a plain insert would abort the whole transaction.
  const inserted = await sessionTable.insert(scope, [session], "ON CONFLICT DO NOTHING RETURNING id");
  if (inserted.length === 0) return undefined;
  if (session.parentId === null) {
    await indexText(scope, session);
    await indexLabels(scope, session);
  }
  return session;
}

/** The delegates below a session, or those that one of its turns waits for. Each comes before its parent. */
export async function listDelegates(scope: Scope, turnId?: string): Promise<SessionKey[]> {
  const where = {
    parentId: scope.sessionId,
    parentTurnId: turnId,
    background: turnId === undefined ? undefined : false,
  };
  const children = await sessionTable.pick(scope, ["id", "incarnation"], where);
  const delegates: SessionKey[] = [];
  for (const { id, incarnation } of children) {
    delegates.push(...(await listDelegates({ ...scope, sessionId: id })), { sessionId: id, incarnation });
  }
  return delegates;
}

export async function readEnv(scope: Scope): Promise<Record<string, Json>> {
  const rows = await envTable.pick(scope, ["key", "value"], { sessionId: scope.sessionId });
  return Object.fromEntries(rows.map((row) => [row.key, JSON.parse(row.value)]));
}

/** The length of the session's keys and values together. */
export async function measureEnv(scope: Scope): Promise<number> {
  const sql = "SELECT SUM(LENGTH(key) + LENGTH(value)) AS length FROM session_env WHERE session_id = ?";
  return Number((await envTable.query<{ length: unknown }>(scope, sql, [scope.sessionId]))[0]?.length ?? 0);
}

export function writeEnv(scope: Scope, values: Record<string, Json>): Promise<void> {
  const { sessionId } = scope;
  const rows = Object.entries(values).map(([key, value]) => ({ sessionId, key, value: cleanJson(value) }));
  return envTable.upsert(scope, rows, ["sessionId", "key"]);
}

/** The session at the top of the chain of delegates. */
export async function rootIdOf(scope: Scope, session: SessionRecord): Promise<string> {
  if (session.parentId === null) return session.id;
  return rootIdOf(scope, await requireSession({ ...scope, sessionId: session.parentId }));
}
