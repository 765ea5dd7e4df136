import { Context } from "@temporalio/activity";
import { delegateOf } from "../../assistant/as-tool.js";
import type { Tool } from "../../assistant/define-tool.js";
import { readSession } from "../../prisma/store/scope.js";
import { findStep, isSettled, readArguments } from "../../prisma/store/steps.js";
import type { CallKey, Dispatch, Wait } from "../../protocol/decisions.js";
import { cancelsBackgroundCall } from "../context/background-tools.js";
import { windowOf } from "../context/build-prompt.js";
import { findOfferedTool } from "../context/offered-tools.js";
import type { Runtime } from "../step/runtime.js";
import { passOnIf, readTurn, TurnScope } from "../step/turn-scope.js";
import { askApproval, needsApproval, readApproval, refusalOf } from "./approval.js";
import { cancelBackgroundCall, dispatchOf, runsInBackground, startInBackground } from "./background.js";
import { approvedInput, type CallInput, readInput } from "./call-input.js";
import { awaitDelegate, runDelegate } from "./delegate.js";
import { awaitResult, readStartedWait, refuseUnlessCompleted, runExternal } from "./external.js";
import { fitWait } from "./fit-wait.js";
import { OpenCall } from "./open-call.js";
import { waitFor } from "./parking.js";
import { ToolAttempt } from "./tool-attempt.js";

/** Tools that a function chooses are on no worker's list, so other workers are simply given this many chances. */
const BLIND_PASSES = 10;

/** Gives a tool call its result, or says what it waits for. A call that has a result is never run again. */
export async function runTool(
  runtime: Runtime,
  key: CallKey,
  signal: AbortSignal,
): Promise<Wait | Dispatch | undefined> {
  const place = { ...key, callIndex: key.position };
  const [{ session, turn, env }, step, written] = await readSession(runtime.db, key.sessionId, (reader) =>
    Promise.all([readTurn(reader, key), findStep(reader, place), readArguments(reader, place)]),
  );
  if (!turn || !step) return undefined;
  if (isSettled(step))
    return readSession(runtime.db, key.sessionId, (reader) => dispatchOf(reader, step, session.assistant));
  const call = new OpenCall(await TurnScope.load(runtime, signal, { session, turn, env }), step);
  const wait = await advance(call, written);
  return wait && "id" in wait ? fitWait(call, wait) : wait;
}

/** Takes the call through its approval, if it needs one. */
async function advance(call: OpenCall, written: string): Promise<Wait | Dispatch | undefined> {
  const { scope, step } = call;
  const approval = await readApproval(call);
  if (approval?.status === "pending") return waitFor(call, approval);
  if (approval && approval.status !== "approved") return call.refuse(refusalOf(approval));

  const edited = approval?.answer && "value" in approval.answer ? approval.answer.value : undefined;
  const noted = edited
    ? new OpenCall(scope, step, `[Its approver changed this call's arguments to ${JSON.stringify(edited)}.]`)
    : call;
  // Work that is under way elsewhere is past refusing, whatever a hook or a new version of the tool would now say.
  if (step.delegateId) return awaitDelegate(noted, step.delegateId);
  const started = await readStartedWait(call);
  if (started) return awaitResult(noted, await findTool(call), started);

  const tool = await findTool(call);
  if (!tool)
    return refuseUnlessCompleted(call, tool, `The tool "${step.name}" is no longer available. Go on without it.`);
  const current = await readInput(call, tool, written, edited);
  const input = approval && !edited ? await approvedInput(call, tool, current, approval.input) : current;
  if ("refusal" in input) return refuseUnlessCompleted(noted, tool, input.refusal);

  const isNew = !approval && step.attempts === 0;
  if (isNew && runsInBackground(scope, tool)) return startInBackground(call, input.json);
  const needed = isNew && (await needsApproval(call, tool, input));
  if (typeof needed === "string") return call.refuse(needed);
  return needed ? askApproval(call, tool, input.json) : carryOut(noted, tool, input);
}

async function carryOut(call: OpenCall, tool: Tool, input: CallInput): Promise<Wait | Dispatch | undefined> {
  const delegate = delegateOf(tool);
  if (delegate) return runDelegate(call, delegate, input);
  if (tool.external) return runExternal(call, tool, input);
  if (tool.run === cancelsBackgroundCall) return cancelBackgroundCall(call, input.value);
  await new ToolAttempt(call, tool, input).run();
  return undefined;
}

async function findTool({ scope, step: { name } }: OpenCall): Promise<Tool | undefined> {
  const tool = await findOfferedTool(scope, windowOf(scope), name);
  if (tool) return tool;
  const isEarly = Context.current().info.attempt <= BLIND_PASSES;
  const listed = (tools: unknown): boolean => Array.isArray(tools) && tools.includes(name);
  await passOnIf(
    scope.runtime,
    `the tool "${name}"`,
    ({ assistants }) => isEarly || listed(assistants[scope.assistant.name]),
  );
  return undefined;
}
