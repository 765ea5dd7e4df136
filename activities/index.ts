import type { SessionKey, TurnKey } from "../protocol/decisions.js";
import { compact } from "./context/compact.js";
import { advanceLoop } from "./loop/advance-loop.js";
import { updateMemory } from "./memory/settle-memory.js";
import { admit, admitDue } from "./session/admit.js";
import { closeTurn, editHistory, recordDecision } from "./session/control.js";
import { openSession } from "./session/open-session.js";
import { passOnIfForeign } from "./session/own-deployment.js";
import { durable } from "./step/durable.js";
import { FairSlots } from "./step/fair-share.js";
import { RunningSteps } from "./step/running-steps.js";
import type { Runtime } from "./step/runtime.js";
import { TurnWatch } from "./step/turn-watch.js";
import { runTool } from "./tools/run-tool.js";
import { callModel } from "./turn/call-model.js";

type Work<Input, Output> = (runtime: Runtime, input: Input, signal: AbortSignal) => Promise<Output>;
type Activity<W> = W extends Work<infer Input, infer Output> ? (input: Input) => Promise<Output> : never;

export interface Activities {
  callModel: Activity<typeof callModel>;
  runTool: Activity<typeof runTool>;
  compact: Activity<typeof compact>;
  advanceLoop: Activity<typeof advanceLoop>;
  editHistory: Activity<typeof editHistory>;
  updateMemory: Activity<typeof updateMemory>;
  openSession: Activity<typeof openSession>;
  admit: Activity<typeof admit>;
  admitDue: Activity<typeof admitDue>;
  closeTurn: Activity<typeof closeTurn>;
  recordDecision: Activity<typeof recordDecision>;
  /** A name that no worker of an application has yet, since a clash would keep that worker from starting. */
  runEverloopSchedule(input: { scheduleId: string }): Promise<void>;
}

export function createActivities(runtime: Runtime): Activities {
  const watch = new TurnWatch(runtime.db);
  const running = new RunningSteps(runtime.stopped);
  const slots = new FairSlots(runtime.db, runtime.slots);
  const own =
    <Input, Output>(activity: (input: Input) => Promise<Output>) =>
    async (input: Input, deployment?: string): Promise<Output> => {
      passOnIfForeign(runtime, deployment);
      return activity(input);
    };
  const step = <Input extends TurnKey, Output>(work: Work<Input, Output>): ((input: Input) => Promise<Output>) =>
    own(
      durable(runtime.activities, "step", (input: Input) =>
        running.run(input, (outer) =>
          slots.run(input, () => watch.run(input, outer, (signal) => work(runtime, input, signal))),
        ),
      ),
    );
  const inShare =
    <Input extends SessionKey, Output>(work: Work<Input, Output>): Work<Input, Output> =>
    (runtime, input, signal) =>
      slots.run(input, () => work(runtime, input, signal));
  const bookkeeping = <Input, Output>(work: Work<Input, Output>): ((input: Input) => Promise<Output>) =>
    own(durable(runtime.activities, "bookkeeping", (input: Input, signal) => work(runtime, input, signal)));
  return {
    callModel: step(callModel),
    runTool: step(runTool),
    compact: step(compact),
    advanceLoop: step(advanceLoop),
    editHistory: step(editHistory),
    updateMemory: bookkeeping(inShare(updateMemory)),
    openSession: bookkeeping(openSession),
    admit: bookkeeping(admit),
    admitDue: bookkeeping(admitDue),
    closeTurn: bookkeeping(closeTurn),
    recordDecision: bookkeeping(recordDecision),
    runEverloopSchedule: bookkeeping(({ runSchedule }, { scheduleId }) => runSchedule(scheduleId)),
  };
}
