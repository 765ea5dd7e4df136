// The full-text index. It only finds and counts terms: memory/ makes and scores them, the same for both databases.
import { hash } from "node:crypto";
import { conditionOf, type EntryFilter } from "./filter.js";
import { type Owner, ownsKey } from "./owners.js";
import { insertRows, type Tables } from "./tables.js";

/** What ranking knows of an entry before it is read. A fact has no thread. */
export type Site = [key: number, thread: number | null, position: number | null, asks: boolean | 0 | 1];

/** An entry of `length` words that has a term `count` times. */
export type Posting = [count: number, length: number, ...Site];

export const SITE_COLUMNS = "m.key, m.thread, m.position, m.asks";

// PostgreSQL keeps at most 255 positions of a term, and 1 MB for an entry.
const MAX_COUNT = 20;
const MAX_DISTINCT_TERMS = 15_000;
export const MIN_PREFIX_LENGTH = 3;
const MAX_PREFIX_LENGTH = 8;

/** A running FNV-1a hash of the first letters, so that terms which start alike have tokens which start alike. */
function tokenStartOf({ number }: Owner, term: string): string {
  let [start, state] = [`${number}x`, 0x811c9dc5 ^ number];
  for (let index = 0; index < Math.min(term.length, MAX_PREFIX_LENGTH); index++) {
    state = Math.imul(state ^ term.charCodeAt(index), 0x01000193);
    if (index + 1 < MIN_PREFIX_LENGTH) continue;
    const digits = (Math.imul(state ^ (state >>> 15), 0x85ebca6b) >>> 12).toString(32).padStart(4, "0");
    start += index + 1 === MIN_PREFIX_LENGTH ? digits : digits.slice(0, 2);
  }
  return start;
}

/**
 * Each owner has tokens of their own, so a search reads nothing of other users'. They are hashed: no text can be
 * taken for syntax, and the page boundaries that FTS5 keeps after a deletion spell no word. A change here needs a
 * migration that empties the index.
 */
function tokenOf(owner: Owner, term: string): string {
  return `${tokenStartOf(owner, term)}w${hash("sha1", `${owner.number} ${term}`).slice(0, 8)}`;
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

/** SQL for the postings of the rows `m` as one JSON text: thousands of rows take Prisma longer than the database. */
function postingsAsJson({ dialect }: Tables, count: string): string {
  return dialect === "sqlite"
    ? `json_group_array(json_array(${count}, m.length, ${SITE_COLUMNS}))`
    : `json_agg(json_build_array(${count}, m.length, ${SITE_COLUMNS}))::text`;
}

/** For each term, the entries that pass the filter and have it, or with `"prefix"` a term that starts with it. */
export async function findPostings(
  tables: Tables,
  owner: Owner,
  terms: string[],
  match: "whole" | "prefix",
  filter: EntryFilter,
): Promise<Posting[][]> {
  if (terms.length === 0) return [];
  const isWhole = match === "whole";
  const wanted = terms.map((term) => (isWhole ? tokenOf : tokenStartOf)(owner, term));
  const tokens = [...new Set(wanted)];
  const { sql, values } = conditionOf(tables.dialect, filter);
  const postings = postingsAsJson(tables, "i.count");
  const owned = ownsKey(owner, "t.key");
  const counts = isWhole
    ? `SELECT t.key, l.lexeme AS token, cardinality(l.positions) AS count
       FROM memory_terms t, unnest(ts_filter(setweight(t.terms, 'A', '{${tokens.join()}}'), '{a}')) l
       WHERE t.terms @@ '${tokens.join("|")}'::tsquery AND ${owned}`
    : tokens
        .map(
          (token) =>
            `SELECT t.key, '${token}' AS token, 1 AS count FROM memory_terms t
             WHERE t.terms @@ '${token}:*'::tsquery AND ${owned}`,
        )
        .join(" UNION ALL ");
  const rows = await tables.query<{ token: string; postings: string }>(
    tables.dialect === "sqlite"
      ? `SELECT t.value AS token, (
           SELECT ${postings} FROM (
             SELECT doc, ${isWhole ? "COUNT(*)" : 1} AS count FROM memory_terms_instances
             WHERE ${isWhole ? "term = t.value" : "term >= t.value AND term <= t.value || 'z'"} GROUP BY doc
           ) i CROSS JOIN memories m ON m.key = i.doc WHERE ${sql}
         ) AS postings FROM json_each('${JSON.stringify(tokens)}') t`
      : `SELECT i.token, ${postings} AS postings FROM (${counts}) i JOIN memories m ON m.key = i.key
         WHERE ${ownsKey(owner, "m.key")} AND ${sql} GROUP BY i.token`,
    values,
  );
  const byToken = new Map(rows.map((row) => [row.token, row.postings]));
  return wanted.map((token) => JSON.parse(byToken.get(token) ?? "[]"));
}

/** The entries that pass the filter and date from a period, as if that were a term. */
export async function findPostingsDuring(
  tables: Tables,
  owner: Owner,
  period: { after: Date; before: Date },
  filter: EntryFilter,
): Promise<Posting[]> {
  const { sql, values } = conditionOf(tables.dialect, filter);
  const [row] = await tables.query<{ postings: string | null }>(
    `SELECT ${postingsAsJson(tables, "1")} AS postings FROM memories m
     WHERE ${ownsKey(owner, "m.key")} AND ${conditionOf(tables.dialect, period).sql} AND ${sql}`,
    values,
  );
  return JSON.parse(row?.postings ?? "[]");
}
