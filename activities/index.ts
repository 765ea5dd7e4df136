import { compact } from "./context/compact.js";
import { type ActivityKind, durable } from "./durable.js";
import { advanceLoop } from "./loop/advance-loop.js";
import type { Runtime } from "./runtime.js";
import { admit, admitDue } from "./session/admit.js";
import { closeTurn, editHistory, recordDecision } from "./session/control.js";
import { openSession } from "./session/open-session.js";
import { updateMemory } from "./session/settle-memory.js";
import { runTool } from "./tools/run-tool.js";
import { callModel } from "./turn/call-model.js";

type Activity<Work> = Work extends (runtime: Runtime, input: infer Input, signal: AbortSignal) => infer Output
  ? (input: Input) => Output
  : never;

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
}

export function createActivities(runtime: Runtime): Activities {
  const as = <Input, Output>(
    kind: ActivityKind,
    work: (runtime: Runtime, input: Input, signal: AbortSignal) => Promise<Output>,
  ): ((input: Input) => Promise<Output>) => durable(kind, (input: Input, signal) => work(runtime, input, signal));
  return {
    callModel: as("step", callModel),
    runTool: as("step", runTool),
    compact: as("step", compact),
    advanceLoop: as("step", advanceLoop),
    editHistory: as("step", editHistory),
    updateMemory: as("bookkeeping", updateMemory),
    openSession: as("bookkeeping", openSession),
    admit: as("bookkeeping", admit),
    admitDue: as("bookkeeping", admitDue),
    closeTurn: as("bookkeeping", closeTurn),
    recordDecision: as("bookkeeping", recordDecision),
  };
}
