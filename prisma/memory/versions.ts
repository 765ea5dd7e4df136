import type { SqlValue } from "../sql.js";
import { type Branch, isHeard } from "./branches.js";
import { type Metadata, type StoredEntry, toStored } from "./entries.js";
import { type Origin, originOf, sourceOf } from "./filter.js";
import type { Owner } from "./owners.js";
import { inBatches, type Tables } from "./tables.js";

export interface Version extends Origin {
  content: string;
  metadata: Metadata;
  status: "current" | "superseded" | "retired";
  /** ISO 8601. */
  at: string;
  /** When it stopped being current. ISO 8601. */
  endedAt?: string;
}

interface Row {
  status: Version["status"];
  at: number;
  ended_at: number;
  source: string | null;
  turn_id: string | null;
  metadata: string | null;
  content: string;
}

/** Copies an entry into its history, before it is removed. Without `retiredBy`, another version takes its place. */
export async function keepVersion(tx: Tables, key: number, at: Date, retiredBy?: Origin): Promise<void> {
  await tx.execute(
    `INSERT INTO memory_versions
       (key, owner, id, status, at, ended_at, source, turn_id, metadata, content, retired_source, retired_turn_id)
     SELECT key, owner, id, '${retiredBy ? "retired" : "superseded"}', at, ${at.getTime()}, source, turn_id, metadata, content, ?, ?
     FROM memories WHERE key = ${key}`,
    [sourceOf(retiredBy ?? {}), retiredBy?.turnId ?? null],
  );
}

/** Versions as the facts that they were, the oldest first. `condition` is SQL about the row `m`. */
export async function selectVersions(
  tables: Tables,
  { number }: Owner,
  condition: string,
  values: SqlValue[] = [],
): Promise<(StoredEntry & { retiredBy?: Origin })[]> {
  const rows = await tables.query<
    Row & { key: number; id: string; retired_source: string | null; retired_turn_id: string | null }
  >(`SELECT m.* FROM memory_versions m WHERE m.owner = ${number} AND ${condition} ORDER BY m.key`, values);
  return rows.map((row) => ({
    ...toStored({ ...row, kind: "fact", thread: null, position: null, speaker: null }),
    ...(row.status === "retired" && { retiredBy: originOf(row.retired_source, row.retired_turn_id) }),
  }));
}

export async function deleteVersions(tx: Tables, keys: number[]): Promise<void> {
  for (const batch of inBatches(keys)) await tx.execute(`DELETE FROM memory_versions WHERE key IN (${batch.join()})`);
}

/** The oldest first. */
export async function earlierVersions(tables: Tables, userId: string, id: string): Promise<Version[]> {
  const rows = await tables.query<Row>`
    SELECT status, at, ended_at, source, turn_id, metadata, content FROM memory_versions
    WHERE owner = (SELECT number FROM memory_owners WHERE user_id = ${userId}) AND id = ${id} ORDER BY key`;
  return rows.map((row) => ({
    content: row.content,
    metadata: JSON.parse(row.metadata ?? "{}"),
    status: row.status,
    at: new Date(row.at).toISOString(),
    endedAt: new Date(row.ended_at).toISOString(),
    ...originOf(row.source, row.turn_id),
  }));
}

/** The facts that only another session of the family has corrected or retired, as this one last heard them. */
export function listSupersededElsewhere(tables: Tables, owner: Owner, branch: Branch): Promise<StoredEntry[]> {
  const [isOwnHeard, ...values] = isHeard(branch);
  const [isRetirementHeard] = isHeard(branch, "n.retired_source", "n.retired_turn_id");
  const [isNewerHeard] = isHeard(branch, "n.source", "n.turn_id");
  const sameFact = `n.owner = ${owner.number} AND n.id = m.id`;
  const condition = `${isOwnHeard}
    AND NOT EXISTS (SELECT 1 FROM memories n WHERE ${sameFact} AND ${isNewerHeard})
    AND NOT EXISTS (SELECT 1 FROM memory_versions n WHERE ${sameFact} AND n.key > m.key AND ${isNewerHeard})
    AND NOT EXISTS (SELECT 1 FROM memory_versions n WHERE ${sameFact} AND n.status = 'retired' AND ${isRetirementHeard})
    AND NOT EXISTS (SELECT 1 FROM memories n WHERE ${sameFact} AND n.kind = 'turn')
    AND (m.status = 'retired' OR EXISTS (SELECT 1 FROM memories n WHERE ${sameFact})
      OR EXISTS (SELECT 1 FROM memory_versions n WHERE ${sameFact} AND n.key > m.key))`;
  return selectVersions(tables, owner, condition, [...values, ...values, ...values, ...values]);
}
