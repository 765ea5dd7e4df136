import type { Json } from "../../protocol/json.js";
import type { SqlValue } from "../sql.js";
import { conditionOf, type EntryFilter, type Kind, type Origin, originOf, sourceOf } from "./filter.js";
import { type Owner, ownsKey } from "./owners.js";
import { inBatches, marks, type Tables } from "./tables.js";

export type Metadata = Record<string, Json>;

export interface Entry extends Origin {
  id: string;
  kind: Kind;
  content: string;
  metadata: Metadata;
  /** When it was said, or last corrected. ISO 8601. */
  at: string;
  speaker?: string;
}

/** Where a turn stands in its conversation. */
export interface Place {
  thread: number;
  position: number;
}

export interface StoredEntry {
  key: number;
  place: Place | undefined;
  entry: Entry;
}

interface Row {
  key: number;
  id: string;
  kind: Kind;
  thread: number | null;
  position: number | null;
  at: number;
  source: string | null;
  turn_id: string | null;
  speaker: string | null;
  metadata: string | null;
  content: string;
}

export function toStored(row: Row): StoredEntry {
  const { key, id, kind, content, thread, position, speaker } = row;
  return {
    key,
    place: thread === null || position === null ? undefined : { thread, position },
    entry: {
      id,
      kind,
      content,
      metadata: JSON.parse(row.metadata ?? "{}"),
      at: new Date(row.at).toISOString(),
      ...(speaker !== null && { speaker }),
      ...originOf(row.source, row.turn_id),
    },
  };
}

/** `rest` is a condition on the row `m`, with any order and limit. */
export async function selectEntries(
  tables: Tables,
  owner: Owner,
  rest: string,
  values: SqlValue[] = [],
): Promise<StoredEntry[]> {
  // An emptied owner's number can pass to another user between two reads, so the user is checked here once more.
  const rows = await tables.query<Row>(
    `SELECT m.key, m.id, m.kind, m.thread, m.position, m.at, m.source, m.turn_id, m.speaker, m.metadata, m.content
     FROM memories m
     WHERE EXISTS (SELECT 1 FROM memory_owners WHERE user_id = ? AND number = ${owner.number}) AND ${rest}`,
    [owner.userId, ...values],
  );
  return rows.map(toStored);
}

export async function entriesByKey(tables: Tables, owner: Owner, keys: number[]): Promise<StoredEntry[]> {
  if (keys.length === 0) return [];
  return selectEntries(tables, owner, `m.key IN (${keys.join()}) AND +m.owner = ${owner.number}`);
}

export async function entriesById(tables: Tables, owner: Owner, ids: string[]): Promise<StoredEntry[]> {
  const found: StoredEntry[] = [];
  for (const batch of inBatches(ids)) {
    found.push(
      ...(await selectEntries(tables, owner, `m.owner = ${owner.number} AND m.id IN (${marks(batch)})`, batch)),
    );
  }
  return found;
}

/** The most recently written first. */
export function listEntries(
  tables: Tables,
  owner: Owner,
  filter: EntryFilter,
  { limit, belowKey }: { limit: number; belowKey?: number },
): Promise<StoredEntry[]> {
  const { sql, values } = conditionOf(tables.dialect, filter);
  const keys = ownsKey(owner, "m.key", { below: belowKey });
  const owned = filter.kind ? `m.owner = ${owner.number} AND ${keys}` : keys;
  return selectEntries(tables, owner, `${owned} AND ${sql} ORDER BY m.key DESC LIMIT ${limit}`, values);
}

export async function entryAt(tables: Tables, owner: Owner, place: Place): Promise<StoredEntry | undefined> {
  const [found] = await selectEntries(tables, owner, `m.thread = ${place.thread} AND m.position = ${place.position}`);
  return found;
}

/** The place of a conversation's last turn. */
export async function lastPlace(tables: Tables, owner: Owner, origin: Origin): Promise<Place | undefined> {
  const [place] = await tables.query<Place>(
    `SELECT thread, position FROM memories WHERE thread = (
       SELECT thread FROM memories WHERE source = ? AND owner = ${owner.number} AND thread IS NOT NULL LIMIT 1
     ) ORDER BY position DESC LIMIT 1`,
    sourceOf(origin),
  );
  return place;
}
