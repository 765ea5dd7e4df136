// Undoes one call of a turn that was taken back, or notes that it stands.

import { Context } from "@temporalio/activity";
import { delegateOf } from "../../assistant/as-tool.js";
import type { Tool } from "../../assistant/define-tool.js";
import type { CompensationContext } from "../../assistant/tool-context.js";
import { parseExact } from "../../conversation/exact-json.js";
import { randomId } from "../../conversation/ids.js";
import { preview } from "../../conversation/text.js";
import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import { PREVIEW_LENGTH, previewJson } from "../../prisma/store/events.js";
import { findMessageFor } from "../../prisma/store/former-messages.js";
import { unpackContent } from "../../prisma/store/packed-content.js";
import { readSession } from "../../prisma/store/scope.js";
import { type SessionTransaction, writeSession } from "../../prisma/store/session-transaction.js";
import { deleteStep, type Effect, findStep, isSettled, type StepRecord, updateStep } from "../../prisma/store/steps.js";
import { findTurn, type TurnRecord } from "../../prisma/store/turns.js";
import type { TurnKey } from "../../protocol/decisions.js";
import { hasCode, messageOf } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import { crashesOf, releaseStep, superseded, takeStep } from "../step/attempts.js";
import { tryAgain } from "../step/durable.js";
import type { Runtime } from "../step/runtime.js";
import { passOnIf, readTurn, TurnScope } from "../step/turn-scope.js";
import { isToolError, runUserCode, TimedOut, UserCodeError } from "../step/user-code.js";
import { parseInput } from "./call-input.js";
import { compensationKeyOf } from "./open-call.js";
import { retryDelayOf, SPARE_CRASHES } from "./tool-attempt.js";
import { CarriedError, UserWrites, userQuery } from "./user-sql.js";

/** During a rolling deploy, other workers get this many chances to have the tool. */
const BLIND_PASSES = 10;

type Planned = Effect & Required<Pick<Effect, "of" | "input" | "assistant">>;

/** The call's assistant may have handed the session over since, or be a delegate that only another's tools name. */
async function findTool(scope: TurnScope, assistantName: string, name: string): Promise<Tool | undefined> {
  const known = new Set([
    scope.runtime.assistants.get(assistantName) ?? scope.assistant,
    ...scope.runtime.assistants.values(),
  ]);
  const { sessionId, userId, env } = scope.context;
  for (const assistant of known) {
    const choose = (): Promise<Tool[]> => assistant.toolsFor({ sessionId, userId, env });
    const tools = await runUserCode(scope, { kind: "hook", name: "tools" }, choose);
    if (assistant.names.includes(assistantName)) return tools.find((tool) => tool.name === name);
    for (const delegate of tools.flatMap((tool) => delegateOf(tool) ?? [])) known.add(delegate);
  }
  return undefined;
}

async function readResult(scope: TurnScope, { of, isNoted, isText }: Planned): Promise<Json> {
  const takenBack = of.sessionId === scope.session.id ? (scope.turn.input?.undo?.cursor ?? null) : null;
  const content = await scope.read(async (own) => {
    const reader = { ...own, sessionId: of.sessionId };
    const stored = (await findMessageFor(reader, { takenBack }, of.resultPosition as number))?.message.content;
    return unpackContent(reader, stored ?? "");
  });
  if (typeof content !== "string") return content.slice(Number(isNoted ?? false)) as unknown as Json;
  const text = isNoted ? content.slice(content.indexOf("\n") + 1) : content;
  try {
    return isText ? text : (parseExact(text) as Json);
  } catch {
    // A hook has rewritten it, or the call is older than this mark.
    return text;
  }
}

/** What was stored is the schema's output as JSON. Parsing it again brings back dates, unless a transform would act twice. */
async function readInput(scope: TurnScope, tool: Tool, { input, of }: Planned): Promise<unknown> {
  const again = await parseInput(scope, tool, input);
  return "value" in again && (of.isAsWritten || JSON.stringify(again.json) === JSON.stringify(input))
    ? again.value
    : input;
}

async function settle(tx: SessionTransaction, row: StepRecord, compensated: boolean, error?: string): Promise<void> {
  const { of, input } = row.effect as Planned;
  const effect = { ...row.effect, error };
  await updateStep(tx, row, { status: compensated ? "done" : "failed", holder: null, finishedAt: new Date(), effect });
  const shown = { tool: row.name, input: previewJson(input) };
  tx.emit(row.turnId, { type: "tool.rewound", ...shown, compensated, error: error && preview(error, PREVIEW_LENGTH) });
  if (compensated) return;
  // A second rewind may have cut earlier since.
  const position = Math.min((await findTurn(tx, row.turnId))?.input?.undo?.position ?? 0, tx.session.nextPosition);
  const standing = [
    ...(tx.session.standing ?? []),
    { position, ...shown, ...(of.isUncertain && { isUncertain: true as const }) },
  ];
  tx.update({ standing: standing.slice(-LIMITS.standingEffects) });
}

class Compensation {
  private readonly holder = randomId();
  private readonly planned: Planned;

  constructor(
    private readonly scope: TurnScope,
    private readonly tool: Tool,
    private readonly row: StepRecord,
  ) {
    this.planned = row.effect as Planned;
  }

  async run(): Promise<void> {
    const attempt = await this.write((tx, row) => this.begin(tx, row));
    if (!attempt) return;
    try {
      await this.attempt(attempt).catch((error) => this.fail(error instanceof CarriedError ? error.cause : error));
    } catch (error) {
      await releaseStep(this.scope, this.row, this.holder);
      throw error;
    }
  }

  private write<T>(work: (tx: SessionTransaction, row: StepRecord) => Promise<T>): Promise<T | undefined> {
    return this.scope.write(async (tx) => {
      const row = await findStep(tx, this.row);
      return row && !isSettled(row) ? work(tx, row) : undefined;
    });
  }

  private async begin(tx: SessionTransaction, row: StepRecord): Promise<number | undefined> {
    const { atMostOnce, maxAttempts } = this.tool;
    if (row.holder === this.holder) return row.attempts;
    if (atMostOnce ? row.attempts === 0 : crashesOf(row) < maxAttempts + SPARE_CRASHES) {
      await takeStep(tx, row, this.holder);
      return row.attempts;
    }
    await settle(tx, row, false, "It was interrupted, so whether it undid the call is unknown.");
    return undefined;
  }

  private async attempt(attempt: number): Promise<void> {
    const { scope, tool, planned } = this;
    const { sessionId, userId, env, secrets } = scope.context;
    const code = { kind: "tool", name: tool.name, timeoutMs: Math.min(tool.timeout, LIMITS.compensationMs) } as const;
    const writes = new UserWrites(scope, code);
    const input = await readInput(scope, tool, planned);
    const result = await readResult(scope, planned);
    await runUserCode(scope, code, (signal) => {
      const ctx: CompensationContext = {
        ...{ sessionId, userId, env, secrets, attempt, signal },
        callId: planned.of.key,
        turnId: planned.of.turnId,
        idempotencyKey: compensationKeyOf(planned.of.key),
        commit: (write) => void writes.callbacks.push(write),
        query: userQuery(scope.runtime.db, userId, signal),
      };
      return tool.compensate?.(input, result, ctx);
    });
    await this.write(async (tx, row) => {
      await writes.run(tx);
      await settle(tx, row, true);
    });
  }

  private async fail(error: unknown): Promise<void> {
    if (!(error instanceof UserCodeError) || this.scope.signal.aborted || isDatabaseOutage(error)) throw error;
    const failures = this.row.failures + 1;
    const { atMostOnce, maxAttempts, name } = this.tool;
    const isFinal = isToolError(error) || error instanceof TimedOut || atMostOnce || failures >= maxAttempts;
    await this.write(async (tx, row) => {
      if (row.holder !== this.holder) throw superseded();
      await (isFinal ? settle(tx, row, false, messageOf(error)) : updateStep(tx, row, { failures, holder: null }));
    });
    if (!isFinal) throw tryAgain(`Undoing ${name} failed.`, "TOOL_FAILED", retryDelayOf(failures));
  }
}

/** `key` is the undoing's, and `row` one of its steps. Whatever is wrong with the application's code, the call then stands. */
export async function compensate(runtime: Runtime, key: TurnKey, row: StepRecord, signal: AbortSignal): Promise<void> {
  const { of, assistant } = row.effect as Planned;
  const { turn, ...stored } = await readSession(runtime.db, key.sessionId, (reader) => readTurn(reader, key));
  let found: { scope: TurnScope; tool: Tool | undefined } | undefined;
  let fault: string | undefined;
  try {
    const scope = await TurnScope.load(runtime, signal, { ...stored, turn: turn as TurnRecord });
    found = { scope, tool: await findTool(scope, assistant, row.name) };
  } catch (error) {
    if (!(error instanceof UserCodeError) && !hasCode(error, "UNKNOWN_ASSISTANT")) throw error;
    fault = messageOf(error);
  }
  if (found?.tool?.compensate && of.resultPosition !== null)
    return new Compensation(found.scope, found.tool, row).run();
  if (found && !found.tool && !of.isAsWritten) {
    await passOnIf(runtime, `the tool "${row.name}"`, () => Context.current().info.attempt <= BLIND_PASSES);
  }
  await writeSession(runtime.db, key, async (tx) => {
    const current = await findStep(tx, row);
    if (!current || isSettled(current)) return;
    // Only a call of 0.1.0, or one made before its tool said so, gets this far.
    await (found?.tool?.sideEffects === false ? deleteStep(tx, current) : settle(tx, current, false, fault));
  });
}
