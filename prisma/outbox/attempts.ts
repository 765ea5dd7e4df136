// How a worker takes deliveries, keeps them while it works, and reports back.
import { randomId } from "../../conversation/ids.js";
import type { OutboxEvent } from "../../protocol/outbox.js";
import type { Database } from "../database.js";
import { listEvents } from "../store/events.js";
import { readSession } from "../store/scope.js";
import type { Reach, Where } from "../store/table.js";
import { advanceLine, lockLines } from "./lines.js";
import { type DeliveryRecord, deliveryTable } from "./tables.js";

/** How long a killed worker keeps its deliveries. */
export const HOLD_MS = 10_000;
/** How long a line waits for a worker that has its first event's type. It bridges a restart. */
const PATIENCE_MS = 60_000;

export interface Claim extends DeliveryRecord {
  holder: string;
  /** Whether the attempt before this one never reported back. */
  wasCutOff: boolean;
}

export interface Wanted {
  subscriber: string;
  types: string[];
  /** How many to take in all, and how many of them may have been tried before. */
  room: number;
  roomForRetries: number;
  createdBefore?: Date;
}

const after = (time: Date, ms: number): Date => new Date(time.getTime() + ms);

/** Those of the wanted types, and of types that no worker has any longer, which would otherwise block their lines. */
function selectDue(
  reach: Reach,
  { subscriber, types, createdBefore }: Wanted,
  stage: Where<DeliveryRecord>["stage"],
  now: Date,
  rest: string,
): Promise<DeliveryRecord[]> {
  const awaited =
    "SELECT type FROM everloop_subscriptions WHERE subscriber = ? AND (missing_since IS NULL OR missing_since > ?)";
  return deliveryTable.select(
    reach,
    { subscriber, stage, dueAt: { below: after(now, 1) }, createdAt: { below: createdBefore } },
    `AND (type IN (${types.map(() => "?")}) OR type NOT IN (${awaited})) ${rest}`,
    ...[...types, subscriber, after(now, -PATIENCE_MS)],
  );
}

/** Takes due deliveries, the longest due first. When there are none, it only reads. */
export async function claimDeliveries(db: Database, wanted: Wanted): Promise<Claim[]> {
  const { subscriber, room, roomForRetries } = wanted;
  const stages: DeliveryRecord["stage"][] = roomForRetries > 0 ? ["new", "tried"] : ["new"];
  if ((await db.read((queries) => selectDue({ queries }, wanted, stages, db.now(), "LIMIT 1"))).length === 0) return [];

  return db.write(async (queries) => {
    const now = db.now();
    const lock = db.dialect === "postgresql" ? "FOR UPDATE SKIP LOCKED" : "";
    const first = (stage: DeliveryRecord["stage"], count: number): Promise<DeliveryRecord[]> =>
      selectDue({ queries }, wanted, stage, now, `ORDER BY due_at LIMIT ${count} ${lock}`);
    const retries = await first("tried", Math.min(room, roomForRetries));
    const due = [...retries, ...(await first("new", room - retries.length))];
    const holder = randomId();
    const held = { stage: "tried", holder, dueAt: after(now, HOLD_MS) } as const;
    await deliveryTable.update({ queries }, { subscriber, id: due.map(({ id }) => id) }, held);
    return due.map((row) => ({ ...row, holder, wasCutOff: row.holder !== null }));
  });
}

export async function extendClaims(db: Database, subscriber: string, claims: Claim[]): Promise<void> {
  const where = { subscriber, id: claims.map(({ id }) => id), holder: claims.map(({ holder }) => holder) };
  await db.write((queries) => deliveryTable.update({ queries }, where, { dueAt: after(db.now(), HOLD_MS) }));
}

/** Resolves to `undefined` when the event has gone, or the claim has. */
export function readClaimedEvent(db: Database, claim: Claim): Promise<OutboxEvent | undefined> {
  const { subscriber, id, holder, sessionId, cursor, userId, assistant } = claim;
  return readSession(db, sessionId, async (scope) => {
    const [event] = await listEvents(scope, { after: cursor - 1, limit: 1 });
    // Asked afterwards, because an erased session's id and cursors can be used again, by another user.
    const isHeld = (await deliveryTable.count(scope, { subscriber, id, holder })) > 0;
    if (event?.cursor !== cursor || !isHeld) return undefined;
    const delegate = "sessionId" in event && { delegate: event.sessionId };
    return { assistant, ...event, ...delegate, id, sessionId, userId } as OutboxEvent;
  });
}

export type Outcome =
  | { type: "done" }
  /** The worker stopped. That counts as no failure. */
  | { type: "released" }
  /** Without `retryInMs`, the event leaves its line and waits to be sent again. */
  | { type: "failed"; error: string; retryInMs?: number };

function changesAfter(outcome: Exclude<Outcome, { type: "done" }>, claim: Claim, now: Date): Partial<DeliveryRecord> {
  if (outcome.type === "released") return { holder: null, stage: claim.stage, dueAt: now };
  const { error, retryInMs } = outcome;
  const stage = retryInMs === undefined ? "failed" : "tried";
  return { holder: null, stage, dueAt: after(now, retryInMs ?? 0), failures: claim.failures + 1, error };
}

/** Changes nothing if another attempt has taken the delivery meanwhile. */
export function settleClaim(db: Database, claim: Claim, outcome: Outcome): Promise<void> {
  const { subscriber, id, holder } = claim;
  return db.write(async (queries) => {
    const [tx, now] = [{ queries, dialect: db.dialect }, db.now()];
    await lockLines(tx, [claim.sessionId]);
    if (outcome.type === "done") await deliveryTable.delete(tx, { subscriber, id, holder });
    else await deliveryTable.update(tx, { subscriber, id, holder }, changesAfter(outcome, claim, now));
    await advanceLine(tx, claim, now);
  });
}
