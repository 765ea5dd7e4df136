// What the sweep reads. Every change to a session sets its `sweepAt`. Once the session has gone quiet, the sweep
// works out when it next has work, and moves `sweepAt` there, or clears it.
import type { Database } from "../database.js";
import { hasOwedMemory } from "../memory/owed.js";
import type { SessionRecord } from "../records.js";
import type { Scope } from "./scope.js";
import { rootIdOf, sessionTable } from "./sessions.js";
import { listOpenCalls } from "./steps.js";
import { findTurn, listOpenTurns, listTurnRefs, type TurnRecord } from "./turns.js";
import { waitTable } from "./waits.js";

/** Something that a session's workflow has to do. */
export interface DueWork {
  /**
   * `signal`: a cancel, an interrupt or a settled wait, which a workflow can have missed while it runs a step.
   * `turn`: a turn's next step.
   */
  kind: "signal" | "turn" | "memory" | "reminder";
  /** In epoch milliseconds. 0 for work that can be done at once. */
  at: number;
}

/** Between two looks at work that is overdue. */
export const LONGEST_PAUSE_MS = 60_000;

const SIGNAL: DueWork = { kind: "signal", at: 0 };

/** The sessions whose time has come and that have not changed since `quietSince`, the longest overdue first. */
export function listSessionsToSweep(db: Database, quietSince: Date, limit: number): Promise<SessionRecord[]> {
  const where = { sweepAt: { below: db.now() }, updatedAt: { below: quietSince } };
  return db.read((queries) => sessionTable.select({ queries }, where, `ORDER BY sweep_at LIMIT ${limit}`));
}

/** The sessions that have just changed, or that the sweep will look at before `until`. The latest to change come first. */
export function listActiveSessions(db: Database, until: Date): Promise<Pick<SessionRecord, "id" | "assistant">[]> {
  return db.read((queries) =>
    sessionTable.pick({ queries }, ["id", "assistant"], { sweepAt: { below: until } }, "ORDER BY updated_at DESC"),
  );
}

/**
 * A session that has changed since it was read keeps its place, or that change would never be looked at. Streamed tokens
 * are no such change: they move the cursor all the time, and those sessions would fill every batch.
 */
export function postponeSweeps(
  db: Database,
  changes: Pick<SessionRecord, "id" | "updatedAt" | "sweepAt">[],
): Promise<void> {
  // It never waits for a session's lock while it holds others, so it cannot deadlock.
  const lock = db.dialect === "postgresql" ? "FOR UPDATE SKIP LOCKED" : "";
  const unchanged = `AND id = (SELECT id FROM sessions WHERE id = ? AND updated_at = ? ${lock})`;
  return db.write(async (queries) => {
    for (const { id, updatedAt, sweepAt } of changes) {
      await sessionTable.update({ queries }, {}, { sweepAt }, unchanged, id, updatedAt);
    }
  });
}

/** All that the session has to do, now or later. A wait that only a person can end is not among it. */
export async function listDueWork(scope: Scope, session: SessionRecord): Promise<DueWork[]> {
  const work = await listTurnWork(scope, session);
  if (session.closed) return work;
  if (session.titleOwed || (await hasOwedMemory(scope.queries, session.id))) work.push({ kind: "memory", at: 0 });
  // A delegate's workflow ends with its task, and keeps no reminders.
  if (session.wakeAt && session.parentId === null) work.push({ kind: "reminder", at: session.wakeAt.getTime() });
  return work;
}

async function listTurnWork(scope: Scope, session: SessionRecord): Promise<DueWork[]> {
  const [running] = await listTurnRefs(scope, "running");
  const queued = await listTurnRefs(scope, "queued");
  if (running?.stopped || queued.some(({ mode, stopped }) => stopped || mode === "interrupt")) return [SIGNAL];
  const turn = running && (await findTurn(scope, running.id));
  if (turn) return listStepWork(scope, session, turn);
  return queued.length > 0 ? [{ kind: "turn", at: 0 }] : [];
}

async function listStepWork(scope: Scope, session: SessionRecord, turn: TurnRecord): Promise<DueWork[]> {
  const calls = await listOpenCalls(scope, turn.id, turn.step - 1);
  const waiting = calls.filter(({ status }) => status === "waiting");
  if (waiting.length === 0) {
    const last = session.loop?.turnId === turn.id ? session.loop.journal.at(-1) : undefined;
    return [{ kind: "turn", at: last?.type === "sleep" ? Number(last.value) : 0 }];
  }

  const where = { rootId: await rootIdOf(scope, session), status: "pending", sessionId: session.id } as const;
  const waits = await waitTable.pick(scope, ["expiresAt"], where);
  let unsettled = waits.length;
  for (const { delegateId } of waiting) {
    if (delegateId && (await listOpenTurns({ ...scope, sessionId: delegateId }, 1)).length > 0) unsettled++;
  }
  if (unsettled < waiting.length) return [SIGNAL];
  const work = waits.flatMap(({ expiresAt }) => (expiresAt ? { ...SIGNAL, at: expiresAt.getTime() } : []));
  return waiting.length < calls.length ? [...work, { kind: "turn", at: 0 }] : work;
}
