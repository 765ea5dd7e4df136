import { condition } from "@temporalio/workflow";
import type { Decision, Dispatch, PlannedCall, StepKey, ToolCalls, TurnEnd, TurnKey } from "../protocol/decisions.js";
import { run, runLocally } from "./activities.js";
import { signalSession, startDelegate } from "./delegates.js";
import type { LiveSession } from "./live-session.js";
import { runLoop } from "./loop/run-loop.js";
import { runTurnLoop } from "./turn-loop.js";

// A delegate reports by signal. These looks only catch one whose workflow was terminated.
const FIRST_LOOK_MS = 10_000;
const LONGEST_LOOK_MS = 24 * 3600_000;
// If Temporal's clock is ahead of the database's, an approval is still pending when its timer fires.
const FIRST_PAUSE_MS = 100;

/** Answers a turn with an activity for each move. It has every move, so it resolves only at the turn's end. */
export function runTurn(session: LiveSession, turn: TurnKey): Promise<TurnEnd> {
  return runTurnLoop({
    callModel: () => callModel(session, turn),
    runTools: (calls) => runTools(session, turn, calls),
    compact: () => session.perform(() => run("compact", turn, "summarise older messages")),
    runLoop: (from) => runLoop(session, turn, from),
  }) as Promise<TurnEnd>;
}

function callModel(session: LiveSession, turn: TurnKey): Promise<Decision> {
  return session.perform(async () => {
    const { step, inbox } = session;
    const steering = inbox.steering();
    const input = { ...turn, step, ...(steering.length > 0 && { steering }) };
    const { joined = [], ...decision } = await run("callModel", input, `model, step ${step}`);
    inbox.remove(joined);
    return decision;
  });
}

async function runTools(session: LiveSession, turn: TurnKey, { step, calls, usage }: ToolCalls): Promise<undefined> {
  session.step = step;
  session.betweenTurns.usage = usage;
  await Promise.all(calls.map((call) => runTool(session, { ...turn, step }, call)));
  session.waits.clear();
  session.step = step + 1;
}

async function dispatch({ start, stop = [] }: Dispatch): Promise<void> {
  if (start) await startDelegate(start.id, start.assistant);
  await Promise.all(stop.map((id) => signalSession(id, "cancel", {})));
}

/** Runs one call to its result. While it waits for an approval or a delegate, it holds no worker. */
async function runTool(session: LiveSession, step: StepKey, { position, tool, local }: PlannedCall): Promise<void> {
  for (let looks = 0; ; looks++) {
    const doubled = (ms: number): number => Math.min(ms * 2 ** looks, LONGEST_LOOK_MS);
    const wait = await session.perform(() => (local ? runLocally : run)("runTool", { ...step, position }, tool));
    if (!wait || !("id" in wait)) {
      if (wait) await dispatch(wait);
      break;
    }

    session.waits.set(position, wait);
    if (wait.assistant) await startDelegate(wait.id, wait.assistant);
    const isNudged = (): boolean => session.nudged.has(wait.id);
    const patienceMs = wait.assistant
      ? doubled(FIRST_LOOK_MS)
      : wait.until && Math.max(doubled(FIRST_PAUSE_MS), wait.until - Date.now());
    await (patienceMs ? condition(isNudged, patienceMs) : condition(isNudged));
    session.nudged.delete(wait.id);
  }
  session.waits.delete(position);
}
