// A database of the replay's own, in which the worker's steps run on a copy of one session. There is no Temporal.
import { setTimeout as delay } from "node:timers/promises";
import { ApplicationFailure } from "@temporalio/common";
import type { Assistant } from "../../assistant/index.js";
import { addUsage } from "../../conversation/usage.js";
import type { TurnKey } from "../../protocol/decisions.js";
import { EverloopError } from "../../protocol/errors.js";
import { toJson } from "../../protocol/to-json.js";
import { NO_USAGE, type Usage } from "../../protocol/usage.js";
import {
  advanceLoop,
  compact,
  createContextCache,
  createMemoryService,
  createSubtotals,
  cutBackTo,
  type Database,
  DeltaWriter,
  eraseSession,
  exportLines,
  findStep,
  fromLines,
  generate,
  OpenCall,
  Quarantine,
  type RateLimiter,
  type Runtime,
  readSession,
  readTurn,
  requireTurn,
  runLoopSteps,
  runTurnLoop,
  type Scope,
  type StepRecord,
  stopTurn,
  TurnScope,
  takeModelStep,
  updateHandover,
  writeArchive,
  writeSession,
} from "../internals.js";
import type { Settings } from "./options.js";
import type { Source } from "./sources.js";

/** All that a turn gets from outside, but the model. */
export interface World {
  assistants: ReadonlyMap<string, Assistant>;
  recalled?: string;
  /** Runs before each model call. Resolves to the ids of the steers that join there. */
  beforeStep?(): Promise<string[]>;
  /** Gives the call its result. */
  serve(call: OpenCall): Promise<void>;
}

export class Scratch {
  spent: Usage = NO_USAGE;
  private readonly runtime: Omit<Runtime, "assistants">;
  private loaded: { source: Source; key: Omit<TurnKey, "turnId"> } | undefined;

  constructor(
    readonly db: Database,
    limiter: RateLimiter,
    settings: Settings,
    readonly signal: AbortSignal,
  ) {
    this.runtime = {
      db,
      memory: createMemoryService(db, { embeddings: false }),
      workerId: "replay",
      taskQueue: "replay",
      activities: new Set(),
      contexts: createContextCache(),
      subtotals: createSubtotals(),
      deltas: new DeltaWriter(db),
      quarantine: new Quarantine(),
      slots: 1,
      hookTimeoutMs: settings.hookTimeout,
      usersOwedMemoryUpdate: new Set(),
      stopped: signal,
      // What a hook throws fails its turn, and so is in the result.
      warn: () => {},
      runSchedule: async () => {},
      openSecrets: () => settings.secrets ?? {},
      generate: ({ session }, request) => limiter.run(request, () => generate(request), session.userId),
      runTool: (_run, work) => work(),
    };
  }

  /** Makes the copy what the session was before that turn. Go from later turns to earlier ones, and it is copied once. */
  async goBackTo(source: Source, turnId: string): Promise<TurnKey> {
    if (this.loaded?.source !== source) {
      if (this.loaded) await eraseSession(this.db, this.loaded.key.sessionId);
      this.loaded = undefined;
      const copy = await writeArchive(this.db, fromLines(exportLines(source.link, turnId)), { id: source.id });
      this.loaded = { source, key: { sessionId: copy.id, incarnation: copy.incarnation } };
    }
    await writeSession(this.db, this.loaded.key, async (tx) => {
      await cutBackTo(tx, await requireTurn(tx, turnId));
      updateHandover(tx, { next: undefined });
    });
    return { ...this.loaded.key, turnId };
  }

  read<T>({ sessionId }: TurnKey, work: (scope: Scope) => Promise<T>): Promise<T> {
    return readSession(this.db, sessionId, work);
  }

  /** Runs a queued turn to its end. A failure ends up in its row. */
  async answer(key: TurnKey, world: World): Promise<void> {
    const recall = async (): Promise<{ text: string; memories: [] }> => ({ text: world.recalled ?? "", memories: [] });
    const runtime = { ...this.runtime, assistants: world.assistants, memory: { ...this.runtime.memory, recall } };
    try {
      await this.takeSteps(runtime, key, world);
    } catch (error) {
      this.signal.throwIfAborted();
      if (!(error instanceof EverloopError)) throw error;
      const closing = { error: { code: error.code, message: error.message } };
      await writeSession(this.db, key, async (tx) => stopTurn(tx, await requireTurn(tx, key.turnId), closing));
    }
    const { usage } = await this.read(key, (scope) => requireTurn(scope, key.turnId));
    this.spent = addUsage(this.spent, usage);
  }

  private async takeSteps(runtime: Runtime, key: TurnKey, world: World): Promise<void> {
    const { signal } = this;
    const loadScope = (): Promise<TurnScope> =>
      this.read(key, async (scope) =>
        TurnScope.load(runtime, signal, {
          ...(await readTurn(scope, key)),
          turn: await requireTurn(scope, key.turnId),
        }),
      );
    await runTurnLoop({
      callModel: async () => {
        const steering = await world.beforeStep?.();
        const { step } = await this.read(key, (scope) => requireTurn(scope, key.turnId));
        return (await this.retrying(() => takeModelStep(runtime, { ...key, step, steering }, signal))).decision;
      },
      runTools: async ({ step, calls }) => {
        for (const { position: callIndex } of calls) {
          const row = await this.read(key, (scope) => findStep(scope, { ...key, step, callIndex }));
          await world.serve(new OpenCall(await loadScope(), row as StepRecord));
        }
        return undefined;
      },
      compact: () => this.retrying(() => compact(runtime, key, signal)),
      runLoop: async (from) => {
        const { name, loop } = (await loadScope()).assistant;
        if (!loop) throw new EverloopError("LOOP_FAILED", `"${name}" has no loop named "${from.name}".`);
        return runLoopSteps(loop, from, {
          advance: (call) => this.retrying(() => advanceLoop(runtime, { ...key, ...call }, signal)),
          sleep: async () => {},
          asStored: <T>(value: T) => toJson(value) as T,
        });
      },
    });
  }

  /** As Temporal would. The step's row counts the failures, and ends the turn when the assistant's `retry` is used up. */
  private async retrying<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      this.signal.throwIfAborted();
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof ApplicationFailure) || error.nextRetryDelay === undefined) throw error;
        await delay(Number(error.nextRetryDelay), undefined, { signal: this.signal });
      }
    }
  }
}
