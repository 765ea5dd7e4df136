import { sliceText } from "../conversation/text.js";
import type { Database } from "../prisma/database.js";
import { entriesByKey, type StoredEntry } from "../prisma/memory/entries.js";
import type { EntryFilter } from "../prisma/memory/filter.js";
import type { Owner } from "../prisma/memory/owners.js";
import { readTables } from "../prisma/memory/tables.js";
import type { Patience, SemanticIndex } from "./semantic-index.js";
import { rankByText, type Scores } from "./text-ranking.js";

/** What every user's memory in a process shares. */
export interface Store {
  db: Database;
  semantic: SemanticIndex | undefined;
}

export interface Search {
  query: string;
  limit: number;
  filter: EntryFilter;
  patience: Patience;
}

const MIN_DEPTH = 200;
const MAX_QUERY_LENGTH = 4000;

function shorten(query: string): string {
  if (query.length <= MAX_QUERY_LENGTH) return query;
  const half = MAX_QUERY_LENGTH / 2;
  return `${sliceText(query, 0, half)} ${sliceText(query, query.length - half)}`;
}

/** The mean of the sides that found anything, each scaled so that its best match has 1. */
function fuse(sides: (Scores | undefined)[]): Scores {
  const found = sides.filter((side): side is Scores => Boolean(side?.size));
  const fused: Scores = new Map();
  for (const side of found) {
    const best = [...side.values()].reduce((most, score) => Math.max(most, score));
    for (const [key, score] of side) fused.set(key, (fused.get(key) ?? 0) + score / best / found.length);
  }
  return fused;
}

/** The best matches by words and by meaning. Among equals, the newest comes first. */
export async function searchEntries(
  { db, semantic }: Store,
  owner: Owner,
  { query, limit, filter, patience }: Search,
): Promise<(StoredEntry & { score: number })[]> {
  const text = shorten(query).trim();
  if (text === "") return [];
  const depth = Math.max(MIN_DEPTH, 3 * limit);
  const scores = fuse(
    await Promise.all([
      semantic?.rank(owner, text, filter, depth, patience),
      readTables(db, (tables) => rankByText(tables, owner, text, filter, depth)),
    ]),
  );
  const ranked = [...scores].sort(([keyA, a], [keyB, b]) => b - a || keyB - keyA);
  const keys = ranked.slice(0, limit).map(([key]) => key);
  const entries = await readTables(db, (tables) => entriesByKey(tables, owner, keys));
  return entries
    .map((stored) => ({ ...stored, score: scores.get(stored.key) ?? 0 }))
    .sort((a, b) => b.score - a.score || b.key - a.key);
}
