import { Context } from "@temporalio/activity";
import { tryAgain } from "../step/durable.js";
import type { Runtime } from "../step/runtime.js";

const QUICK_PASSES = 20;
const PASS_ON_MS = { quick: 100, slow: 5000 };

/**
 * Two deployments on one task queue get each other's activities. This database lacks the other's sessions, so its
 * workflows would take them for erased, and end.
 */
export function passOnIfForeign({ db, taskQueue }: Runtime, deployment: string | undefined): void {
  if (deployment === undefined || deployment === db.deploymentId) return;
  const { info, log } = Context.current();
  const message = `This workflow belongs to a deployment with another database, which shares the task queue "${taskQueue}". Give each deployment its own TEMPORAL_NAMESPACE. If that one is gone, terminate its workflows.`;
  if (info.attempt === 1) log.warn(message);
  throw tryAgain(message, "PASSED_ON", info.attempt <= QUICK_PASSES ? PASS_ON_MS.quick : PASS_ON_MS.slow);
}
