// A call whose result comes from outside, through `completeCall`.

import { NO_DEADLINE_MS, type Tool } from "../../assistant/define-tool.js";
import { toJsonSchema } from "../../conversation/schema/json-schema.js";
import { parseValue } from "../../conversation/schema/parse-value.js";
import { redactorFor } from "../../conversation/secrets.js";
import { readAbridged } from "../../prisma/store/packed-content.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import {
  type CallResult,
  errorResult,
  type PackedResult,
  type StepRecord,
  updateStep,
} from "../../prisma/store/steps.js";
import { settleWait, type WaitRecord, waitTable } from "../../prisma/store/waits.js";
import type { Wait } from "../../protocol/decisions.js";
import type { Json } from "../../protocol/json.js";
import { runUserCode, UserCodeError } from "../step/user-code.js";
import { effectOf, effectOfResult, NO_EFFECT } from "./call-effect.js";
import type { CallInput } from "./call-input.js";
import { OpenCall } from "./open-call.js";
import { park, readWait, waitFor } from "./parking.js";
import { ToolAttempt } from "./tool-attempt.js";
import { redacted, toCallResult } from "./tool-result.js";

const START_TIMEOUT_MS = 5 * 60_000;
const FAILURE_LENGTH = 20_000;

/** The call as its `run` sees it. What `run` returns is no result: it only shows that the work has been started. */
class StartingCall extends OpenCall {
  override async screened(_input: Json, result: PackedResult): Promise<PackedResult> {
    return result;
  }

  override async store(tx: SessionTransaction, step: StepRecord, { content, isError }: PackedResult): Promise<void> {
    await updateStep(tx, step, { status: "waiting", holder: null, unscreened: null });
    // The sweep looks only at sessions that have changed.
    tx.advance();
    const wait = isError && (await readWait(tx, this, "result"));
    if (!wait) return;
    const error = (await readAbridged(tx, content, FAILURE_LENGTH)).replace(/^Error: /, "");
    await settleWait(tx, wait, { status: "withdrawn", answer: { error } });
  }
}

/** The row comes before `run`, so that a completion which overtakes `run` finds it. */
function ensureParked(call: OpenCall, tool: Tool, input: Json): Promise<WaitRecord | undefined> {
  return call.write(async (tx) => {
    const existing = await readWait(tx, call, "result");
    if (existing) return existing;
    return park(tx, call, {
      kind: "result",
      settler: tool.completer ?? "operator",
      input,
      answerSchema: tool.output ? toJsonSchema(tool.output) : null,
      timeoutMs: tool.timeout < NO_DEADLINE_MS ? tool.timeout : undefined,
    });
  });
}

/** A tool that has been removed meanwhile has no `output` to check. */
async function resultOf(
  { scope, step: { name } }: OpenCall,
  tool: Tool | undefined,
  wait: WaitRecord,
): Promise<CallResult> {
  const { answer, createdAt, expiresAt } = wait;
  if (!answer)
    return errorResult(
      `No result came within ${Number(expiresAt) - Number(createdAt)} ms. The work may still have had some effect.`,
    );
  const redact = redactorFor({ secrets: scope.secrets });
  if ("error" in answer) return errorResult(redact(answer.error));
  try {
    const output = tool?.output;
    const parsed = output
      ? await runUserCode(scope, { kind: "tool", name }, () => parseValue(output, answer.value))
      : answer;
    if ("fault" in parsed) return errorResult(`The work was done, but its result is not valid. ${parsed.fault}.`);
    return redacted(toCallResult(parsed.value, redact), redact);
  } catch (error) {
    if (!(error instanceof UserCodeError)) throw error;
    return errorResult(`The work was done, but its result could not be checked: ${error.message}`);
  }
}

/** Gives the call its result if the wait has ended. */
export async function awaitResult(call: OpenCall, tool: Tool | undefined, wait: WaitRecord): Promise<Wait | undefined> {
  if (wait.status === "pending") return waitFor(call, wait);
  const result = await call.screened(wait.input, await resultOf(call, tool, wait));
  const { answer, input } = wait;
  // Without an answer it timed out, and may have taken effect.
  const learned = answer && ("error" in answer ? NO_EFFECT : tool && effectOfResult(tool, answer.value));
  await call.write(async (tx, step) => {
    step.effect = { ...(tool && effectOf(call, tool, { json: input, isChanged: true })), ...learned };
    await call.store(tx, step, result);
    // The transcript has it now.
    await waitTable.update(tx, { id: wait.id }, { answer: null });
  });
  return undefined;
}

/** The wait of a call whose `run` has returned. */
export async function readStartedWait(call: OpenCall): Promise<WaitRecord | undefined> {
  const { status, attempts } = call.step;
  return status === "waiting" && attempts > 0 ? call.write((tx) => readWait(tx, call, "result")) : undefined;
}

/** Refuses a call. If an earlier attempt has opened its wait, that ends too, and a completion that it has got stands. */
export async function refuseUnlessCompleted(
  call: OpenCall,
  tool: Tool | undefined,
  reason: string,
): Promise<Wait | undefined> {
  const wait = await call.write(async (tx) => {
    const opened = await readWait(tx, call, "result");
    if (opened) await settleWait(tx, opened, { status: "withdrawn", answer: { error: reason } });
    return opened;
  });
  return wait ? awaitResult(call, tool, wait) : call.refuse(reason);
}

export async function runExternal(call: OpenCall, tool: Tool, input: CallInput): Promise<Wait | undefined> {
  let wait = await ensureParked(call, tool, input.json);
  // A `run` that was cut off has started the work, so what it wrote through `ctx` is still owed after the completion.
  if (wait?.status === "pending" || (wait?.status === "completed" && call.step.attempts > 0)) {
    const starting = { ...tool, timeout: Math.min(tool.timeout, START_TIMEOUT_MS) };
    await new ToolAttempt(new StartingCall(call.scope, call.step), starting, input).run();
    wait = await call.write((tx) => readWait(tx, call, "result"));
  }
  return wait && awaitResult(call, tool, wait);
}
