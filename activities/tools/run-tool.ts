import { Context } from "@temporalio/activity";
import { delegateOf } from "../../assistant/as-tool.js";
import type { Tool } from "../../assistant/define-tool.js";
import { readSession } from "../../prisma/store/scope.js";
import { findStep, isSettled } from "../../prisma/store/steps.js";
import type { CallKey, Wait } from "../../protocol/decisions.js";
import { windowOf } from "../context/build-prompt.js";
import { READ_RESULT } from "../context/clip.js";
import { readResultTool } from "../context/read-result.js";
import type { Runtime } from "../step/runtime.js";
import { passOnIf, readTurn, TurnScope } from "../step/turn-scope.js";
import { runUserCode, UserCodeError } from "../step/user-code.js";
import { askApproval, denialOf, readApproval, waitFor } from "./approval.js";
import { approvedInput, type CallInput, readInput } from "./call-input.js";
import { runDelegate } from "./delegate.js";
import { fitWait } from "./fit-wait.js";
import { OpenCall } from "./open-call.js";
import { ToolAttempt } from "./tool-attempt.js";

/** Tools that a function chooses are on no worker's list, so other workers are simply given this many chances. */
const BLIND_PASSES = 10;

/** Gives a tool call its result, or says what it waits for. A call that has a result is never run again. */
export async function runTool(runtime: Runtime, key: CallKey, signal: AbortSignal): Promise<Wait | undefined> {
  const { session, turn, step } = await readSession(runtime.db, key.sessionId, async (reader) => ({
    ...(await readTurn(reader, key)),
    step: await findStep(reader, { ...key, callIndex: key.position }),
  }));
  if (!turn || !step || isSettled(step)) return undefined;
  const call = new OpenCall(await TurnScope.load(runtime, signal, session, turn), step);
  const wait = await advance(call);
  return wait && fitWait(call, wait);
}

async function advance(call: OpenCall): Promise<Wait | undefined> {
  const { step } = call;
  const approval = await readApproval(call);
  if (approval?.status === "pending") return waitFor(approval);
  if (approval && approval.status !== "approved") return call.refuse(denialOf(approval));

  const tool = await findTool(call);
  if (!tool) return call.refuse(`The tool "${step.name}" is no longer available. Go on without it.`);
  const current = await readInput(call, tool);
  const input = approval ? await approvedInput(call, tool, current, approval.input) : current;
  if ("refusal" in input) return call.refuse(input.refusal);

  const needed = approval || step.attempts > 0 ? false : await needsApproval(call, tool, input);
  if (typeof needed === "string") return call.refuse(needed);
  if (needed) return askApproval(call, tool, input.json);

  const delegate = delegateOf(tool);
  if (delegate) return runDelegate(call, delegate, input);
  await new ToolAttempt(call, tool, input).run();
  return undefined;
}

async function findTool({ scope, step: { name } }: OpenCall): Promise<Tool | undefined> {
  const tool = (await scope.tools()).find((candidate) => candidate.name === name);
  if (tool) return tool;
  if (name === READ_RESULT) return readResultTool(scope, windowOf(scope));
  const isEarly = Context.current().info.attempt <= BLIND_PASSES;
  const listed = (tools: unknown): boolean => Array.isArray(tools) && tools.includes(name);
  await passOnIf(
    scope.runtime,
    `the tool "${name}"`,
    ({ assistants }) => isEarly || listed(assistants[scope.assistant.name]),
  );
  return undefined;
}

/** A string says why that cannot be known, in which case the call must not run. */
async function needsApproval(
  { scope }: OpenCall,
  { name, needsApproval: rule }: Tool,
  { value }: CallInput,
): Promise<boolean | string> {
  if (typeof rule !== "function") return Boolean(rule);
  try {
    return Boolean(await runUserCode(scope, { kind: "tool", name }, () => rule(value)));
  } catch (error) {
    if (!(error instanceof UserCodeError)) throw error;
    return `It could not be decided whether this call needs approval, so it did not run: ${error.message}`;
  }
}
