import { join } from "node:path";
import Database from "better-sqlite3";
import { messageOf } from "../../protocol/errors.js";
import type { Setting, Variant } from "./child/contender.ts";
import type { DriverMethods, Timed } from "./child/driver.ts";
import type { ModelMethods, Seen } from "./child/model.ts";
import type { Child } from "./child-process.ts";
import { ENTRANTS, isFloor, type Name } from "./entrants.ts";
import { askPostgres, historyBytes } from "./servers.ts";
import { BULKY, MODEL_CALLS, replyFor, TOOL_CALLS, tagOf } from "./work.ts";

export interface Sample {
  ms: number;
  /** From sending to the model's first request, or to the floor's first activity. */
  firstMs: number;
}

export interface Death {
  /** 0 if it did not start. */
  turn: number;
  reason: string;
}

/** Up to here, ordinary turns fill no window, so a contender that sends fewer messages has lost some. */
const TURNS_SENT_WHOLE = 3;

function expect(what: string, found: unknown, wanted: unknown): void {
  if (found !== wanted) throw new Error(`wrong work: ${what} was ${String(found).slice(0, 80)}`);
}

/** One contender in its process. Every turn is verified, and the first that fails is the contender's end. */
export class Runner {
  death: Death | undefined;
  readonly #turns = new Map<string, number>();

  constructor(
    readonly name: Name,
    readonly setting: Setting,
    readonly child: Child<DriverMethods>,
    private readonly model: Child<ModelMethods>,
  ) {}

  /** Called again, it restarts on the same data. */
  start(variant: Variant): Promise<void> {
    return this.child.call("start", ENTRANTS[this.name].module.href, { ...this.setting, variant });
  }

  die(turn: number, reason: string): void {
    if (this.death) return;
    console.error(`  ${this.name} died ${turn ? `at turn ${turn}` : "as it started"}: ${reason}`);
    this.death = { turn, reason: reason.split("\n")[0] as string };
    this.child.kill();
  }

  turnsOf(session: string): number {
    return this.#turns.get(session) ?? 0;
  }

  /** The session's next turn. Resolves to nothing once the contender is dead. */
  async turn(session: string): Promise<Sample | undefined> {
    if (this.death) return undefined;
    const [id, turn] = [this.#idOf(session), this.turnsOf(session) + 1];
    try {
      const timed = await this.child.call("turn", id, turn);
      const firstAt = await this.#verify(tagOf(id, turn), turn, timed);
      this.#turns.set(session, turn);
      return { ms: timed.ms, firstMs: firstAt - timed.sentAt };
    } catch (error) {
      this.die(turn, messageOf(error));
      return undefined;
    }
  }

  /** Goes on until the session has had `last` turns, or `capMs` have passed. */
  async runTo(session: string, last: number, capMs = Infinity): Promise<Sample[]> {
    const samples: Sample[] = [];
    const deadline = performance.now() + capMs;
    while (!this.death && this.turnsOf(session) < last && performance.now() < deadline) {
      const sample = await this.turn(session);
      if (sample) samples.push(sample);
    }
    return samples;
  }

  async historyBytes(session: string): Promise<number | undefined> {
    const address = this.setting.temporalAddress;
    if (!address || this.turnsOf(session) === 0) return undefined;
    return historyBytes(address, `session/${this.#idOf(session)}`);
  }

  /** With indexes and free pages, and without the write-ahead log. */
  async databaseBytes(): Promise<number | undefined> {
    const { postgresUrl, folder } = this.setting;
    if (!ENTRANTS[this.name].database || this.#turns.size === 0) return undefined;
    if (postgresUrl) return Number(await askPostgres(postgresUrl, "SELECT pg_database_size(current_database())"));
    const db = new Database(join(folder, "data.db"), { readonly: true });
    try {
      return Number(db.pragma("page_count", { simple: true })) * Number(db.pragma("page_size", { simple: true }));
    } finally {
      db.close();
    }
  }

  /** Contenders share a namespace. */
  #idOf(session: string): string {
    return `${this.name}-${session}`;
  }

  /** Resolves to the time at which the work began. */
  async #verify(tag: string, turn: number, { activitiesAt, reply, toolRuns }: Timed): Promise<number> {
    if (isFloor(this.name)) {
      expect("the number of activities", activitiesAt.length, MODEL_CALLS + TOOL_CALLS);
      return activitiesAt[0] as number;
    }
    const seen = await this.model.call("take", tag);
    expect("the reply", reply, replyFor(tag));
    expect("the number of model calls", seen?.calls, MODEL_CALLS);
    expect("the number of tool runs", toolRuns, TOOL_CALLS);
    const { firstAt, earlierResults } = seen as Seen;
    const fitsWindow = turn <= TURNS_SENT_WHOLE && !tag.includes(BULKY);
    if (fitsWindow) expect("the number of earlier results", earlierResults, (turn - 1) * TOOL_CALLS);
    return firstAt;
  }
}
