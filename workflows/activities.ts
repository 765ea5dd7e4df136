import { ActivityCancellationType, type ActivityOptions, scheduleActivity } from "@temporalio/workflow";
import type { Activities } from "../activities/index.js";

// Temporal retries without limit, or deploys and outages would use up its count. The step's row counts real failures.
const OPTIONS: ActivityOptions = {
  startToCloseTimeout: "30 days",
  heartbeatTimeout: "5s",
  retry: { initialInterval: "200ms", maximumInterval: "5s" },
  // A cancelled turn is closed at once. The closed rows shut out whatever is still running.
  cancellationType: ActivityCancellationType.TRY_CANCEL,
};

/** Runs an activity. `summary` is its label in Temporal's UI. */
export function run<Name extends keyof Activities>(
  name: Name,
  input: Parameters<Activities[Name]>[0],
  summary: string,
): Promise<Awaited<ReturnType<Activities[Name]>>> {
  return scheduleActivity(name, [input], { ...OPTIONS, summary });
}
