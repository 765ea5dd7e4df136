import {
  condition,
  continueAsNew,
  defineSignal,
  scheduleActivity,
  scheduleLocalActivity,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";

const ROLLOVER_EVENTS = 1000;

/** For each signal, runs one empty activity for each entry of `isLocal`. */
export async function floor(isLocal: boolean[], waiting = 0): Promise<void> {
  setHandler(defineSignal("message"), () => void waiting++);
  while (workflowInfo().historyLength < ROLLOVER_EVENTS) {
    await condition(() => waiting > 0);
    waiting--;
    for (const local of isLocal) {
      await (local ? scheduleLocalActivity : scheduleActivity)("empty", [], { startToCloseTimeout: "1 minute" });
    }
  }
  await continueAsNew<typeof floor>(isLocal, waiting);
}
