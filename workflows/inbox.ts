import type { Failure } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import type { TurnRef } from "../protocol/signals.js";

export interface QueuedTurn extends TurnRef {
  /** It failed, and only needs closing. Kept here, so that a rollover does not run the failing step again. */
  error?: Failure;
}

/** The turn that is being answered, first, and those that wait behind it. */
export class Inbox {
  constructor(readonly turns: QueuedTurn[] = []) {}

  get current(): QueuedTurn | undefined {
    return this.turns[0];
  }

  get queued(): number {
    return Math.max(0, this.turns.length - 1);
  }

  has(id: string): boolean {
    return this.turns.some((turn) => turn.id === id);
  }

  /** Takes a turn once, however often it is signalled. */
  accept(turn: TurnRef): void {
    if (!this.has(turn.id)) this.add(turn);
  }

  add(turn: TurnRef): void {
    // The database refuses a longer queue, so the excess names no stored message.
    if (this.queued > LIMITS.queuedMessages) return;
    const { current } = this;
    if (!current || current.edit) this.turns.push({ ...turn, mode: "queue" });
    else if (turn.mode === "interrupt") this.interruptWith(turn);
    else this.turns.push({ ...turn });
  }

  /** The steers that may join the current turn. */
  steering(): string[] {
    return this.turns.flatMap((turn, index) => (index > 0 && turn.mode === "steer" ? [turn.id] : []));
  }

  /** Drops waiting turns. The current one stays. */
  remove(ids: string[]): void {
    for (const id of ids) {
      const index = this.turns.findIndex((turn) => turn.id === id);
      if (index > 0) this.turns.splice(index, 1);
    }
  }

  finishCurrent(): void {
    this.turns.shift();
    // A steer that came too late opens a turn of its own.
    for (const turn of this.turns) if (turn.mode === "steer") turn.mode = "queue";
  }

  /** It goes before the queue, and also stops earlier interrupts that have not had their turn. */
  private interruptWith(interrupt: TurnRef): void {
    const firstQueued = this.turns.findIndex((turn, index) => index > 0 && turn.mode !== "interrupt");
    const place = firstQueued === -1 ? this.turns.length : firstQueued;
    for (const turn of this.turns.slice(0, place)) turn.stopped = true;
    this.turns.splice(place, 0, { ...interrupt });
  }
}
