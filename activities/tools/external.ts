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
import type { CallInput } from "./call-input.js";
import { OpenCall } from "./open-call.js";
import { park, readWait, waitFor } from "./parking.js";
import { ToolAttempt } from "./tool-attempt.js";
import { toCallResult } from "./tool-result.js";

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

async function resultOf({ scope }: OpenCall, tool: Tool, { answer }: WaitRecord): Promise<CallResult> {
  if (!answer) return errorResult(`No result came within ${tool.timeout} ms. The work may still have had some effect.`);
  const redact = redactorFor({ secrets: scope.secrets });
  if ("error" in answer) return errorResult(redact(answer.error));
  try {
    const { output, name } = tool;
    const parsed = output
      ? await runUserCode(scope, { kind: "tool", name }, () => parseValue(output, answer.value))
      : answer;
    if ("fault" in parsed) return errorResult(`The work was done, but its result is not valid. ${parsed.fault}.`);
    const { content, isError } = toCallResult(parsed.value, redact);
    return { content: typeof content === "string" ? redact(content) : content, isError };
  } catch (error) {
    if (!(error instanceof UserCodeError)) throw error;
    return errorResult(`The work was done, but its result could not be checked: ${error.message}`);
  }
}

export async function runExternal(call: OpenCall, tool: Tool, input: CallInput): Promise<Wait | undefined> {
  let wait = await ensureParked(call, tool, input.json);
  const isStarted = call.step.status === "waiting" && call.step.attempts > 0;
  if (wait?.status === "pending" && !isStarted) {
    const starting = { ...tool, timeout: Math.min(tool.timeout, START_TIMEOUT_MS) };
    await new ToolAttempt(new StartingCall(call.scope, call.step), starting, input).run();
    wait = await call.write((tx) => readWait(tx, call, "result"));
  }
  if (!wait) return undefined;
  if (wait.status === "pending") return waitFor(call, wait);

  const { id } = wait;
  const result = await call.screened(input.json, await resultOf(call, tool, wait));
  await call.write(async (tx, step) => {
    await call.store(tx, step, result);
    // The transcript has it now.
    await waitTable.update(tx, { id }, { answer: null });
  });
  return undefined;
}
