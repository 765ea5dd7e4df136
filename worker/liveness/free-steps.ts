// Has Temporal try again the activities that no lease covers, long before its own timeout would.
import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import pLimit from "p-limit";
import { keyOfActivity, tryAgain } from "../../activities/step/durable.js";
import { SessionWorkflow, type WorkflowStatus } from "../../client/session-workflow.js";
import type { Database } from "../../prisma/database.js";
import { LONGEST_PAUSE_MS, listActiveSessions } from "../../prisma/store/due-work.js";
import { type LeaseRecord, listLeases } from "../../prisma/store/leases.js";
import { markOf } from "../../protocol/signals.js";
import { accessThrough } from "../sweep/workflow-access.js";

const [SCHEDULED, STARTED] = [1, 2];
/** How long an activity may take from Temporal into its worker's lease, with room for their clocks to differ. */
const ARRIVAL_MS = 3000;
const SESSIONS_AT_ONCE = 10;
const FOLLOWING = { looks: 30, pauseMs: 500 };

type Activity = WorkflowStatus["activities"][number];

function isCovered(lease: LeaseRecord | undefined, key: string, { lastStartedTime }: Activity): boolean {
  if (!lease) return false;
  const isNew = Number(lastStartedTime?.seconds) * 1000 > lease.renewedAt.getTime() - ARRIVAL_MS;
  // Otherwise the task or its result was lost on the way.
  return isNew || lease.activities.includes(key);
}

/** Resolves to how many of the workflow's activities it has freed. */
export async function freeSteps(db: Database, client: Client, { run, activities }: WorkflowStatus): Promise<number> {
  // Workers of 0.1.0 have neither the mark nor a lease.
  const started = activities.filter(
    ({ state, lastWorkerIdentity }) => state === STARTED && lastWorkerIdentity?.endsWith(markOf(db.deploymentId)),
  );
  if (started.length === 0) return 0;
  const leases = await listLeases(db);
  const [workflowId, runId] = [run.execution?.workflowId ?? "", run.execution?.runId ?? ""];
  let freed = 0;
  for (const activity of started) {
    const activityId = activity.activityId ?? "";
    const lease = leases.find(({ workerId }) => activity.lastWorkerIdentity?.includes(`${workerId} `));
    if (isCovered(lease, keyOfActivity(runId, activityId), activity)) continue;
    const failure = tryAgain("Its worker has gone, or does not have it.", "WORKER_LOST", 1);
    // It may have ended meanwhile. If Temporal is away instead, the sweep comes back to it.
    freed += await client.activity.fail({ workflowId, runId, activityId }, failure).then(
      () => 1,
      () => 0,
    );
  }
  return freed;
}

/**
 * Looks through every session that may have an activity running. The sweep finds any that this misses. A worker that is
 * frozen or cut off leaves its polls open, and each of them swallows one more attempt. So a freed step is followed until
 * a worker with a lease has it.
 */
export async function freeAllSteps(db: Database, client: Client, signal: AbortSignal): Promise<number> {
  const limit = pLimit(SESSIONS_AT_ONCE);
  async function follow(session: { id: string; assistant: string }): Promise<number> {
    const workflow = new SessionWorkflow(accessThrough(db, client, "", signal), session);
    let total = 0;
    for (let look = 1; ; look++) {
      const isSettled = await limit(async () => {
        signal.throwIfAborted();
        const status = await workflow.describe();
        const freed = status ? await freeSteps(db, client, status) : 0;
        total += freed;
        return freed === 0 && (total === 0 || !status?.activities.some(({ state }) => state === SCHEDULED));
      });
      if (isSettled || look === FOLLOWING.looks) return total;
      await delay(FOLLOWING.pauseMs, undefined, { signal, ref: false });
    }
  }
  const sessions = await listActiveSessions(db, new Date(db.now().getTime() + LONGEST_PAUSE_MS));
  return (await Promise.all(sessions.map(follow))).reduce((sum, count) => sum + count, 0);
}
