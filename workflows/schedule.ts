import { defineSearchAttributeKey } from "@temporalio/common";
import { workflowInfo } from "@temporalio/workflow";
import { temporalScheduleIdOf } from "../protocol/signals.js";
import { run } from "./activities.js";

const STARTED_BY = defineSearchAttributeKey("TemporalScheduledById", "KEYWORD");

/** What a Temporal Schedule starts. It takes no input, which a worker's own codecs could not be trusted to read. */
export async function everloopSchedule(): Promise<void> {
  const { taskQueue, typedSearchAttributes } = workflowInfo();
  const scheduleId = typedSearchAttributes.get(STARTED_BY)?.slice(temporalScheduleIdOf(taskQueue, "").length);
  if (scheduleId) await run("runEverloopSchedule", { scheduleId }, "start what is due");
}
