import {
  ActivityCancellationType,
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  isCancellation,
  scheduleActivity,
  scheduleLocalActivity,
  workflowInfo,
} from "@temporalio/workflow";
import type { Activities } from "../activities/index.js";
import { deploymentAmong } from "../protocol/signals.js";

// Temporal retries without limit, or deploys and outages would use up its count. The step's row counts real failures.
const OPTIONS: ActivityOptions = {
  startToCloseTimeout: "30 days",
  heartbeatTimeout: "5s",
  retry: { initialInterval: "200ms", maximumInterval: "5s" },
  // A cancelled turn is closed at once. The closed rows shut out whatever is still running.
  cancellationType: ActivityCancellationType.TRY_CANCEL,
};

/** Temporal Cloud bills each heartbeat, so these send few. Their worker's lease finds a death long before this timeout. */
const LONG: (keyof Activities)[] = ["callModel", "runTool", "compact", "advanceLoop", "editHistory", "updateMemory"];
const LONG_OPTIONS: ActivityOptions = { ...OPTIONS, heartbeatTimeout: "40s" };

type Input<Name extends keyof Activities> = Parameters<Activities[Name]>[0];
type Output<Name extends keyof Activities> = Awaited<ReturnType<Activities[Name]>>;

/** The second says whose workflow this is, in case another deployment's worker polls the same task queue. */
function argsOf(input: unknown): unknown[] {
  const deployment = deploymentAmong(workflowInfo().memo);
  return deployment === undefined ? [input] : [input, deployment];
}

/** Runs an activity. `summary` is its label in Temporal's UI. */
export function run<Name extends keyof Activities>(
  name: Name,
  input: Input<Name>,
  summary: string,
): Promise<Output<Name>> {
  return scheduleActivity(name, argsOf(input), { ...(LONG.includes(name) ? LONG_OPTIONS : OPTIONS), summary });
}

/** Like `run`, but first inside the workflow task, which saves a round trip to the server. */
export async function runLocally<Name extends keyof Activities>(
  name: Name,
  input: Input<Name>,
  summary: string,
): Promise<Output<Name>> {
  const { startToCloseTimeout, cancellationType } = OPTIONS;
  try {
    const once = { maximumAttempts: 1 };
    return await scheduleLocalActivity<Output<Name>>(name, argsOf(input), {
      startToCloseTimeout,
      cancellationType,
      retry: once,
      summary,
    });
  } catch (error) {
    if (isCancellation(error) || reportedBy(error)?.nonRetryable) throw error;
    // Only an ordinary activity can wait out an outage, or move to another worker.
    return run<Name>(name, input, summary);
  }
}

/** What an activity threw. A local activity's failure comes unwrapped. */
export function reportedBy(error: unknown): ApplicationFailure | undefined {
  const failure = error instanceof ActivityFailure ? error.cause : error;
  return failure instanceof ApplicationFailure ? failure : undefined;
}
