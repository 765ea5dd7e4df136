import type { Metadata } from "./entries.js";
import { type Origin, originOf } from "./filter.js";
import type { Tables } from "./tables.js";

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

/** Copies an entry into its history, before it is removed. */
export async function keepVersion(tx: Tables, key: number, status: "superseded" | "retired", at: Date): Promise<void> {
  await tx.execute(`
    INSERT INTO memory_versions (key, owner, id, status, at, ended_at, source, turn_id, metadata, content)
    SELECT key, owner, id, '${status}', at, ${at.getTime()}, source, turn_id, metadata, content
    FROM memories WHERE key = ${key}`);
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
