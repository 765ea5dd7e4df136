import { setTimeout as delay } from "node:timers/promises";
import type { Tool } from "../../assistant/define-tool.js";
import { type Redact, redactorFor } from "../../conversation/secrets.js";
import { preview } from "../../conversation/text.js";
import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import { PREVIEW_LENGTH, previewJson } from "../../prisma/store/events.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import {
  type CallResult,
  callRefOf,
  type Effect,
  errorResult,
  findStep,
  type PackedResult,
  packResult,
  type StepRecord,
  updateStep,
} from "../../prisma/store/steps.js";
import { hasCode, messageOf } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { crashesOf, releaseStep, superseded, takeStep } from "../step/attempts.js";
import { tryAgain } from "../step/durable.js";
import { runUnrepeatable } from "../step/running-steps.js";
import { cleanerFor, isToolError, runUserCode, TimedOut } from "../step/user-code.js";
import { effectOf, effectOfResult, NO_EFFECT } from "./call-effect.js";
import type { CallInput } from "./call-input.js";
import { Checkpoints } from "./checkpoints.js";
import { Effects } from "./effects.js";
import { mayBeAlive, newHolder, whileHolding } from "./holder.js";
import type { OpenCall } from "./open-call.js";
import { Progress } from "./progress.js";
import { finishRun, redacted, toCallResult } from "./tool-result.js";
import { rethrowCarried } from "./user-sql.js";

/** Crashes are rarely a tool's own fault, so it gets this many more of them than failures. */
export const SPARE_CRASHES = 5;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 30_000;
const LOOK_MS = 250;
const UNKNOWN =
  "Its outcome is unknown: it may or may not have taken effect. Check, or ask the user, before calling it again.";

export function retryDelayOf(failures: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS);
}

/** One try at running a tool, from its "started" mark to its result. */
export class ToolAttempt {
  private readonly holder: string;
  private readonly progress: Progress;
  /** The row as this attempt took it. */
  private taken: StepRecord;
  /** What the tool's returning says of the call's effect. */
  private learned: Effect | undefined;

  constructor(
    private readonly call: OpenCall,
    private readonly tool: Tool,
    private readonly input: CallInput,
  ) {
    this.holder = newHolder(call.scope.runtime);
    this.progress = new Progress(call, this.holder);
    this.taken = call.step;
  }

  async run(): Promise<void> {
    const { scope, step } = this.call;
    const { atMostOnce } = this.tool;
    if (atMostOnce) await this.awaitEarlierAttempt();
    const attempt = (): Promise<void> => whileHolding(this.holder, () => this.attempt());
    await scope.runtime.quarantine.run({ tool: step.name, crashes: crashesOf(step) }, scope.signal, () =>
      atMostOnce ? runUnrepeatable(attempt) : attempt(),
    );
  }

  /** A worker that has only stalled will still store the real result, which is better than "unknown". */
  private async awaitEarlierAttempt(): Promise<void> {
    const { scope, step } = this.call;
    const { holder } = step;
    const deadline = Date.now() + this.tool.timeout + scope.runtime.hookTimeoutMs;
    while (holder !== null && Date.now() < deadline && (await mayBeAlive(scope.runtime, holder))) {
      await delay(LOOK_MS, undefined, { signal: scope.signal });
      if ((await scope.read((reader) => findStep(reader, step)))?.holder !== holder) return;
    }
  }

  private async attempt(): Promise<void> {
    const step = await this.begin();
    if (!step) return;
    this.taken = step;
    try {
      if (step.unscreened) await this.screenAndSettle(step.unscreened);
      else if (this.tool.atMostOnce && step.attempts > 1)
        await this.reconcile("The tool was interrupted while it ran.");
      else await this.runAndCommit(this.tool.run).catch((error) => this.fail(error));
    } catch (error) {
      await releaseStep(this.call.scope, step, this.holder);
      throw error;
    } finally {
      await this.progress.stop();
    }
  }

  private begin(): Promise<StepRecord | undefined> {
    return this.call.write(async (tx, step) => {
      if (step.holder === this.holder) return step;
      if (this.tool.atMostOnce && step.holder !== null && step.holder !== this.call.step.holder) throw superseded();
      if (crashesOf(step) >= this.tool.maxAttempts + SPARE_CRASHES) {
        await this.call.store(
          tx,
          step,
          errorResult(`The worker died ${crashesOf(step)} times while this tool ran. ${UNKNOWN}`),
        );
        return undefined;
      }
      await takeStep(tx, step, this.holder, { effect: step.effect ?? effectOf(this.call, this.tool, this.input) });
      if (step.attempts === 1 || !(this.tool.atMostOnce || step.unscreened)) {
        const input = previewJson(this.input.json);
        tx.emit(step.turnId, { type: "tool.started", ...callRefOf(step), input, attempt: step.attempts });
      }
      return step;
    });
  }

  private invoke(work: Tool["run"], effects: Effects): Promise<unknown> {
    const { scope, step } = this.call;
    const { tool, input } = this;
    const attempt = this.taken.attempts;
    const code = { kind: "tool", name: tool.name, timeoutMs: tool.timeout, newEnv: effects.env } as const;
    return scope.runtime.runTool({ origin: scope, step, attempt, input: input.json }, () =>
      runUserCode(scope, code, async (signal) => {
        const ctx = effects.context({ attempt, signal, progress: this.progress.report });
        const returned = await work.call(tool, input.value, ctx);
        this.learned = effectOfResult(tool, returned);
        return finishRun(returned, ctx, this.cleaner(effects));
      }),
    );
  }

  /** With `optional`, a function that returns nothing commits nothing. Resolves to whether there was a result. */
  private async runAndCommit(work: Tool["run"], optional = false): Promise<boolean> {
    const checkpoints = new Checkpoints(this.call, this.holder, this.taken);
    const effects = new Effects(this.call, checkpoints);
    // Packed at once, and the value let go: many large ones that waited for the database would exhaust the heap.
    const result = await this.invoke(work, effects)
      .then((value) =>
        value === undefined && (optional || effects.hasWrites) ? undefined : packResult(this.resultOf(value, effects)),
      )
      .finally(() => checkpoints.finish());
    if (optional && !result) return false;
    const known = result && (await this.call.screened(this.input.json, result));

    await this.progress.stop();
    const unscreened = await this.call
      .write((tx, step) => {
        if (checkpoints.isOvertaken(step)) throw superseded();
        return this.commit(tx, step, effects, known);
      })
      .catch(rethrowCarried);
    if (unscreened) await this.screenAndSettle(unscreened);
    return true;
  }

  /**
   * Stores the call's writes and its result. A result that comes from the writes has not been through `afterTool` yet,
   * and a hook must not run under the lock. So that result waits in the step's row, and this resolves to it.
   */
  private async commit(
    tx: SessionTransaction,
    step: StepRecord,
    effects: Effects,
    known: PackedResult | undefined,
  ): Promise<CallResult | undefined> {
    if (step.unscreened) return step.unscreened;
    const returned = await effects.apply(tx);
    this.progress.emitRest(tx);
    const unscreened = known ? undefined : this.resultOf(returned, effects);
    step.effect = { ...step.effect, ...this.learned };
    if (unscreened && this.call.scope.assistant.hooks.afterTool)
      await updateStep(tx, step, { unscreened, effect: step.effect });
    else await this.call.store(tx, step, known ?? (unscreened as CallResult));
    return step.unscreened ?? undefined;
  }

  /** An error that a tool returns may quote a secret, just as one that it throws. */
  private cleaner({ env }: Effects): Redact {
    return (text) => cleanerFor(this.call.scope, LIMITS.errorLength, env)(text);
  }

  /** A turn's secrets are stored only sealed, so a service that echoes one must not get it into the transcript. */
  private resultOf(value: unknown, effects: Effects): CallResult {
    const result = toCallResult(value, this.cleaner(effects));
    return redacted(result, redactorFor({ secrets: this.call.scope.secrets }));
  }

  private async screenAndSettle(result: CallResult): Promise<void> {
    await this.call.settle(await this.call.screened(this.input.json, result));
  }

  private async fail(error: unknown): Promise<void> {
    if (this.isInfrastructureFault(error)) throw error;
    const timedOut = `The tool timed out after ${this.tool.timeout} ms.`;
    const reason = messageOf(error);
    if (isToolError(error)) return this.report(reason, NO_EFFECT);
    if (this.tool.atMostOnce)
      return this.reconcile(error instanceof TimedOut ? timedOut : `The tool failed: ${reason}.`);
    if (error instanceof TimedOut) return this.report(`${timedOut} It may have had some effect.`);

    const failures = this.call.step.failures + 1;
    if (failures >= this.tool.maxAttempts)
      return this.report(`The tool failed${failures > 1 ? ` ${failures} times` : ""}: ${reason}`, NO_EFFECT);
    await this.call.write(async (tx, step) => {
      if (step.holder !== this.holder) return;
      await updateStep(tx, step, { failures, holder: null });
      const retried = { ...callRefOf(step), attempt: step.attempts + 1, reason: preview(reason, PREVIEW_LENGTH) };
      tx.emit(step.turnId, { type: "tool.retried", ...retried });
    });
    // The reason stays out of Temporal's history, since a tool's error may quote anything.
    throw tryAgain(`The tool ${this.tool.name} failed.`, "TOOL_FAILED", retryDelayOf(failures));
  }

  /** For an `atMostOnce` call that may have taken effect. */
  private async reconcile(cause: string): Promise<void> {
    try {
      if (this.tool.reconcile && (await this.runAndCommit(this.tool.reconcile, true))) return;
    } catch (error) {
      if (this.isInfrastructureFault(error)) throw error;
      if (isToolError(error)) return this.report(messageOf(error), NO_EFFECT);
    }
    await this.report(`${cause} ${UNKNOWN}`);
  }

  private isInfrastructureFault(error: unknown): boolean {
    return this.call.scope.signal.aborted || isDatabaseOutage(error) || hasCode(error, "HOOK_FAILED", "SESSION_ERASED");
  }

  /** A late attempt's error must not displace the result that a newer one is working on. */
  private async report(text: string, effect?: Effect): Promise<void> {
    const result = await this.call.screened(this.input.json, errorResult(text));
    await this.progress.stop();
    await this.call.write(async (tx, step) => {
      if (step.holder !== this.holder || step.unscreened) throw superseded();
      this.progress.emitRest(tx);
      // An error after the tool has returned, or has stored a checkpoint, does not mean that it did nothing.
      if (effect && !this.learned && !step.checkpoint) step.effect = effect;
      await this.call.store(tx, step, result);
    });
  }
}
