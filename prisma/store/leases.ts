import type { Database } from "../database.js";
import type { Lease as Row } from "../generated/sqlite/client.js";
import { Table } from "./table.js";

export interface LeaseRecord extends Omit<Row, "activities"> {
  activities: string[];
}

export type Renewal = Pick<LeaseRecord, "workerId" | "renewedAt">;

const leaseTable = new Table<LeaseRecord, Row>("everloop_leases", ["activities"]);

export async function renewLease(db: Database, workerId: string, activities: string[]): Promise<void> {
  await db.express("write", (queries) =>
    leaseTable.upsert({ queries }, [{ workerId, activities, renewedAt: db.now() }], ["workerId"]),
  );
  // Without the lock, the lease only runs out sooner. So the next renewal does not wait for it.
  db.presence?.hold(workerId).catch(() => {});
}

export function listRenewals(db: Database): Promise<Renewal[]> {
  return db.express("read", (queries) => leaseTable.pick({ queries }, ["workerId", "renewedAt"], {}));
}

export function listLeases(db: Database): Promise<LeaseRecord[]> {
  return db.read((queries) => leaseTable.select({ queries }, {}));
}

/** Given `renewedAt`, only if it has not been renewed since. Resolves to whether this call ended it. */
export async function endLease(db: Database, workerId: string, renewedAt?: Date): Promise<boolean> {
  const ended = await db.express("write", (queries) => leaseTable.take({ queries }, { workerId, renewedAt }));
  if (ended.length > 0) db.presence?.forget(workerId);
  return ended.length > 0;
}
