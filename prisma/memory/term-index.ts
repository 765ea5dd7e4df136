// The full-text index. It only finds and counts terms: memory/ makes and scores them, the same for both databases.
import { hash } from "node:crypto";
import type { Place } from "./entries.js";
import { conditionOf, type EntryFilter } from "./filter.js";
import { type Owner, ownsKey } from "./owners.js";
import { insertRows, type Tables } from "./tables.js";

/** An entry that has a term `count` times. A fact has no thread. */
export type Posting = [
  key: number,
  count: number,
  length: number,
  thread: number | null,
  position: number | null,
  asks: boolean | 0 | 1,
];

export interface Candidate extends Partial<Place> {
  key: number;
  speaker: string | null;
}

// PostgreSQL keeps at most 255 positions of a term, and 1 MB for an entry.
const MAX_COUNT = 20;
const MAX_DISTINCT_TERMS = 15_000;

/**
 * Each owner has tokens of their own, so a search reads nothing of other users'. They are hashed: no text can be
 * taken for syntax, and the page boundaries that FTS5 keeps after a deletion spell no word.
 */
function tokenOf({ number }: Owner, term: string): string {
  return `${number}x${hash("sha1", `${number} ${term}`).slice(0, 9)}`;
}

function countTokens(owner: Owner, terms: string[]): [token: string, count: number][] {
  const counts = new Map<string, number>();
  for (const term of terms) counts.set(term, Math.min(MAX_COUNT, (counts.get(term) ?? 0) + 1));
  return [...counts].slice(0, MAX_DISTINCT_TERMS).map(([term, count]) => [tokenOf(owner, term), count]);
}

export function indexTerms(tx: Tables, owner: Owner, documents: { key: number; terms: string[] }[]): Promise<void> {
  const spell = ([token, count]: [string, number]): string =>
    tx.dialect === "sqlite"
      ? `${token} `.repeat(count)
      : `${token}:${Array.from({ length: count }, (_, index) => index + 1).join()} `;
  return insertRows(
    tx,
    tx.dialect === "sqlite" ? "memory_terms (rowid, terms)" : "memory_terms (key, terms)",
    documents.map(({ key, terms }) => [BigInt(key), countTokens(owner, terms).map(spell).join("")]),
  );
}

export async function unindexTerms(tx: Tables, { number }: Owner, keys: number[]): Promise<void> {
  if (tx.dialect === "postgresql") {
    await tx.execute(`DELETE FROM memory_terms WHERE key IN (${keys.join()})`);
    return;
  }
  // FTS5 must be told an entry's exact tokens. They are read from the index itself, because analysing the text
  // again could give others under a newer Unicode or stemmer.
  await tx.execute(`
    INSERT INTO memory_terms (memory_terms, rowid, terms)
    SELECT 'delete', doc, group_concat(term, ' ') FROM memory_terms_instances
    WHERE term >= '${number}x' AND term <= '${number}y' AND doc IN (${keys.join()}) GROUP BY doc`);
}

/** For each term, the entries that have it and pass the filter. */
export async function findPostings(
  tables: Tables,
  owner: Owner,
  terms: string[],
  filter: EntryFilter,
): Promise<Posting[][]> {
  if (terms.length === 0) return [];
  const tokens = terms.map((term) => tokenOf(owner, term));
  const { sql, values } = conditionOf(tables.dialect, filter);
  // One JSON text for each term, since thousands of rows take Prisma longer than the query takes the database.
  const rows = await tables.query<{ token: string; postings: string }>(
    tables.dialect === "sqlite"
      ? `SELECT t.value AS token, (
           SELECT json_group_array(json_array(m.key, i.count, m.length, m.thread, m.position, m.asks))
           FROM (SELECT doc, COUNT(*) AS count FROM memory_terms_instances WHERE term = t.value GROUP BY doc) i
           CROSS JOIN memories m ON m.key = i.doc WHERE ${sql}
         ) AS postings FROM json_each('${JSON.stringify(tokens)}') t`
      : `SELECT i.lexeme AS token,
           json_agg(json_build_array(m.key, cardinality(i.positions), m.length, m.thread, m.position, m.asks))::text
             AS postings
         FROM memory_terms t JOIN memories m ON m.key = t.key,
           unnest(ts_filter(setweight(t.terms, 'A', '{${tokens.join()}}'), '{a}')) i
         WHERE t.terms @@ '${tokens.join("|")}'::tsquery AND ${ownsKey(owner, "t.key")} AND ${ownsKey(owner, "m.key")}
           AND ${sql}
         GROUP BY i.lexeme`,
    values,
  );
  const byToken = new Map(rows.map((row) => [row.token, row.postings]));
  return tokens.map((token) => JSON.parse(byToken.get(token) ?? "[]"));
}

/** The turns at these places that pass the filter. */
export async function findTurnsAt(tables: Tables, places: Place[], filter: EntryFilter): Promise<Candidate[]> {
  if (places.length === 0) return [];
  const { sql, values } = conditionOf(tables.dialect, filter);
  return tables.query<Candidate>(
    `SELECT m.key, m.thread, m.position, m.speaker
     FROM (VALUES ${places.map(({ thread, position }) => `(${thread},${position})`).join()}) p CROSS JOIN memories m
     WHERE m.thread = p.column1 AND m.position = p.column2 AND ${sql}`,
    values,
  );
}
