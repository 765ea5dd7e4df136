import { sliceText } from "../conversation/text.js";
import type { Database } from "../prisma/database.js";
import { entriesByKey, type StoredEntry } from "../prisma/memory/entries.js";
import type { EntryFilter } from "../prisma/memory/filter.js";
import type { Owner } from "../prisma/memory/owners.js";
import { readTables } from "../prisma/memory/tables.js";
import { measureSpeakers } from "../prisma/memory/turns.js";
import type { Patience } from "./model-calls.js";
import { rank } from "./ranking.js";
import { completeIndex } from "./reindex.js";
import { type Clock, periodsIn } from "./relative-dates.js";
import { RERANKED_MATCHES, type Reranker } from "./reranker.js";
import type { SemanticIndex } from "./semantic-index.js";
import { addressSpeakers, weighSpeakers } from "./speakers.js";
import { matchWords } from "./word-matches.js";

/** What every user's memory in a process shares. */
export interface Store {
  db: Database;
  semantic: SemanticIndex | undefined;
  reranker: Reranker | undefined;
}

export interface Search extends Clock {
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

/** The best matches by words and by meaning. Among equals, the newest comes first. */
export async function searchEntries(
  { db, semantic, reranker }: Store,
  owner: Owner,
  { query, limit, filter, patience, ...clock }: Search,
): Promise<(StoredEntry & { score: number })[]> {
  const text = shorten(query).trim();
  if (text === "") return [];
  if (owner.unindexedBelow > 0) await completeIndex(db, owner.userId);
  const depth = Math.max(MIN_DEPTH, 3 * limit);
  // "What is on today?" is no question about the past, and a turn should not recall all of that day for it.
  const periods = periodsIn(text, clock).filter(({ before }) => !filter.recallFor || before <= new Date());
  const speakers = await readTables(db, (tables) => measureSpeakers(tables, owner));
  const [meaning, words] = await Promise.all([
    semantic?.match(owner, addressSpeakers(text, speakers), filter, depth, patience),
    readTables(db, (tables) => matchWords(tables, owner, text, periods, filter)),
  ]);
  const matches = await readTables(db, async (tables) => {
    const scores = await rank(tables, { words, meaning }, weighSpeakers(text, speakers), filter, depth);
    const ranked = [...scores].sort(([keyA, a], [keyB, b]) => b - a || keyB - keyA);
    const best = ranked[0]?.[1] ?? 1;
    const keys = ranked.slice(0, Math.max(limit, reranker ? RERANKED_MATCHES : 0)).map(([key]) => key);
    return (await entriesByKey(tables, owner, keys))
      .map((stored) => ({ ...stored, score: (scores.get(stored.key) ?? 0) / best }))
      .sort((a, b) => b.score - a.score || b.key - a.key);
  });
  return reranker ? (await reranker.reorder(text, matches, patience)).slice(0, limit) : matches;
}
