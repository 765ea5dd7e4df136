import type { Tool } from "../../assistant/define-tool.js";
import { updateStep } from "../../prisma/store/steps.js";
import type { WaitRecord } from "../../prisma/store/waits.js";
import type { Wait } from "../../protocol/decisions.js";
import type { Json } from "../../protocol/json.js";
import { runUserCode, UserCodeError } from "../step/user-code.js";
import type { CallInput } from "./call-input.js";
import type { OpenCall } from "./open-call.js";
import { park, readWait, waitFor } from "./parking.js";

export function refusalOf({ status, settler, reason }: WaitRecord): string {
  if (status === "expired") return "Nobody decided in time, so this call did not run. Nobody refused it either.";
  const who = settler === "operator" ? "An operator" : "The user";
  return `${who} denied this call, so it did not run.${reason ? ` Reason: ${reason}` : ""}`;
}

/** The call's approval as it now stands, if it ever asked for one. */
export async function readApproval(call: OpenCall): Promise<WaitRecord | undefined> {
  const { status, attempts } = call.step;
  if (status === "open" && attempts === 0) return undefined;
  return call.write((tx) => readWait(tx, call, "approval"));
}

/** A string says why that cannot be known, in which case the call must not run. */
export async function needsApproval(
  { scope, key }: OpenCall,
  tool: Tool,
  { value }: CallInput,
): Promise<boolean | string> {
  // An approver is named only for a tool that someone must approve.
  const { name, needsApproval: rule = tool.approver !== undefined } = tool;
  if (typeof rule !== "function") return rule;
  try {
    const ask = (signal: AbortSignal): unknown => rule(value, { ...scope.context, callId: key, signal });
    return Boolean(await runUserCode(scope, { kind: "tool", name }, ask));
  } catch (error) {
    if (!(error instanceof UserCodeError)) throw error;
    return `It could not be decided whether this call needs approval, so it did not run: ${error.message}`;
  }
}

export function askApproval(call: OpenCall, tool: Tool, input: Json): Promise<Wait | undefined> {
  const { approver: settler = "user", jsonSchema: answerSchema, approvalTimeout: timeoutMs } = tool;
  return call.write(async (tx, step) => {
    const existing = await readWait(tx, call, "approval");
    if (existing) return waitFor(call, existing);
    await updateStep(tx, step, { status: "waiting" });
    return waitFor(call, await park(tx, call, { kind: "approval", settler, input, answerSchema, timeoutMs }));
  });
}
