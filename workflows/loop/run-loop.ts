import { msToNumber } from "@temporalio/common/time";
import { patched, sleep } from "@temporalio/workflow";
import { reviveChoice, type StoredChoice } from "../../protocol/choice.js";
import type {
  LoopCheckpoint,
  LoopOperation,
  LoopReply,
  ToolCalls,
  TurnEnd,
  TurnKey,
} from "../../protocol/decisions.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import { toJson } from "../../protocol/to-json.js";
import { run } from "../activities.js";
import type { LiveSession } from "../live-session.js";
import { Done, findLoop, type Loop, type LoopContext } from "./define-loop.js";

type Exit = Exclude<LoopReply, { type: "value" }>;

/** Runs a custom loop's steps until it asks, ends, or hands over to the standard tool loop. */
export async function runLoop(session: LiveSession, turn: TurnKey, from: LoopCheckpoint): Promise<TurnEnd | ToolCalls> {
  const loop = findLoop(from.name);
  // Not a coded error: it fails the workflow task, which then goes to a worker that has the loop.
  if (!loop) throw new Error(`This worker's workflow bundle has no loop named "${from.name}".`);
  try {
    let exit: Exit = from;
    while (exit.type === "loop") exit = await new StepRun(session, turn, exit).run(loop);
    return exit;
  } finally {
    // A fresh run has none of the user's code in its history, so that code can change while the loop waits.
    session.rolloverRequested = true;
  }
}

function loopFailed(name: string, cause: string): EverloopError {
  return new EverloopError("LOOP_FAILED", `The loop "${name}" failed: ${cause.slice(0, 2000)}`);
}

/** A value of the loop's code as JSON. The patch: release 0.1.0 stored `{}` for a Map, and failed at a bigint. */
function asStored<T>(value: T): T {
  return patched("faithful-loop-values") ? (toJson(value) as T) : JSON.parse(JSON.stringify(value));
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
    private readonly session: LiveSession,
    private readonly turn: TurnKey,
    private readonly checkpoint: LoopCheckpoint,
  ) {}

  run(loop: Loop): Promise<Exit> {
    return new Promise((resolve, reject) => {
      [this.exit, this.fail] = [resolve, reject];
      const step = async (): Promise<unknown> => {
        const state = this.checkpoint.step === 0 ? asStored(loop.initial) : (this.checkpoint.state as Json);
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
    const operation = asStored(given);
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
    const input = { ...this.turn, step, index, operation };
    const summary = `${name}: ${operation.type === "strategy" ? operation.name : operation.type}`;
    const reply: LoopReply = saved
      ? { type: "value", value: saved.value }
      : await this.session.perform(() => run("advanceLoop", input, summary));
    if (reply.type !== "value") return this.exit(reply);

    const remainingMs = operation.type === "sleep" ? Number(reply.value) - Date.now() : 0;
    this.session.isSleeping = remainingMs > 0;
    try {
      if (remainingMs > 0) await sleep(remainingMs);
    } finally {
      this.session.isSleeping = false;
    }
    resolve(operation.type === "strategy" ? reviveChoice(reply.value as StoredChoice) : reply.value);
  }
}
