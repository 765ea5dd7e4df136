// What becomes of a schedule's occurrence. One transaction moves the schedule on and queues the message, so it runs once.

import { nextOccurrence } from "../../conversation/cron.js";
import { randomId } from "../../conversation/ids.js";
import { hasCode } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { StoredMessageSignal } from "../../protocol/signals.js";
import type { SkipReason } from "../../protocol/state.js";
import type { Database } from "../database.js";
import type { SessionRecord } from "../records.js";
import { isBackgroundResult } from "./background.js";
import { enqueue, queueDue } from "./queue.js";
import { findSchedule, type ScheduleRecord, scheduleTable } from "./schedules.js";
import type { Scope } from "./scope.js";
import { changesOf } from "./session-details.js";
import { type SessionTransaction, writeNewSession, writeSession } from "./session-transaction.js";
import { findSession, sessionTable, writeEnv } from "./sessions.js";
import type { Reach } from "./table.js";
import {
  countTurns,
  findIdAhead,
  findTurn,
  isOpen,
  listOpenTurns,
  refOf,
  type TurnRecord,
  turnTable,
} from "./turns.js";

/** A run whose message is stored. Its session's workflow has yet to be told. */
export interface StartedRun {
  session: SessionRecord;
  signal: StoredMessageSignal;
}

export interface Occurrence {
  run?: StartedRun;
  /** Beside a run, it is of the occurrences that the run stands in for. */
  skip?: ScheduleRecord["lastSkip"];
}

/** The schedule is no longer as it was read, so the transaction is undone. */
class Changed extends Error {}

async function advance(tx: Reach, { id, revision }: ScheduleRecord, changes: Partial<ScheduleRecord>): Promise<void> {
  const moved = await scheduleTable.update(tx, { id, revision }, { ...changes, revision: randomId() }, "RETURNING id");
  if (moved.length === 0) throw new Changed();
}

async function startRun(
  db: Database,
  schedule: ScheduleRecord,
  at: Date,
  changes: Partial<ScheduleRecord> = {},
): Promise<StartedRun> {
  const { id, assistant, userId, tenantId, text, options } = schedule;
  // The random part keeps anyone else from taking the id first.
  const suffix = `${at.toISOString().replace(/[-:]|\.\d+/g, "")}-${randomId().slice(0, 8)}`;
  const [sessionId, turnId] = [schedule.sessionId ?? `${id}-${suffix}`, `run-${suffix}`];
  const queue = async (tx: SessionTransaction): Promise<StartedRun> => {
    await advance(tx, schedule, { ...changes, lastRun: { at: at.toISOString(), sessionId, turnId } });
    if (options.env) await writeEnv(tx, options.env);
    await enqueue(tx, {
      id: turnId,
      mode: "queue",
      input: { content: text },
      dueAt: at,
      originTurnId: schedule.turnId,
    });
    await queueDue(tx, at);
    const turn = (await findTurn(tx, turnId)) as TurnRecord;
    return { session: tx.session, signal: { stored: refOf(turn), after: await findIdAhead(tx, turn) } };
  };
  if (schedule.sessionId !== null) return writeSession(db, { sessionId }, queue);
  const templateParams = options.templateParams ?? {};
  return writeNewSession(
    db,
    { id: sessionId, assistant, userId: userId ?? sessionId, tenantId, templateParams, ...changesOf(options) },
    queue,
  );
}

/** A run goes on while its turn is open, a call that it started in the background, or the turn for that call's result. */
async function isRunning(scope: Scope, id: string): Promise<boolean> {
  const { sessionId } = scope;
  const [turn] = await turnTable.pick(scope, ["status", "sequence"], { sessionId, id });
  if (!turn || isOpen(turn)) return turn !== undefined;
  for (const call of await sessionTable.pick(scope, ["id"], { parentId: sessionId, parentTurnId: id })) {
    if ((await listOpenTurns({ ...scope, sessionId: call.id }, 1)).length > 0) return true;
  }
  // Read last, since a call ends in the transaction that queues its result.
  const sequels = await turnTable.pick(scope, ["id", "dueAt"], {
    sessionId,
    sequence: { above: turn.sequence },
    originTurnId: id,
  });
  for (const sequel of sequels.filter(isBackgroundResult)) if (await isRunning(scope, sequel.id)) return true;
  return false;
}

function findObstacle(db: Database, schedule: ScheduleRecord, due: Date, now: Date): Promise<SkipReason | undefined> {
  const { sessionId, turnId, lastRun, options } = schedule;
  return db.read(async (queries) => {
    const of = (sessionId: string): Scope => ({ queries, dialect: db.dialect, sessionId });
    const oldest = new Date(now.getTime() - (options.maxDelay ?? now.getTime()));
    if (due < oldest && nextOccurrence(schedule, oldest, due) > now) return "missed";
    if (options.overlap === "skip" && lastRun && (await isRunning(of(lastRun.sessionId), lastRun.turnId)))
      return "overlap";
    if (sessionId === null) return undefined;
    if (turnId !== null && (await findSession(of(sessionId)))?.closed) return "closed";
    return (await countTurns(of(sessionId), "queued")) >= LIMITS.queuedMessages ? "queue_full" : undefined;
  });
}

/** Runs `work` on the schedule as it is, and again if it changes meanwhile. */
async function withSchedule<T>(
  db: Database,
  id: string,
  work: (schedule: ScheduleRecord) => Promise<T>,
): Promise<T | undefined> {
  const read = (): Promise<ScheduleRecord | undefined> => db.read((queries) => findSchedule({ queries }, id));
  for (let schedule = await read(); schedule; schedule = await read()) {
    try {
      return await work(schedule);
    } catch (error) {
      const wentWithSession = hasCode(error, "SESSION_ERASED") && (await read())?.revision !== schedule.revision;
      if (!(error instanceof Changed || wentWithSession)) throw error;
    }
  }
  return undefined;
}

/** Runs or skips what is due. All the occurrences that an outage has passed over become one run. */
export function takeOccurrence(db: Database, id: string): Promise<Occurrence | undefined> {
  return withSchedule(db, id, async (schedule) => {
    const [due, now] = [schedule.nextAt, db.now()];
    if (!due || due > now) return undefined;
    const nextAt = nextOccurrence(schedule, now, due);
    const reason = await findObstacle(db, schedule, due, now);
    if (reason) {
      const skip = { at: due.toISOString(), reason };
      await db.write((queries) => advance({ queries }, schedule, { nextAt, lastSkip: skip }));
      return { skip };
    }
    const second = nextOccurrence(schedule, due);
    const skip = second <= now ? ({ at: second.toISOString(), reason: "missed" } as const) : undefined;
    return { run: await startRun(db, schedule, due, { nextAt, lastSkip: skip }), skip };
  });
}

/** A run now, beside the occurrences. Resolves to `undefined` if there is no such schedule. */
export function startExtraRun(db: Database, id: string): Promise<StartedRun | undefined> {
  return withSchedule(db, id, (schedule) => startRun(db, schedule, db.now()));
}
