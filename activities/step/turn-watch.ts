import type { Database } from "../../prisma/database.js";
import { findEndedTurns } from "../../prisma/store/turns.js";
import type { TurnKey } from "../../protocol/decisions.js";
import { tryAgain } from "./durable.js";

const LOOK_MS = 200;

/**
 * Aborts the steps of turns that have been cancelled, closed or erased. Temporal would tell each step only in the
 * answer to a heartbeat, and frequent heartbeats cost its server far more than one query here for all steps.
 */
export class TurnWatch {
  private readonly steps = new Map<TurnKey, AbortController>();
  private isLooking = false;

  constructor(private readonly db: Database) {}

  /** `work` gets a signal that aborts when `outer` does, and when the turn has ended. */
  async run<T>({ ...turn }: TurnKey, outer: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    outer.throwIfAborted();
    const step = new AbortController();
    outer.addEventListener("abort", () => step.abort(outer.reason));
    this.steps.set(turn, step);
    this.lookSoon();
    try {
      return await work(step.signal);
    } catch (error) {
      // Should the workflow still want an answer, the next attempt reads it from the turn's row.
      throw step.signal.aborted && !outer.aborted ? tryAgain("The turn has ended.", "SUPERSEDED") : error;
    } finally {
      this.steps.delete(turn);
    }
  }

  private lookSoon(): void {
    if (this.isLooking || this.steps.size === 0) return;
    this.isLooking = true;
    setTimeout(async () => {
      // While the database is away, a cancel still comes with the next heartbeat.
      await this.look().catch(() => {});
      this.isLooking = false;
      this.lookSoon();
    }, LOOK_MS).unref();
  }

  private async look(): Promise<void> {
    if (this.steps.size === 0) return;
    for (const turn of await findEndedTurns(this.db, [...this.steps.keys()])) this.steps.get(turn)?.abort();
  }
}
