import {
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  isCancellation,
  workflowInfo,
} from "@temporalio/workflow";
import { type SessionInput, WORKFLOW_ID_PREFIX } from "../protocol/signals.js";
import { run } from "./activities.js";
import { answerTurns, failureOf } from "./answer.js";
import { OutOfStep } from "./catch-up.js";
import { nudgeParent, reportApprovals } from "./delegates.js";
import { takeArrivals } from "./intake.js";
import { type Carried, LiveSession, NOTHING_CARRIED } from "./live-session.js";
import { handleSignals } from "./signals.js";

/** One assistant session. `carried` is set only by the session's own previous run. */
export async function session(input: SessionInput, carried: Carried = NOTHING_CARRIED): Promise<void> {
  const live = new LiveSession(sessionIdOf(workflowInfo().workflowId), carried);
  handleSignals(live);
  try {
    if (!carried.incarnation && !(await open(live, input))) return;
    await Promise.race([
      takeArrivals(live),
      answerTurns(live),
      wakeForReminders(live),
      updateMemory(live),
      reportApprovals(live),
      untilRollover(live, input),
      untilEnd(live),
    ]);
  } catch (error) {
    if (isCancellation(error)) await CancellationScope.nonCancellable(() => cancelRunningTurn(live));
    // The rows are gone, or are not those that this run knows. The next run takes up whatever is there now.
    if (!(error instanceof OutOfStep) && failureOf(error)?.code !== "SESSION_ERASED") throw error;
    await continueAsNew<typeof session>(input, { ...NOTHING_CARRIED, arrivals: live.arrivals });
  }
}

function sessionIdOf(workflowId: string): string {
  if (workflowId.startsWith(WORKFLOW_ID_PREFIX)) return workflowId.slice(WORKFLOW_ID_PREFIX.length);
  const message = `The workflow id must be "${WORKFLOW_ID_PREFIX}" followed by the session's id.`;
  throw ApplicationFailure.nonRetryable(message, "INVALID_SESSION_ID");
}

/** Takes up the open turn and the queue from the database. Resolves to false if the session is not there. */
async function open(live: LiveSession, input: SessionInput): Promise<boolean> {
  const opened = await run("openSession", { sessionId: live.key.sessionId, input }, "open the session");
  if (!opened) return false;
  live.key.incarnation = opened.incarnation;
  live.parentId = opened.parentId;
  live.learn(opened);
  if (opened.running) live.inbox.accept(opened.running);
  live.takeUp(opened.queued);
  return true;
}

async function untilRollover(live: LiveSession, input: SessionInput): Promise<void> {
  await condition(() => live.shouldRollOver() && !live.shouldEnd());
  await continueAsNew<typeof session>(input, live.carry());
}

async function untilEnd(live: LiveSession): Promise<void> {
  do {
    await condition(() => live.shouldEnd());
    await nudgeParent(live);
  } while (!live.shouldEnd());
}

async function wakeForReminders(live: LiveSession): Promise<never> {
  const { betweenTurns } = live;
  for (;;) {
    await condition(() => betweenTurns.wakeAt !== undefined);
    const at = betweenTurns.wakeAt as number;
    if (await condition(() => betweenTurns.wakeAt !== at, Math.max(1, at - Date.now()))) continue;
    betweenTurns.wakeAt = undefined;
    live.arrivals.push({ type: "due", at });
  }
}

/** Runs beside the turns, so that it never delays one. */
async function updateMemory(live: LiveSession): Promise<never> {
  for (;;) {
    await condition(() => live.betweenTurns.memoryOwed === true && !live.shouldRollOver());
    live.betweenTurns.memoryOwed = undefined;
    live.updatingMemory = true;
    await run("updateMemory", live.key, "update the user's memory");
    live.updatingMemory = false;
  }
}

async function cancelRunningTurn({ inbox, key }: LiveSession): Promise<void> {
  if (!inbox.current) return;
  await run("closeTurn", { ...key, turnId: inbox.current.id, closing: { outcome: "cancelled" } }, "cancel the turn");
}
