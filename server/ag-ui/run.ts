// A turn as one AG-UI run. It ends with the turn, or with an interrupt when a call waits for approval,
// or early when a call waits for the front end.
import type { PendingApproval, PendingCall, Session, StepInfo, Turn } from "../../client/index.js";
import { EverloopError } from "../../protocol/errors.js";
import type { Caller } from "../access.js";
import { completionOf, DECISION_SCHEMA, type RunInput } from "./input.js";
import { type AgUiEvent, Thread } from "./thread.js";

function interruptOf({ id, tool, input, expiresAt }: PendingApproval, steps: StepInfo[]): object {
  const written = JSON.stringify(input);
  const call = steps.find(
    (step) => step.status === "waiting" && step.name === tool && JSON.stringify(step.input) === written,
  );
  return {
    id,
    reason: "tool_call",
    message: `Allow ${tool} to run?`,
    toolCallId: call?.callId,
    responseSchema: DECISION_SCHEMA,
    expiresAt,
    metadata: { tool, input },
  };
}

/** Only such a call is in the thread, where a front end can see it and answer it. */
export function isForFrontEnd({ completer, delegate }: PendingCall): boolean {
  return completer === "user" && delegate === undefined;
}

export async function* runEvents(
  caller: Caller,
  session: Session,
  turn: Turn,
  input: RunInput,
  signal: AbortSignal,
): AsyncGenerator<AgUiEvent> {
  const run = { threadId: input.threadId, runId: input.runId };
  const thread = new Thread(input);
  let steps: StepInfo[] = [];
  /** Events hold previews, so whole inputs and results come from the steps, which are read again only if behind. */
  async function stepsWith(has: (step: StepInfo) => boolean): Promise<StepInfo[]> {
    if (!steps.some((step) => step.finishedAt && has(step))) steps = await turn.steps();
    return steps;
  }

  yield { type: "RUN_STARTED", ...run };
  for await (const event of turn.events({ signal })) {
    const id = `${turn.id}:${"step" in event ? event.step : "reply"}`;
    if (event.type === "text.delta") {
      yield* thread.append(id, "assistant", event.text);
    } else if (event.type === "reasoning.delta") {
      yield* thread.append(`${id}:reasoning`, "reasoning", event.text);
    } else if (event.type === "text.reset") {
      yield* thread.retract(`${id}:reasoning`);
      yield* thread.retract(id);
    } else if (event.type === "model.finished") {
      yield* thread.close();
      for (const step of await stepsWith(({ step }) => step === event.step)) {
        if (step.kind === "tool" && step.step === event.step) yield* thread.call(id, step);
      }
    } else if (event.type === "tool.finished") {
      const isIt = (step: StepInfo): boolean => step.callId === event.callId;
      for (const step of (await stepsWith(isIt)).filter(isIt)) yield* thread.result(step);
    } else if (event.type === "approval.requested") {
      // The run goes on past one in the background, and stays open while an operator decides.
      const pendingApprovals = (await session.info()).pendingApprovals.filter(
        (one) => !one.background && !one.approver,
      );
      if (!pendingApprovals.some((approval) => approval.id === event.approval.id)) continue;
      steps = await turn.steps();
      const interrupts = pendingApprovals.map((approval) => interruptOf(approval, steps));
      yield* thread.close();
      yield { type: "RUN_FINISHED", ...run, outcome: { type: "interrupt", interrupts } };
      return;
    } else if (event.type === "call.requested" && isForFrontEnd(event.call)) {
      const completion = completionOf(input, event.callId);
      if (completion) await caller.completeCall(event.call.id, completion, undefined);
      if (!(await session.info()).pendingCalls.some(({ id }) => id === event.call.id)) continue;
      yield* thread.close();
      yield { type: "RUN_FINISHED", ...run };
      return;
    } else if (event.type === "turn.failed") {
      yield* thread.close();
      throw new EverloopError(event.error.code, event.error.message);
    }
  }

  const result = await turn.result({ signal });
  // A reply that a tool or a hook gave was never streamed.
  if (!thread.hasStreamed(result.response)) yield* thread.append(`${turn.id}:reply`, "assistant", result.response);
  yield* thread.close();
  yield {
    type: "RUN_FINISHED",
    ...run,
    result,
    ...(result.outcome === "cancelled" && { outcome: { type: "cancelled" } }),
  };
}
