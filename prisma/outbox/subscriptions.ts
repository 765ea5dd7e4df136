// Subscriptions outlive the workers that report them, so that events are marked while no worker runs.
import type { Database } from "../database.js";
import type { Subscription } from "../generated/sqlite/client.js";
import { SILENCE_MS } from "../store/workers.js";
import { discardDeliveries } from "./backlog.js";
import { subscriptionTable } from "./tables.js";

export interface SubscriptionRecord extends Subscription {
  /** Whether a running worker has it. */
  isRunning: boolean;
}

export async function reportSubscribers(db: Database, subscribers: { name: string; types: string[] }[]): Promise<void> {
  const fresh = { seenAt: db.now(), missingSince: null };
  const rows = subscribers
    .flatMap(({ name, types }) => types.map((type) => ({ subscriber: name, type, ...fresh })))
    // One order for all workers, or their row locks could deadlock.
    .sort((a, b) => (`${a.subscriber} ${a.type}` < `${b.subscriber} ${b.type}` ? -1 : 1));
  if (rows.length > 0) await db.write((queries) => subscriptionTable.upsert({ queries }, rows, ["subscriber", "type"]));
}

export async function listSubscriptions(db: Database, subscriber?: string): Promise<SubscriptionRecord[]> {
  const rows = await db.read((queries) =>
    subscriptionTable.select({ queries }, { subscriber }, "ORDER BY subscriber, type"),
  );
  return rows.map((row) => ({ ...row, isRunning: db.now().getTime() - row.seenAt.getTime() < SILENCE_MS }));
}

// Each change below names the time that it has read, and so misses a subscription that was reported meanwhile.

export async function noteMissing(db: Database, { subscriber, type, seenAt }: Subscription): Promise<void> {
  const where = { subscriber, type, seenAt };
  await db.write((queries) => subscriptionTable.update({ queries }, where, { missingSince: db.now() }));
}

/** Discards its backlog too, and resolves to how many events that was. If `signal` aborts, it stays to be ended again. */
export async function endSubscription(
  db: Database,
  { subscriber, type, seenAt }: Subscription,
  signal?: AbortSignal,
): Promise<number> {
  const discarded = await discardDeliveries(db, { subscriber, type }, signal);
  if (signal?.aborted) return discarded;
  await db.write((queries) => subscriptionTable.delete({ queries }, { subscriber, type, seenAt }));
  // Those that were marked meanwhile.
  return discarded + (await discardDeliveries(db, { subscriber, type }));
}
