// Deployments that share a Temporal namespace share its workflow ids. This tells whose a workflow is.
import type { Client } from "@temporalio/client";
import type { Database } from "../prisma/database.js";
import { listWorkers } from "../prisma/store/workers.js";
import { EverloopError } from "../protocol/errors.js";
import { deploymentAmong, markOf } from "../protocol/signals.js";
import type { Temporal } from "./temporal/index.js";

/** What it takes to reach a deployment's workflows. */
export interface WorkflowAccess {
  readonly db: Database;
  readonly settings: { taskQueue: string };
  temporal(): Promise<Pick<Temporal, "namespace" | "call">>;
}

export type Description = Awaited<ReturnType<Client["workflowService"]["describeWorkflowExecution"]>>;
export type RunInfo = NonNullable<Description["workflowExecutionInfo"]>;

/** `abandoned`: a database that this one has replaced left it on this task queue. */
export type Owner = "this" | "other" | "abandoned";

const WORKFLOW_TASKS = 1;
/** A worker that is alive asks for a task at least once a minute. */
const POLL_SECONDS = 70;

/** The identities of the workers that poll a task queue. */
async function listPollers(access: WorkflowAccess, name: string): Promise<string[]> {
  const { namespace, call } = await access.temporal();
  const { pollers } = await call((client) =>
    client.workflowService.describeTaskQueue({ namespace, taskQueue: { name }, taskQueueType: WORKFLOW_TASKS }),
  );
  const since = access.db.now().getTime() / 1000 - POLL_SECONDS;
  return pollers.flatMap(({ identity, lastAccessTime }) =>
    Number(lastAccessTime?.seconds) > since ? (identity ?? "") : [],
  );
}

export async function ownerOf(access: WorkflowAccess, run: RunInfo): Promise<Owner> {
  const { db, settings } = access;
  const deployment = deploymentAmong(run.memo?.fields);
  const taskQueue = run.taskQueue ?? "";
  const isOwnQueue = taskQueue === settings.taskQueue;
  if (deployment === db.deploymentId) return "this";
  if (deployment !== undefined) {
    if (!isOwnQueue) return "other";
    const pollers = await listPollers(access, taskQueue);
    return pollers.some((identity) => identity.endsWith(markOf(deployment))) ? "other" : "abandoned";
  }
  // A plain Temporal client or an earlier release started it, so it belongs to whoever works on its queue.
  if (isOwnQueue || (await listWorkers(db, taskQueue)).length > 0) return "this";
  const pollers = await listPollers(access, taskQueue);
  return pollers.every((identity) => identity.endsWith(markOf(db.deploymentId))) ? "this" : "other";
}

export function takenByOther(sessionId: string, { taskQueue }: RunInfo): EverloopError {
  return new EverloopError(
    "SESSION_CONFLICT",
    `A deployment with another database runs a session "${sessionId}" in this Temporal namespace, on the task queue "${taskQueue}". Give each deployment its own TEMPORAL_NAMESPACE, or choose another id. If that deployment is gone, terminate its workflow. On the same task queue, that happens by itself once its workers have been away for ${POLL_SECONDS} s.`,
  );
}
