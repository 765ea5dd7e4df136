// What an operator sees of the deliveries, and does with them.
import type { Database } from "../database.js";
import type { Where } from "../store/table.js";
import { advanceLine, lockLines, type Writing } from "./lines.js";
import { type DeliveryRecord, deliveryTable } from "./tables.js";

/** Each takes a lock, and turns wait for SQLite's one writer. */
const LINES_PER_TRANSACTION = 100;

export type Selection = Pick<DeliveryRecord, "subscriber"> & Where<Omit<DeliveryRecord, "subscriber">>;

/** For each subscriber that has a backlog. */
export async function countDeliveries(db: Database): Promise<Map<string, { pending: number; failed: number }>> {
  const sql = `SELECT subscriber, COUNT(*) AS total, COUNT(*) FILTER (WHERE stage = 'failed') AS failed
    FROM everloop_deliveries GROUP BY subscriber`;
  const rows = await db.read((queries) =>
    deliveryTable.query<{ subscriber: string; total: number | bigint; failed: number | bigint }>({ queries }, sql),
  );
  return new Map(
    rows.map(({ subscriber, total, failed }) => [
      subscriber,
      { pending: Number(total) - Number(failed), failed: Number(failed) },
    ]),
  );
}

/** Oldest first. */
export function listDeliveries(db: Database, where: Selection, limit: number): Promise<DeliveryRecord[]> {
  return db.read((queries) => deliveryTable.select({ queries }, where, `ORDER BY id LIMIT ${limit}`));
}

/** Applies `change` to the selected rows, some lines at a time, and resolves to how many rows they were. */
async function changeLines(
  db: Database,
  selection: Selection,
  change: (tx: Writing, rows: Selection) => Promise<void>,
  signal?: AbortSignal,
): Promise<number> {
  const found = await db.read((queries) =>
    deliveryTable.pick({ queries }, ["sessionId"], selection, "GROUP BY session_id"),
  );
  let changed = 0;
  for (let start = 0; start < found.length && !signal?.aborted; start += LINES_PER_TRANSACTION) {
    const sessionIds = found.slice(start, start + LINES_PER_TRANSACTION).map(({ sessionId }) => sessionId);
    changed += await db.write(async (queries) => {
      const tx = { queries, dialect: db.dialect };
      const rows = { ...selection, sessionId: sessionIds };
      await lockLines(tx, sessionIds);
      const count = await deliveryTable.count(tx, rows);
      await change(tx, rows);
      for (const sessionId of sessionIds) await advanceLine(tx, { subscriber: rows.subscriber, sessionId }, db.now());
      return count;
    });
  }
  return changed;
}

/** Gives each a fresh set of attempts, from now and in its old place in line. One that is being sent is left alone. */
export function resendDeliveries(db: Database, selection: Selection): Promise<number> {
  return changeLines(db, { ...selection, holder: null }, async (tx, rows) => {
    await deliveryTable.update(tx, rows, { stage: "behind", failures: 0 });
    // A later event that waits for a retry makes way.
    const { subscriber, sessionId } = rows;
    await deliveryTable.update(
      tx,
      { subscriber, sessionId, stage: ["new", "tried"], holder: null },
      { stage: "behind" },
    );
  });
}

export function discardDeliveries(db: Database, selection: Selection, signal?: AbortSignal): Promise<number> {
  return changeLines(db, selection, (tx, rows) => deliveryTable.delete(tx, rows), signal);
}
