// The sweep's job that tells Temporal again of work that is due and not moving.

import type { Client } from "@temporalio/client";
import { ownerOf, type WorkflowAccess } from "../../client/ownership.js";
import { SessionWorkflow } from "../../client/session-workflow.js";
import type { Database } from "../../prisma/database.js";
import type { SessionRecord } from "../../prisma/records.js";
import { namesOf } from "../../prisma/store/deployment.js";
import {
  type DueWork,
  LONGEST_PAUSE_MS,
  listDueWork,
  listSessionsToSweep,
  postponeSweeps,
} from "../../prisma/store/due-work.js";
import { readSession } from "../../prisma/store/scope.js";
import { writeSession } from "../../prisma/store/session-transaction.js";
import { keyOf, requireSession, rootIdOf } from "../../prisma/store/sessions.js";
import { hasAssistant, listWorkers } from "../../prisma/store/workers.js";
import { hasCode } from "../../protocol/errors.js";
import { freeSteps } from "../liveness/free-steps.js";
import type { Log } from "../telemetry/log.js";
import type { SweepJob } from "./sweep.js";
import { accessThrough } from "./workflow-access.js";

/** How long a workflow has to do its work by itself. */
const GRACE_MS = 5000;
const LOOK_AGAIN_MS = 1500;
const BATCH_SIZE = 100;
const WAKES_AT_ONCE = 5;

interface Finding {
  session: SessionRecord;
  overdue: DueWork[];
  /** When to look again. */
  sweepAt: Date | null;
}

async function examine(db: Database, session: SessionRecord): Promise<Finding> {
  const work = await readSession(db, session.id, (scope) => listDueWork(scope, session));
  const now = db.now().getTime();
  const isOverdue = ({ at }: DueWork): boolean => at + GRACE_MS <= now;
  const nextLook = (item: DueWork): number => {
    if (!isOverdue(item)) return item.at + GRACE_MS;
    // The pause doubles, so a step that takes hours costs one look a minute.
    return now + Math.min(now - Math.max(item.at, session.updatedAt.getTime()), LONGEST_PAUSE_MS);
  };
  const sweepAt = work.length > 0 ? new Date(Math.min(...work.map(nextLook))) : null;
  return { session, overdue: work.filter(isOverdue), sweepAt };
}

export class WakeSessions implements SweepJob {
  readonly name = "wake sessions";

  constructor(
    private readonly db: Database,
    private readonly client: Client,
    private readonly log: Log,
  ) {}

  async run(signal: AbortSignal): Promise<boolean> {
    const { db } = this;
    const sessions = await listSessionsToSweep(db, new Date(db.now().getTime() - GRACE_MS), BATCH_SIZE);
    if (sessions.length === 0) return false;
    const failures: unknown[] = [];
    const done: Finding[] = [];
    const line = sessions.values();
    const work = async (): Promise<void> => {
      for (const session of line) {
        if (signal.aborted) return;
        // One that cannot be read or woken goes to the back, and holds up no other.
        let finding: Finding = { session, overdue: [], sweepAt: new Date(db.now().getTime() + LONGEST_PAUSE_MS) };
        try {
          finding = await examine(db, session);
          if (finding.overdue.length > 0) await this.wake(finding, signal);
        } catch (error) {
          if (!hasCode(error, "SESSION_ERASED")) failures.push(error);
        }
        done.push(finding);
      }
    };
    await Promise.all(Array.from({ length: WAKES_AT_ONCE }, work));
    await postponeSweeps(
      db,
      done.map(({ session, sweepAt }) => ({ ...session, sweepAt })),
    );
    if (failures.length > 0) throw failures[0];
    return sessions.length === BATCH_SIZE;
  }

  private async wake(finding: Finding, signal: AbortSignal): Promise<void> {
    const { session, overdue } = finding;
    const { db, client } = this;
    const on = (taskQueue: string): WorkflowAccess => accessThrough(db, client, taskQueue, signal);
    const queues = await this.listQueuesFor(session);
    // It waits for a worker that has its assistant: on any other queue, its turn would fail.
    if (!queues[0]) return;

    const found = await new SessionWorkflow(on(queues[0]), session).describe();
    const access = on(queues.find((queue) => queue === found?.run.taskQueue) ?? queues[0]);
    const workflow = new SessionWorkflow(access, session);
    const state = found && (await ownerOf(access, found.run)) === "this" ? found.state : "stopped";
    const has = (kind: DueWork["kind"]): boolean => overdue.some((item) => item.kind === kind);
    const fields = { sessionId: session.id, due: overdue[0]?.kind };

    if (found && state !== "stopped" && (await freeSteps(db, client, found)) > 0) {
      this.log.write("warn", "session.freed", fields);
      // The next attempt may go to another poll that the same worker left open.
      finding.sweepAt = new Date(db.now().getTime() + LOOK_AGAIN_MS);
    }
    if (state === "deciding" || (state === "working" && !has("signal"))) return;
    if (state === "working" || state === "waiting") {
      await workflow.signal("wake");
      this.log.write("info", "session.woken", fields);
    } else if (state === "completed" && overdue.length === 1 && has("reminder")) {
      // A plain Temporal client has closed it.
      await writeSession(db, keyOf(session), async (tx) => tx.update({ closed: true }));
    } else {
      await workflow.start();
      this.log.write("warn", "session.restarted", fields);
    }
  }

  /** The task queues whose workers have the session's assistant, or for a delegate that of its root. */
  private async listQueuesFor(session: SessionRecord): Promise<string[]> {
    const names = await readSession(this.db, session.id, async (scope) => {
      const { assistant } = await requireSession({ ...scope, sessionId: await rootIdOf(scope, session) });
      return namesOf(scope, assistant);
    });
    const workers = await listWorkers(this.db);
    return workers.filter((worker) => hasAssistant(worker, names)).map(({ taskQueue }) => taskQueue);
  }
}
