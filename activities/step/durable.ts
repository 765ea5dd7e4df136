// How an activity's errors reach Temporal: what is tried again, and what fails the turn.
import { setTimeout as delay } from "node:timers/promises";
import { Context } from "@temporalio/activity";
import { ApplicationFailure, ApplicationFailureCategory } from "@temporalio/common";
import { LRUCache } from "lru-cache";
import { preview } from "../../conversation/text.js";
import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";

/** Two heartbeats fall within each timeout. This keeps the SDK from holding one back. */
export const HEARTBEAT_THROTTLE_MS = 2000;
const REPORTING_MS = 500;
const OUTAGE_PAUSE_MS = 250;
const FAULTS_BEFORE_FAILING = 3;
const MESSAGE_LENGTH = 4000;

const faults = new LRUCache<string, number>({ max: 1000 });

/** Asks Temporal to run the activity again, on any worker. It is expected, so it is not logged as an error. */
export function tryAgain(reason: string, type: string, delayMs?: number): ApplicationFailure {
  return ApplicationFailure.create({
    message: preview(reason, MESSAGE_LENGTH),
    type,
    nextRetryDelay: delayMs === undefined ? undefined : Math.max(1, Math.round(delayMs)),
    category: ApplicationFailureCategory.BENIGN,
  });
}

/** Waits out an outage of the database here, so that finished work is not thrown away and done again. */
export async function retryDuringOutage<T>(signal: AbortSignal, write: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await write();
    } catch (error) {
      if (!isDatabaseOutage(error) || signal.aborted) throw error;
      await delay(OUTAGE_PAUSE_MS);
    }
  }
}

function giveUp(code: string, message: string): ApplicationFailure {
  const category = ApplicationFailureCategory.BENIGN;
  return ApplicationFailure.create({
    type: code,
    message: preview(message, MESSAGE_LENGTH),
    nonRetryable: true,
    category,
  });
}

/** A `step` may fail its turn. `bookkeeping` has no turn to fail, so it is tried until it works. */
export type ActivityKind = "step" | "bookkeeping";

function toTemporalFailure(
  error: unknown,
  kind: ActivityKind,
  { info, cancellationSignal, cancellationDetails }: Context,
): unknown {
  if (error instanceof ApplicationFailure) return error;
  if (cancellationSignal.aborted) {
    return cancellationDetails?.cancelRequested
      ? cancellationSignal.reason
      : tryAgain("The worker let go.", "INTERRUPTED");
  }
  if (isDatabaseOutage(error)) return tryAgain(messageOf(error), "DATABASE_UNAVAILABLE");
  if (error instanceof EverloopError) return giveUp(error.code, error.message);

  const activity = keyOfActivity(info.workflowExecution?.runId, info.activityId);
  faults.set(activity, (faults.get(activity) ?? 0) + 1);
  if (kind === "bookkeeping" || (faults.get(activity) ?? 0) < FAULTS_BEFORE_FAILING) return error;
  return giveUp("INTERNAL", `Everloop met an error it does not know: ${messageOf(error)}. See the worker's log.`);
}

export function keyOfActivity(runId: string | undefined, activityId: string): string {
  return `${runId}/${activityId}`;
}

/** Makes an activity of `work`, which is in `running` while it runs, and heartbeats from a timer. */
export function durable<Input, Output>(
  running: Set<{ key: string }>,
  kind: ActivityKind,
  work: (input: Input, signal: AbortSignal) => Promise<Output>,
): (input: Input) => Promise<Output> {
  return async (input) => {
    const context = Context.current();
    const { heartbeatTimeoutMs, workflowExecution, activityId } = context.info;
    const heartbeat = heartbeatTimeoutMs ? setInterval(() => context.heartbeat(), heartbeatTimeoutMs / 2) : undefined;
    const attempt = { key: keyOfActivity(workflowExecution?.runId, activityId) };
    running.add(attempt);
    try {
      return await work(input, context.cancellationSignal);
    } catch (error) {
      throw toTemporalFailure(error, kind, context);
    } finally {
      clearInterval(heartbeat);
      // Its result is still on the way to Temporal.
      setTimeout(() => running.delete(attempt), REPORTING_MS).unref();
    }
  };
}
