import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { EverloopError, type Session, type Turn } from "everloop";
import type { CrashRun } from "everloop/testing";
import { approvalOf, LONG_STORY } from "../../test/crash/shop.js";

export const TURNS_EACH = 10;
const RETRY_MS = 500;

export const refusals = { count: 0 };

/** What a caller does when the database or Temporal is away: the same call again, with the same id. */
async function again<T>(call: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof EverloopError && error.code.endsWith("_UNAVAILABLE"))) throw error;
      refusals.count++;
      await delay(RETRY_MS);
    }
  }
}

/** One session's user. Customers are out of step, so that every kind of turn is under way at each fault. */
export class Customer {
  /** What the outside world must show in the end. */
  readonly effects: string[] = [];

  private constructor(
    private readonly run: CrashRun,
    private readonly session: Session,
    private readonly number: number,
  ) {}

  static async arrive(run: CrashRun, number: number): Promise<Customer> {
    return new Customer(run, await run.client.startSession("shop", `${run.id}-${number}`), number);
  }

  get id(): string {
    return this.session.id;
  }

  async takeTurn(round: number): Promise<void> {
    const kind = (round + this.number) % 5;
    const text = kind === 0 ? `Buy the item${round}.` : `Remark ${round}. ${kind === 1 ? LONG_STORY : ""}`;
    const turn = await again(() => this.session.send(text, { id: `turn-${round}` }));
    const last = kind === 0 ? await this.seeOrderThrough(turn, round) : text;
    const { outcome, response } = await turn.result();
    assert.deepEqual({ outcome, response }, { outcome: "completed", response: `Done with: ${last.slice(0, 20)}` });
  }

  /** Steers the turn and rolls its workflow over while it waits for approval. Resolves to the steer's text. */
  private async seeOrderThrough(turn: Turn, round: number): Promise<string> {
    this.effects.push(...["reserved", "charged", "ordered"].map((effect) => `${effect} item${round}`));
    const approval = await approvalOf(turn);
    const steer = `Wrap item${round}.`;
    await again(() => this.session.send(steer, { id: `steer-${round}`, mode: "steer" }));
    await again(() => this.run.rollOver(this.session));
    await again(() => this.session.approve(approval));
    return steer;
  }
}
