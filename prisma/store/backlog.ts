import type { Database } from "../database.js";
import { sqlOn } from "../sql.js";

export interface Backlog {
  queued: number;
  running: number;
}

/** The open turns of every session. The condition is written out, so that it matches the index `turns_open`. */
export async function readBacklog(db: Database): Promise<Backlog> {
  const rows = await db.read(
    (reader) => sqlOn(reader, db.dialect).query<{ status: keyof Backlog; turns: number | bigint }>`
      SELECT status, COUNT(*) AS turns FROM turns WHERE status IN ('queued', 'running') GROUP BY status`,
  );
  return { queued: 0, running: 0, ...Object.fromEntries(rows.map(({ status, turns }) => [status, Number(turns)])) };
}
