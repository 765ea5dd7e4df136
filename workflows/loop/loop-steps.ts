import { msToNumber } from "@temporalio/common/time";
import { reviveChoice, type StoredChoice } from "../../protocol/choice.js";
import type { LoopCheckpoint, LoopOperation, LoopReply, ToolCalls, TurnEnd } from "../../protocol/decisions.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import { Done, type Loop, type LoopContext } from "./define-loop.js";

type Exit = Exclude<LoopReply, { type: "value" }>;

/** Who carries out a loop's `ctx` calls: the workflow, or a replay. */
export interface LoopMoves {
  advance(call: { step: number; index: number; operation: LoopOperation }, summary: string): Promise<LoopReply>;
  sleep(remainingMs: number): Promise<void>;
  /** A value of the loop's code as JSON. */
  asStored<T>(value: T): T;
}

/** Runs a custom loop's steps until it asks, ends, or hands over to the standard tool loop. */
export async function runLoopSteps(loop: Loop, from: LoopCheckpoint, moves: LoopMoves): Promise<TurnEnd | ToolCalls> {
  let exit: Exit = from;
  while (exit.type === "loop") exit = await new StepRun(moves, exit).run(loop);
  return exit;
}

function loopFailed(name: string, cause: string): EverloopError {
  return new EverloopError("LOOP_FAILED", `The loop "${name}" failed: ${cause.slice(0, 2000)}`);
}

/**
 * One run of `step`. `ask` and `runTurn` end it without returning; their answer goes into the journal, and the
 * next run reads it from there. So a waiting loop is only rows in the database.
 */
class StepRun {
  private calls = 0;
  private previous: Promise<unknown> = Promise.resolve();
  private exit: (reply: Exit) => void = () => {};
  private fail: (error: unknown) => void = () => {};

  constructor(
    private readonly moves: LoopMoves,
    private readonly checkpoint: LoopCheckpoint,
  ) {}

  run(loop: Loop): Promise<Exit> {
    return new Promise((resolve, reject) => {
      [this.exit, this.fail] = [resolve, reject];
      const step = async (): Promise<unknown> => {
        const state = this.checkpoint.step === 0 ? this.moves.asStored(loop.initial) : (this.checkpoint.state as Json);
        const next = await loop.step(state, this.context());
        if (next === undefined) throw new Error("step returned nothing. Return the next state, or done(result).");
        return this.call(
          next instanceof Done ? { type: "done", result: next.result } : { type: "save", state: next as Json },
        );
      };
      step().catch((error) => reject(loopFailed(loop.name, messageOf(error))));
    });
  }

  private context(): LoopContext {
    return {
      message: this.checkpoint.message,
      ask: (text) => this.call({ type: "ask", text }),
      say: (text) => this.call({ type: "say", text }),
      executeStrategy: (name, params = {}) =>
        this.call({ type: "strategy", name, params: params as Record<string, Json> }),
      runTurn: (text) => this.call({ type: "runTurn", text }),
      sleep: (duration) => this.call({ type: "sleep", ms: msToNumber(duration) }),
    };
  }

  /** Calls run one at a time, in the order in which they were made, which is their order in the journal. */
  private call<T>(given: LoopOperation): Promise<T> {
    const operation = this.moves.asStored(given);
    if (new TextEncoder().encode(JSON.stringify(operation)).length > LIMITS.loopValueBytes) {
      throw new Error(`a value is over ${LIMITS.loopValueBytes / 1024} KB. Keep large data in a tool's own storage.`);
    }
    const index = this.calls++;
    // A failure or a cancel ends the turn from outside, so that the loop's own code cannot swallow it.
    const result = this.previous.then(
      () =>
        new Promise<T>((resolve) =>
          this.perform(operation, index, resolve as (value: unknown) => void).catch(this.fail),
        ),
    );
    this.previous = result;
    return result;
  }

  private async perform(operation: LoopOperation, index: number, resolve: (value: unknown) => void): Promise<void> {
    const { name, step, journal } = this.checkpoint;
    const saved = journal[index];
    if (saved && saved.type !== operation.type) {
      throw loopFailed(name, `its step made other calls than before it was paused. Send a message to start it again.`);
    }
    const summary = `${name}: ${operation.type === "strategy" ? operation.name : operation.type}`;
    const reply: LoopReply = saved
      ? { type: "value", value: saved.value }
      : await this.moves.advance({ step, index, operation }, summary);
    if (reply.type !== "value") return this.exit(reply);

    const remainingMs = operation.type === "sleep" ? Number(reply.value) - Date.now() : 0;
    if (remainingMs > 0) await this.moves.sleep(remainingMs);
    resolve(operation.type === "strategy" ? reviveChoice(reply.value as StoredChoice) : reply.value);
  }
}
