// The sweep's jobs that erase expired sessions, prune old events and end idle workflows.
import pLimit from "p-limit";
import { deleteWorkflows } from "../../client/ending.js";
import type { WorkflowAccess } from "../../client/ownership.js";
import { SessionWorkflow } from "../../client/session-workflow.js";
import type { SessionRecord } from "../../prisma/records.js";
import { listBackgroundCalls } from "../../prisma/store/background.js";
import { eraseSession } from "../../prisma/store/erase.js";
import {
  hasSchedule,
  hasWorkAhead,
  listMarkedBefore,
  listUnchangedSince,
  type Mark,
  moveMark,
  pruneEvents,
} from "../../prisma/store/retention.js";
import { readSession } from "../../prisma/store/scope.js";
import { expiryOf, findSession, keyOf, listDelegates } from "../../prisma/store/sessions.js";
import type { Log } from "../telemetry/log.js";
import type { SweepJob } from "./sweep.js";

const BATCH_SIZE = 25;
const AT_ONCE = 5;
const RETRY_MS = 60_000;
/** How often the default `ttl` starts again from the oldest session, for those that it had to pass over. */
const ROUND_MS = 3600_000;
const BEFORE_ALL = { id: "", updatedAt: new Date(0) };

type Visit = (session: SessionRecord) => Promise<void>;

/** One that fails holds up no other. The first failure is thrown at the end. */
async function visitAll(sessions: SessionRecord[], signal: AbortSignal, visit: Visit): Promise<void> {
  const limit = pLimit(AT_ONCE);
  const visits = await Promise.allSettled(
    sessions.map((session) => limit(() => (signal.aborted ? undefined : visit(session)))),
  );
  for (const visited of visits) if (visited.status === "rejected") throw visited.reason;
}

/** Visits the sessions whose mark is older than `ageMs`. A visit must move that mark, or remove the session. */
function byMark({ db }: WorkflowAccess, name: string, mark: Mark, ageMs: number, visit: Visit): SweepJob {
  return {
    name,
    async run(signal) {
      const due = db.now().getTime() - ageMs;
      const sessions = await listMarkedBefore(db, mark, new Date(due), BATCH_SIZE);
      await visitAll(sessions, signal, (session) =>
        visit(session).catch(async (error) => {
          await moveMark(db, session, mark, new Date(due + RETRY_MS));
          throw error;
        }),
      );
      return sessions.length === BATCH_SIZE;
    },
  };
}

/**
 * Resolves to whether the session was erased. Unlike `erase()`, it changes no row before the last step, so an attempt
 * that breaks off does not give the session another `ttl`.
 */
async function expire(access: WorkflowAccess, session: SessionRecord, log: Log): Promise<boolean> {
  const { db } = access;
  const isUnchanged = async (): Promise<boolean> =>
    (await readSession(db, session.id, findSession))?.updatedAt.getTime() === session.updatedAt.getTime();
  if ((await hasWorkAhead(db, session)) || (await hasSchedule(db, session.id)) || !(await isUnchanged())) return false;
  const family = [...(await readSession(db, session.id, listDelegates)), keyOf(session)];
  await deleteWorkflows(access, family);
  // A message that came meanwhile keeps it. Its waiter or the sweep starts the workflow again.
  if (!(await isUnchanged())) return false;
  for (const { sessionId } of family) await eraseSession(db, sessionId);
  await db.scrub();
  log.write("info", "session.expired", { sessionId: session.id });
  return true;
}

function expireByOwnTtl(access: WorkflowAccess, log: Log): SweepJob {
  const { db } = access;
  return byMark(access, "expire sessions", "expiresAt", 0, async (session) => {
    const due = expiryOf(session.ttlMs, session.updatedAt);
    if (!due || due > db.now()) return moveMark(db, session, "expiresAt", due);
    // Its work will change it, so it cannot expire sooner than this.
    if (!(await expire(access, session, log)))
      await moveMark(db, session, "expiresAt", expiryOf(session.ttlMs, db.now()));
  });
}

/** Walks the sessions in the order of their last change. One that changes later comes by again. */
function expireByDefault(access: WorkflowAccess, ttlMs: number, log: Log): SweepJob {
  const { db } = access;
  let after = BEFORE_ALL;
  let roundEndsAt = 0;
  return {
    name: "expire sessions by default",
    async run(signal) {
      const now = db.now().getTime();
      if (now >= roundEndsAt && after.id === "") [after, roundEndsAt] = [BEFORE_ALL, now + ROUND_MS];
      const cutoff = new Date(now - ttlMs);
      const sessions = await listUnchangedSince(db, cutoff, after, BATCH_SIZE);
      const last = sessions[BATCH_SIZE - 1];
      try {
        await visitAll(sessions, signal, async (session) => void (await expire(access, session, log)));
      } catch (error) {
        roundEndsAt = Math.min(roundEndsAt, now + RETRY_MS);
        throw error;
      } finally {
        if (!signal.aborted) after = last ?? { id: "", updatedAt: new Date(cutoff.getTime() - 1) };
      }
      return last !== undefined;
    },
  };
}

function endIdleWorkflows(access: WorkflowAccess, idleMs: number): SweepJob {
  const { db } = access;
  return byMark(access, "end idle workflows", "awakeSince", idleMs, async (session) => {
    const now = db.now();
    if (now.getTime() - session.updatedAt.getTime() < idleMs)
      return moveMark(db, session, "awakeSince", session.updatedAt);
    const isBusy =
      (await hasWorkAhead(db, session)) || (await readSession(db, session.id, listBackgroundCalls)).length > 0;
    // The workflow has the last word, since a message may be on its way. So the next look sees whether it has ended.
    const mayRun = isBusy || (await new SessionWorkflow(access, session).rest());
    await moveMark(db, session, "awakeSince", mayRun ? now : null);
  });
}

function pruneOldEvents(access: WorkflowAccess, keptMs: number): SweepJob {
  const { db } = access;
  return byMark(access, "prune events", "eventsSince", keptMs, ({ id }) =>
    pruneEvents(db, id, new Date(db.now().getTime() - keptMs)),
  );
}

/** The times are in milliseconds. */
export function retentionJobs(
  access: WorkflowAccess,
  { ttl, events, idleWorkflows }: Partial<Record<"ttl" | "events" | "idleWorkflows", number>>,
  log: Log,
): SweepJob[] {
  return [
    expireByOwnTtl(access, log),
    ...(ttl ? [expireByDefault(access, ttl, log)] : []),
    ...(events ? [pruneOldEvents(access, events)] : []),
    ...(idleWorkflows ? [endIdleWorkflows(access, idleWorkflows)] : []),
  ];
}
