// What a model call costs its user and its tenant: reserved before the call, and settled in its commit.
import { setTimeout as delay } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { type Budget, type PeriodLimit, withCost } from "../../assistant/budget.js";
import { randomId } from "../../conversation/ids.js";
import { maxTokensOf } from "../../models/prompt.js";
import { type ModelTarget, modelNameOf } from "../../models/types.js";
import type { Database } from "../../prisma/database.js";
import { type Expense, recordExpense, userDigestOf } from "../../prisma/ledger/entries.js";
import {
  type Account,
  type Amount,
  dropReservation,
  lockAccounts,
  putReservation,
  type ReservationKey,
  readAccount,
  renewReservation,
  sumSpent,
} from "../../prisma/ledger/reservations.js";
import type { SessionRecord } from "../../prisma/records.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Usage } from "../../protocol/usage.js";
import { retryDuringOutage } from "./durable.js";

/** How long a killed worker's reservation holds others up, unless the retry of its step takes it over sooner. */
const HOLD_MS = 20_000;
const RENEW_MS = 5000;
const PAUSE_MS = { first: 25, longest: 1000 };
/** Longer than a transaction can last, so no entry can still appear that is older than this. */
const SETTLED_MS = 3 * 60_000;
const NOTHING: Amount = { totalTokens: 0, cost: 0 };

interface Limit extends PeriodLimit {
  account: Account;
}

/** What an account had spent in its period before `until`. */
interface Subtotal extends Amount {
  until: Date;
}

export type Subtotals = LRUCache<string, Subtotal>;

/** They lapse, in case the database was restored from a backup. */
export function createSubtotals(): Subtotals {
  return new LRUCache({ max: 10_000, ttl: 3600_000, noUpdateTTL: true });
}

function add(a: Amount, b: Partial<Amount>): Amount {
  return { totalTokens: a.totalTokens + (b.totalTokens ?? 0), cost: a.cost + (b.cost ?? 0) };
}

function reaches({ totalTokens, cost }: Amount, limit: PeriodLimit): boolean {
  return totalTokens >= (limit.tokens ?? Infinity) || cost >= (limit.cost ?? Infinity);
}

function startOf(period: PeriodLimit["period"], now: Date): Date {
  return new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth(), period === "month" ? 1 : now.getUTCDate()));
}

function limitsOf({ userId, tenantId }: SessionRecord, budgets: Budget[]): Limit[] {
  return [...new Set(budgets)].flatMap(({ perUser, perTenant }): Limit[] => [
    ...(perUser ? [{ ...perUser, account: { column: "user_digest", id: userDigestOf(userId) } } as const] : []),
    ...(perTenant && tenantId ? [{ ...perTenant, account: { column: "tenant_id", id: tenantId } } as const] : []),
  ]);
}

/** One session's calls of one kind, one after another. Without limits it runs no statement but the ledger's. */
export class Spending implements AsyncDisposable {
  private readonly limits: Limit[];
  private readonly key: ReservationKey;
  private held: { renewal: NodeJS.Timeout; standing: [Limit, spent: Amount][] } | undefined;

  constructor(
    private readonly worker: { db: Database; subtotals: Subtotals },
    private readonly session: SessionRecord,
    lane: "turn" | "memory" | "title",
    /** Those that hold for the session. Of their prices, the first counts. */
    private readonly budgets: Budget[],
  ) {
    this.limits = limitsOf(session, budgets);
    this.key = { sessionId: session.id, lane, holder: this.limits.length > 0 ? randomId() : "" };
  }

  get isHeld(): boolean {
    return this.held !== undefined;
  }

  priced(usage: Usage, model: string): Usage {
    return withCost(usage, this.budgets.map(({ prices }) => prices?.[model]).find(Boolean));
  }

  /**
   * Resolves to false when a limit is spent. While only other calls' reservations stand in the way, it waits for them,
   * since they mostly spend less than they hold.
   */
  async reserve(target: ModelTarget, promptTokens: number, signal: AbortSignal): Promise<boolean> {
    if (this.limits.length === 0 || this.held) return true;
    const completionTokens = maxTokensOf(target) ?? LIMITS.reservedReplyTokens;
    const most = { promptTokens, completionTokens, totalTokens: promptTokens + completionTokens };
    const amount = add(NOTHING, this.priced(most, modelNameOf(target)));
    for (let pauseMs = PAUSE_MS.first; ; pauseMs = Math.min(pauseMs * 2, PAUSE_MS.longest)) {
      const found = await retryDuringOutage(signal, () => this.tryToReserve(amount));
      if (found === "spent") return false;
      if (found !== "reserved by others") {
        this.held = { standing: found, renewal: setInterval(() => this.renew(), RENEW_MS).unref() };
        return true;
      }
      await delay(pauseMs * (0.5 + Math.random()), undefined, { signal });
    }
  }

  /** Whether the call that holds the reservation has used up a limit, with this usage. */
  isSpentBy(usage: Usage): boolean {
    return this.held?.standing.some(([limit, spent]) => reaches(add(spent, usage), limit)) ?? false;
  }

  async settle(tx: SessionTransaction, expense: Expense): Promise<void> {
    await recordExpense(tx, expense);
    if (this.held) await dropReservation(tx, this.key);
  }

  /** Gives back what no commit has settled. */
  async release(): Promise<void> {
    if (!this.held) return;
    clearInterval(this.held.renewal);
    this.held = undefined;
    // If this fails, the reservation lapses.
    await this.worker.db.write((queries) => dropReservation({ queries }, this.key)).catch(() => {});
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  private renew(): void {
    const { db } = this.worker;
    renewReservation(db, this.key, new Date(db.now().getTime() + HOLD_MS)).catch(() => {});
  }

  private async tryToReserve(amount: Amount): Promise<"spent" | "reserved by others" | [Limit, Amount][]> {
    const { db } = this.worker;
    const earlier = await Promise.all(this.limits.map(async (limit) => [limit, await this.subtotalOf(limit)] as const));
    return db.write(async (queries) => {
      const tx = { queries, dialect: db.dialect };
      await lockAccounts(
        tx,
        this.limits.map(({ account }) => account),
      );
      const now = db.now();
      const standing: [Limit, Amount][] = [];
      let hasRoom = true;
      for (const [limit, subtotal] of earlier) {
        const account = await readAccount(tx, limit.account, { since: subtotal.until, now, except: this.key });
        const spent = add(subtotal, account.spent);
        if (reaches(spent, limit)) return "spent";
        hasRoom &&= !reaches(add(spent, account.reserved), limit);
        standing.push([limit, spent]);
      }
      if (!hasRoom) return "reserved by others";
      const payer = { tenantId: this.session.tenantId, userDigest: userDigestOf(this.session.userId) };
      await putReservation(tx, { ...this.key, ...payer, ...amount, heldUntil: new Date(now.getTime() + HOLD_MS) });
      return standing;
    });
  }

  /** A tenant's month can have millions of entries, so only the last minutes' are read under the lock. */
  private async subtotalOf({ account, period }: Limit): Promise<Subtotal> {
    const { db, subtotals } = this.worker;
    const start = startOf(period, db.now());
    const key = `${start.getTime()} ${account.id}`;
    // A user's entries are few, and erasing the user takes them away.
    if (account.column === "user_digest") return { ...NOTHING, until: start };
    const known = subtotals.get(key) ?? { ...NOTHING, until: start };
    const until = new Date(db.now().getTime() - SETTLED_MS);
    if (until.getTime() - known.until.getTime() < RENEW_MS) return known;
    const subtotal = { ...add(known, await sumSpent(db, account, known.until, until)), until };
    subtotals.set(key, subtotal);
    return subtotal;
  }
}
