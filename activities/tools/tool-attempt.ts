import type { Tool } from "../../assistant/define-tool.js";
import type { ToolContext } from "../../assistant/tool-context.js";
import { randomId } from "../../conversation/ids.js";
import { preview } from "../../conversation/text.js";
import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import { PREVIEW_LENGTH, previewJson } from "../../prisma/store/events.js";
import {
  type CallResult,
  callRefOf,
  errorResult,
  type StepRecord,
  settleCall,
  updateStep,
} from "../../prisma/store/steps.js";
import { hasCode, messageOf } from "../../protocol/errors.js";
import { crashesOf, releaseStep, takeStep } from "../step/attempts.js";
import { tryAgain } from "../step/durable.js";
import { untilAborted } from "../step/until-aborted.js";
import type { CallInput } from "./call-input.js";
import { CallbackFailed, Effects } from "./effects.js";
import type { OpenCall } from "./open-call.js";
import { Progress } from "./progress.js";
import { toCallResult } from "./tool-result.js";

/** Crashes are rarely a tool's own fault, so it gets this many more of them than failures. */
const SPARE_CRASHES = 5;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 30_000;
const ERROR_LENGTH = 20_000;
const UNKNOWN =
  "Its outcome is unknown: it may or may not have taken effect. Check, or ask the user, before calling it again.";

class TimedOut extends Error {
  override readonly name = "TimeoutError";
}

/** By name, because a tool may come from another copy of this package. */
function isToolError(error: unknown): boolean {
  return error instanceof Error && error.name === "ToolError";
}

/** One try at running a tool, from its "started" mark to its result. */
export class ToolAttempt {
  private readonly holder = randomId();
  private readonly progress: Progress;
  private number = 0;

  constructor(
    private readonly call: OpenCall,
    private readonly tool: Tool,
    private readonly input: CallInput,
  ) {
    this.progress = new Progress(call, this.holder);
  }

  async run(): Promise<void> {
    const step = await this.begin();
    if (!step) return;
    this.number = step.attempts;
    try {
      if (this.tool.atMostOnce && step.attempts > 1) await this.reconcile("The tool was interrupted while it ran.");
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
      if (crashesOf(step) >= this.tool.maxAttempts + SPARE_CRASHES) {
        await settleCall(
          tx,
          step,
          errorResult(`The worker died ${crashesOf(step)} times while this tool ran. ${UNKNOWN}`),
        );
        return undefined;
      }
      await takeStep(tx, step, this.holder);
      if (step.attempts === 1 || !this.tool.atMostOnce) {
        const input = previewJson(this.input.json);
        tx.emit(step.turnId, { type: "tool.started", ...callRefOf(step), input, attempt: step.attempts });
      }
      return step;
    });
  }

  /** Stops waiting at the timeout or on a cancel, whether or not the tool heeds its signal. */
  private async invoke(work: Tool["run"], effects: Effects): Promise<unknown> {
    const outer = this.call.scope.signal;
    outer.throwIfAborted();
    const controller = new AbortController();
    const abort = (): void => controller.abort(outer.reason);
    const timer = setTimeout(
      () => controller.abort(new TimedOut(`The tool timed out after ${this.tool.timeout} ms.`)),
      this.tool.timeout,
    );
    outer.addEventListener("abort", abort);
    const { signal } = controller;
    const ctx: ToolContext = effects.context({ attempt: this.number, signal, progress: this.progress.report });
    const { scope, step } = this.call;
    try {
      return await scope.runtime.runTool({ origin: scope, step, attempt: this.number, input: this.input.json }, () =>
        untilAborted(signal, () => work.call(this.tool, this.input.value, ctx)),
      );
    } catch (error) {
      // From another session that the tool used. If its own is erased, the next write says so.
      throw hasCode(error, "HOOK_FAILED", "SESSION_ERASED") ? new Error(error.message, { cause: error }) : error;
    } finally {
      clearTimeout(timer);
      outer.removeEventListener("abort", abort);
    }
  }

  /** With `optional`, a function that returns nothing commits nothing. Resolves to whether there was a result. */
  private async runAndCommit(work: Tool["run"], optional = false): Promise<boolean> {
    const effects = new Effects(this.call);
    const value = await this.invoke(work, effects);
    if (optional && value === undefined) return false;
    const screened = (result: unknown): Promise<CallResult> =>
      this.call.screened(this.input.json, toCallResult(result));
    const known = value === undefined && effects.hasWrites ? undefined : await screened(value);

    await this.progress.stop();
    try {
      await this.call.write(async (tx, step) => {
        const returned = await effects.apply(tx);
        this.progress.emitRest(tx);
        await settleCall(tx, step, known ?? (await screened(returned)));
      });
    } catch (error) {
      throw error instanceof CallbackFailed ? error.cause : error;
    }
    return true;
  }

  private async fail(error: unknown): Promise<void> {
    if (this.isInfrastructureFault(error)) throw error;
    const reason = preview(messageOf(error), ERROR_LENGTH);
    if (isToolError(error)) return this.report(reason);
    if (this.tool.atMostOnce) return this.reconcile(error instanceof TimedOut ? reason : `The tool failed: ${reason}.`);
    if (error instanceof TimedOut) return this.report(`${reason} It may have had some effect.`);

    const failures = this.call.step.failures + 1;
    if (failures >= this.tool.maxAttempts)
      return this.report(`The tool failed${failures > 1 ? ` ${failures} times` : ""}: ${reason}`);
    await this.call.write(async (tx, step) => {
      if (step.holder !== this.holder) return;
      await updateStep(tx, step, { failures, holder: null });
      const retried = { ...callRefOf(step), attempt: step.attempts + 1, reason: preview(reason, PREVIEW_LENGTH) };
      tx.emit(step.turnId, { type: "tool.retried", ...retried });
    });
    // The reason stays out of Temporal's history, since a tool's error may quote anything.
    throw tryAgain(
      `The tool ${this.tool.name} failed.`,
      "TOOL_FAILED",
      Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS),
    );
  }

  /** For an `atMostOnce` call that may have taken effect. */
  private async reconcile(cause: string): Promise<void> {
    try {
      if (this.tool.reconcile && (await this.runAndCommit(this.tool.reconcile, true))) return;
    } catch (error) {
      if (this.isInfrastructureFault(error)) throw error;
      if (isToolError(error)) return this.report(messageOf(error));
    }
    await this.report(`${cause} ${UNKNOWN}`);
  }

  private isInfrastructureFault(error: unknown): boolean {
    return this.call.scope.signal.aborted || isDatabaseOutage(error) || hasCode(error, "HOOK_FAILED", "SESSION_ERASED");
  }

  /** A late attempt's error must not displace the result that a newer one is working on. */
  private async report(text: string): Promise<void> {
    const result = await this.call.screened(this.input.json, errorResult(text));
    await this.progress.stop();
    await this.call.write(async (tx, step) => {
      if (step.holder !== this.holder) throw tryAgain("A later attempt has taken over this call.", "SUPERSEDED");
      this.progress.emitRest(tx);
      await settleCall(tx, step, result);
    });
  }
}
