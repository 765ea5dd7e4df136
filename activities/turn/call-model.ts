import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import { readSession } from "../../prisma/store/scope.js";
import { hasQueuedSteer, listTurnRefs } from "../../prisma/store/turns.js";
import type { Decision, ToolCalls, TurnKey } from "../../protocol/decisions.js";
import { EverloopError } from "../../protocol/errors.js";
import { runTurnLoop } from "../../workflows/turn-loop.js";
import type { Runtime } from "../step/runtime.js";
import type { TurnScope } from "../step/turn-scope.js";
import { runTool } from "../tools/run-tool.js";
import { type ModelCallInput, takeModelStep } from "./model-step.js";

/** Takes a turn's next step, or with `stepsPerActivity` several, and tells the workflow what is left to do. */
export async function callModel(
  runtime: Runtime,
  { steering, step, ...turn }: ModelCallInput,
  signal: AbortSignal,
): Promise<Decision & { joined?: string[] }> {
  let next: ModelCallInput = { ...turn, step, steering };
  let scope: TurnScope | undefined;
  let taken = 0;
  const decision = await runTurnLoop({
    async callModel() {
      const answered = await takeModelStep(runtime, next, signal);
      scope = answered.scope;
      return answered.decision;
    },
    async runTools(calls) {
      if (!scope || ++taken >= scope.assistant.stepsPerActivity || !(await runCalls(scope, turn, calls))) return calls;
      next = { ...turn, step: calls.step + 1 };
      // Only the workflow knows which steers are meant for this turn.
      return (await scope.read(hasQueuedSteer)) ? { ...calls, calls: [] } : undefined;
    },
  });
  if (scope && decision.type === "tools") await markLocal(scope, decision);
  if (!steering) return decision;
  const queued = await readSession(runtime.db, turn.sessionId, (reader) => listTurnRefs(reader, "queued"));
  const waiting = new Set(queued.map(({ id }) => id));
  return { ...decision, joined: steering.filter((id) => !waiting.has(id)) };
}

/** Resolves to whether every call got its result. One that must wait or run again is left to the workflow. */
async function runCalls({ runtime, signal }: TurnScope, turn: TurnKey, { step, calls }: ToolCalls): Promise<boolean> {
  const ran = await Promise.allSettled(
    calls.map(({ position }) => runTool(runtime, { ...turn, step, position }, signal)),
  );
  signal.throwIfAborted();
  for (const call of ran) {
    if (call.status === "rejected" && call.reason instanceof EverloopError && !isDatabaseOutage(call.reason))
      throw call.reason;
  }
  return ran.every((call) => call.status === "fulfilled" && call.value === undefined);
}

async function markLocal(scope: TurnScope, { calls }: ToolCalls): Promise<void> {
  const tools = await scope.tools();
  for (const call of calls) if (tools.some(({ name, local }) => local && name === call.tool)) call.local = true;
}
