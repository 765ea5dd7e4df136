// What retention reads and writes. None of it counts as a change of the session, so `updatedAt` stays.
import type { Database } from "../database.js";
import type { SessionRecord } from "../records.js";
import { listDueWork } from "./due-work.js";
import { eventTable } from "./events.js";
import { scheduleTable } from "./schedules.js";
import { readSession } from "./scope.js";
import { findSession, listDelegates, sessionTable } from "./sessions.js";
import { turnTable } from "./turns.js";

/** A time that says when retention must next look at a session, at the earliest. */
export type Mark = "expiresAt" | "awakeSince" | "eventsSince";

const COLUMNS: Record<Mark, string> = {
  expiresAt: "expires_at",
  awakeSince: "awake_since",
  eventsSince: "events_since",
};
const EVENTS_AT_ONCE = 5000;

export function listMarkedBefore(db: Database, mark: Mark, time: Date, limit: number): Promise<SessionRecord[]> {
  const order = `ORDER BY ${COLUMNS[mark]} LIMIT ${limit}`;
  return db.read((queries) => sessionTable.select({ queries }, { [mark]: { below: time } }, order));
}

/** A session that has changed since it was read keeps its mark, and is looked at again. */
export async function moveMark(
  db: Database,
  { id, updatedAt }: SessionRecord,
  mark: Mark,
  to: Date | null,
): Promise<void> {
  await db.write((queries) => sessionTable.update({ queries }, { id, updatedAt }, { [mark]: to }));
}

/** Sessions with no `ttl` of their own that last changed before `time`, the oldest first, after the given one. */
export function listUnchangedSince(
  db: Database,
  time: Date,
  after: Pick<SessionRecord, "id" | "updatedAt">,
  limit: number,
): Promise<SessionRecord[]> {
  const where = { parentId: null, ttlMs: null, updatedAt: { below: time } };
  const rest = `AND updated_at >= ? AND (updated_at > ? OR id < ?) ORDER BY updated_at, id DESC LIMIT ${limit}`;
  return db.read((queries) =>
    sessionTable.select({ queries }, where, rest, after.updatedAt, after.updatedAt, after.id),
  );
}

/** Whether the session or a delegate will go on by itself. A wait that only a person can end is no such work. */
export function hasWorkAhead(db: Database, session: SessionRecord): Promise<boolean> {
  return readSession(db, session.id, async (scope) => {
    if ((await listDueWork(scope, session)).length > 0) return true;
    for (const { sessionId } of await listDelegates(scope)) {
      const delegate = await findSession({ ...scope, sessionId });
      if (delegate && (await listDueWork({ ...scope, sessionId }, delegate)).length > 0) return true;
    }
    return false;
  });
}

export async function hasSchedule(db: Database, sessionId: string): Promise<boolean> {
  return (await db.read((queries) => scheduleTable.count({ queries }, { sessionId }))) > 0;
}

/** Removes a batch of the events from before `time`, but none of an open turn, and none that a subscriber is owed. */
export function pruneEvents(db: Database, sessionId: string, time: Date): Promise<void> {
  const isUnowed = "AND cursor NOT IN (SELECT cursor FROM everloop_deliveries WHERE session_id = ?)";
  return db.write(async (queries) => {
    const tx = { queries };
    // This also takes the session's lock.
    const [session] = await sessionTable.update(
      tx,
      { id: sessionId },
      { eventsSince: db.now() },
      "RETURNING pruned_up_to",
    );
    if (!session) return;
    const [open] = await turnTable.pick(
      tx,
      ["sequence"],
      { sessionId, status: ["queued", "running"] },
      "ORDER BY sequence LIMIT 1",
    );
    const oldest = await eventTable.pick(
      tx,
      ["cursor", "at"],
      { sessionId },
      `${isUnowed} ORDER BY cursor LIMIT ${EVENTS_AT_ONCE}`,
      sessionId,
    );
    const firstKept = oldest.findIndex(({ cursor, at }) => at >= time || cursor >= (open?.sequence ?? Infinity));
    const last = (firstKept < 0 ? oldest : oldest.slice(0, firstKept)).at(-1);
    if (last) {
      await eventTable.query(tx, `DELETE FROM events WHERE session_id = ? AND cursor <= ? ${isUnowed}`, [
        sessionId,
        last.cursor,
        sessionId,
      ]);
    }
    const [left] = await eventTable.pick(tx, ["at"], { sessionId }, "ORDER BY cursor LIMIT 1");
    const hasMore = firstKept < 0 && oldest.length === EVENTS_AT_ONCE;
    // An old event that has to stay is looked at again after as long as events are kept.
    const eventsSince = left && left.at < time && !hasMore ? db.now() : (left?.at ?? null);
    const prunedUpTo = Math.max(session.prunedUpTo, last?.cursor ?? 0);
    await sessionTable.update(tx, { id: sessionId }, { eventsSince, prunedUpTo });
  });
}
