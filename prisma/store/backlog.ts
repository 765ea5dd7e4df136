import type { Database } from "../database.js";
import { turnTable } from "./turns.js";

export interface Backlog {
  queued: number;
  running: number;
}

/** The open turns of every session. The condition is written out, so that it matches the index `turns_open`. */
export async function readBacklog(db: Database): Promise<Backlog> {
  const sql = "SELECT status, COUNT(*) AS turns FROM turns WHERE status IN ('queued', 'running') GROUP BY status";
  const rows = await db.read((queries) =>
    turnTable.query<{ status: keyof Backlog; turns: number | bigint }>({ queries }, sql),
  );
  return { queued: 0, running: 0, ...Object.fromEntries(rows.map(({ status, turns }) => [status, Number(turns)])) };
}
