import { Context } from "@temporalio/activity";
import { LRUCache } from "lru-cache";
import type { Database } from "../../prisma/database.js";
import { readSession } from "../../prisma/store/scope.js";
import { findSession } from "../../prisma/store/sessions.js";
import type { SessionKey } from "../../protocol/decisions.js";
import { LIMITS } from "../../protocol/limits.js";
import { tryAgain } from "./durable.js";

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 15_000;
const KNOWN_SESSIONS = 10_000;

/**
 * Whether a user who holds `held` of something may take more while `free` is left. One user alone gets nine tenths,
 * two get 47% each, and so on: what is taken cannot be taken back, so some always stays free for a newcomer.
 */
export function isWithinShare(held: number, free: number): boolean {
  return held === 0 || held < LIMITS.heldPerFree * free;
}

/** Shares a worker's slots among users. */
export class FairSlots {
  private readonly users = new LRUCache<string, string>({ max: KNOWN_SESSIONS });
  private readonly held = new Map<string, number>();
  private taken = 0;

  constructor(
    private readonly db: Database,
    private readonly slots: number,
  ) {}

  /** A step beyond its user's share goes back to Temporal, where it holds no slot and another worker may take it. */
  async run<T>(key: SessionKey, work: () => Promise<T>): Promise<T> {
    const { isLocal, attempt } = Context.current().info;
    if (isLocal) return work();
    const user = this.users.get(key.incarnation) ?? (await this.readUser(key));
    if (!isWithinShare(this.held.get(user) ?? 0, this.slots - this.taken)) {
      const waitMs = Math.min(FIRST_WAIT_MS * 2 ** (attempt - 1), LONGEST_WAIT_MS) * (1 - Math.random() / 2);
      throw tryAgain("This user has their share of the worker's slots.", "SHARE_TAKEN", waitMs);
    }
    this.count(user, 1);
    try {
      return await work();
    } finally {
      this.count(user, -1);
    }
  }

  private async readUser({ sessionId, incarnation }: SessionKey): Promise<string> {
    const user = (await readSession(this.db, sessionId, findSession))?.userId ?? sessionId;
    this.users.set(incarnation, user);
    return user;
  }

  private count(user: string, change: number): void {
    this.taken += change;
    const held = (this.held.get(user) ?? 0) + change;
    if (held > 0) this.held.set(user, held);
    else this.held.delete(user);
  }
}
