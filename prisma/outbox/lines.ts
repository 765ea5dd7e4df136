// A line is what one subscriber has yet to hear of one session. Only its first event is ever due, which keeps the order.
import { randomId } from "../../conversation/ids.js";
import type { Dialect, Queries } from "../drivers/driver.js";
import type { NewEvent, SessionRecord } from "../records.js";
import { type DeliveryRecord, deliveryTable, subscriptionTable } from "./tables.js";

export interface Writing {
  queries: Queries;
  dialect: Dialect;
}

export type Line = Pick<DeliveryRecord, "subscriber" | "sessionId">;

/** A column for the statement that locks a session, so that learning of subscribers costs no statement of its own. */
export const SUBSCRIBED_TYPES =
  "(SELECT string_agg(type, ' ') FROM (SELECT DISTINCT type FROM everloop_subscriptions) AS types) AS subscribed_types";

/**
 * Take it before changing these sessions' lines, and after any session's lock. It is a lock of its own, so that
 * deliveries never wait for a turn's transaction. SQLite has one writer anyway.
 */
export async function lockLines(tx: Writing, sessionIds: string[]): Promise<void> {
  if (tx.dialect === "sqlite") return;
  const keys = "SELECT hashtextextended(id, 0) AS key FROM json_array_elements_text(?::text::json) AS id ORDER BY key";
  const sql = `SELECT COUNT(pg_advisory_xact_lock(key)) FROM (${keys}) AS keys`;
  await deliveryTable.query(tx, sql, [JSON.stringify(sessionIds)]);
}

/** Makes the line's oldest event due, unless one is already. */
export async function advanceLine(tx: Writing, { subscriber, sessionId }: Line, now: Date): Promise<void> {
  const inLine = "FROM everloop_deliveries WHERE session_id = ? AND subscriber = ? AND stage";
  await deliveryTable.update(
    tx,
    { sessionId, subscriber, stage: "behind" },
    { stage: "new", dueAt: now },
    `AND cursor = (SELECT MIN(cursor) ${inLine} = 'behind') AND NOT EXISTS (SELECT 1 ${inLine} IN ('new', 'tried'))`,
    ...[sessionId, subscriber, sessionId, subscriber],
  );
}

/** Sorts by time. It ends at random because cursors repeat, after an erase or when a backup is restored. */
function newEventId(now: Date, cursor: number): string {
  return `evt_${now.getTime().toString(16).padStart(12, "0")}${cursor.toString(16).padStart(8, "0")}${randomId()}`;
}

/** Puts the events that have subscribers at the end of their lines, and resolves to those subscribers. */
export async function markEvents(
  tx: Writing & { session: SessionRecord; now: Date },
  emitted: NewEvent[],
  subscribedTypes: string | null,
): Promise<string[]> {
  const types = subscribedTypes?.split(" ") ?? [];
  const events = emitted.filter(({ body }) => types.includes(body.type));
  if (events.length === 0) return [];

  const { now } = tx;
  const { id: sessionId, userId, assistant } = tx.session;
  const subscriptions = await subscriptionTable.pick(tx, ["subscriber", "type"], {});
  const untried = { stage: "behind", failures: 0, holder: null, error: null, dueAt: now, createdAt: now } as const;
  const deliveries = events.flatMap(({ cursor, body }): DeliveryRecord[] => {
    const event = { id: newEventId(now, cursor), sessionId, cursor, userId, assistant, ...untried };
    return subscriptions.filter(({ type }) => type === body.type).map((wanted) => ({ ...event, ...wanted }));
  });
  const subscribers = [...new Set(deliveries.map(({ subscriber }) => subscriber))];
  await lockLines(tx, [sessionId]);
  await deliveryTable.insert(tx, deliveries);
  for (const subscriber of subscribers) await advanceLine(tx, { subscriber, sessionId }, now);
  return subscribers;
}

export async function eraseLines(tx: Writing, sessionId: string): Promise<void> {
  await lockLines(tx, [sessionId]);
  await deliveryTable.delete(tx, { sessionId });
}
