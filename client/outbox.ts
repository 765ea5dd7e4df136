import { z } from "zod";
import { idSchema, validate } from "../conversation/validate.js";
import {
  countDeliveries,
  discardDeliveries,
  listDeliveries,
  resendDeliveries,
  type Selection,
} from "../prisma/outbox/backlog.js";
import { endSubscription, listSubscriptions } from "../prisma/outbox/subscriptions.js";
import type { DeliveryRecord } from "../prisma/outbox/tables.js";
import { EverloopError } from "../protocol/errors.js";
import type { Link } from "./link.js";

export interface SubscriberInfo {
  name: string;
  /** The types of event that are kept for it. */
  events: string[];
  /** Those of them that no running worker has. */
  missing: string[];
  /** How many events it has yet to hear. */
  pending: number;
  /** How many have used up their attempts, and wait for `resend` or `discard`. */
  failed: number;
}

export interface Delivery {
  /** The event's id. */
  id: string;
  type: string;
  sessionId: string;
  cursor: number;
  status: "pending" | "failed";
  /** How many attempts have failed. */
  failures: number;
  /** Why the last one did. */
  error?: string;
  /** ISO 8601. Absent unless it is first in its session's line and waits for a retry. */
  retryAt?: string;
  createdAt: string;
}

/** Picks from a subscriber's backlog. With no field, it picks everything. */
export interface DeliveryFilter {
  id?: string;
  sessionId?: string;
  status?: Delivery["status"];
}

export interface BacklogOptions extends Omit<DeliveryFilter, "id"> {
  /** Default: 50. */
  limit?: number;
  /** The id of the last event on the page before. */
  after?: string;
}

export const deliveryFilterSchema = z.strictObject({
  id: idSchema.optional(),
  sessionId: idSchema.optional(),
  status: z.enum(["pending", "failed"]).optional(),
});

const backlogSchema = deliveryFilterSchema
  .omit({ id: true })
  .extend({ limit: z.int().min(1).default(50), after: idSchema.optional() });

const STAGES: Record<Delivery["status"], DeliveryRecord["stage"][]> = {
  pending: ["behind", "new", "tried"],
  failed: ["failed"],
};

function toDelivery(row: DeliveryRecord): Delivery {
  const { id, type, sessionId, cursor, stage, failures, error } = row;
  return {
    id,
    type,
    sessionId,
    cursor,
    status: stage === "failed" ? "failed" : "pending",
    failures,
    ...(error !== null && { error }),
    ...(stage === "tried" && row.holder === null && { retryAt: row.dueAt.toISOString() }),
    createdAt: row.createdAt.toISOString(),
  };
}

/** The events that `onEvent` handlers and webhooks have yet to hear. It needs no worker and no Temporal. */
export class Outbox {
  readonly #link: Link;

  constructor(link: Link) {
    this.#link = link;
  }

  /**
   * @example
   * for (const { name, pending, failed } of await client.outbox.subscribers()) console.log(name, pending, failed);
   */
  async subscribers(): Promise<SubscriberInfo[]> {
    const { db } = this.#link;
    const [subscriptions, counts] = await Promise.all([listSubscriptions(db), countDeliveries(db)]);
    return [...new Set([...subscriptions.map(({ subscriber }) => subscriber), ...counts.keys()])].map((name) => {
      const own = subscriptions.filter(({ subscriber }) => subscriber === name);
      return {
        name,
        events: own.map(({ type }) => type),
        missing: own.filter(({ isRunning }) => !isRunning).map(({ type }) => type),
        ...(counts.get(name) ?? { pending: 0, failed: 0 }),
      };
    });
  }

  /**
   * One page of what a subscriber has not heard, the oldest first.
   * @example
   * for (const { id, error } of await client.outbox.backlog("crm", { status: "failed" })) console.log(id, error);
   * @throws EverloopError `SUBSCRIBER_NOT_FOUND`
   */
  async backlog(subscriber: string, options: BacklogOptions = {}): Promise<Delivery[]> {
    const { limit, after, ...filter } = validate(backlogSchema, options, "INVALID_ARGUMENT", "An option of backlog");
    const selection = { ...(await this.#select(subscriber, filter)), id: { above: after } };
    return (await listDeliveries(this.#link.db, selection, limit)).map(toDelivery);
  }

  /**
   * Has events of the backlog tried again now, under their old ids and with fresh attempts. Resolves to how many.
   * @example
   * await client.outbox.resend("crm");
   * @throws EverloopError `SUBSCRIBER_NOT_FOUND`
   */
  async resend(subscriber: string, filter: DeliveryFilter = {}): Promise<number> {
    return resendDeliveries(this.#link.db, await this.#select(subscriber, filter));
  }

  /**
   * Drops events from the backlog for good, which lets later ones go ahead. Resolves to how many.
   * @example
   * await client.outbox.discard("crm", { status: "failed" });
   * @throws EverloopError `SUBSCRIBER_NOT_FOUND`
   */
  async discard(subscriber: string, filter: DeliveryFilter = {}): Promise<number> {
    return discardDeliveries(this.#link.db, await this.#select(subscriber, filter));
  }

  /**
   * Stops keeping the subscriber's `missing` types, and discards their backlog. Resolves to how many events that was.
   * @example
   * await client.outbox.unsubscribe("crm");
   * @throws EverloopError `SUBSCRIBER_NOT_FOUND`, or `SUBSCRIBER_CONFLICT` while running workers have all its types.
   */
  async unsubscribe(subscriber: string): Promise<number> {
    const { db } = this.#link;
    const everything = await this.#select(subscriber, {});
    const subscriptions = await listSubscriptions(db, subscriber);
    if (subscriptions.length === 0) return discardDeliveries(db, everything);
    const missing = subscriptions.filter(({ isRunning }) => !isRunning);
    if (missing.length === 0) {
      throw new EverloopError(
        "SUBSCRIBER_CONFLICT",
        `A running worker has "${subscriber}". Take it out of the settings first. A stopped worker counts for 20 s.`,
      );
    }
    let discarded = 0;
    for (const subscription of missing) discarded += await endSubscription(db, subscription);
    return discarded;
  }

  async #select(name: string, filter: DeliveryFilter): Promise<Selection> {
    const { db } = this.#link;
    const subscriber = validate(idSchema, name, "INVALID_ARGUMENT", "The subscriber's name");
    const { status, ...fields } = validate(deliveryFilterSchema, filter, "INVALID_ARGUMENT", "The filter");
    const isSubscribed = (await listSubscriptions(db, subscriber)).length > 0;
    if (isSubscribed || (await listDeliveries(db, { subscriber }, 1)).length > 0) {
      return { subscriber, ...fields, stage: status && STAGES[status] };
    }
    const known = (await this.subscribers()).map(({ name }) => name).join(", ");
    const remedy = known ? `Use one of: ${known}.` : "Start a worker with onEvent or webhooks first.";
    // The given name stays out, since people may pass a webhook's whole address.
    throw new EverloopError("SUBSCRIBER_NOT_FOUND", `No subscriber has that name. ${remedy}`);
  }
}
