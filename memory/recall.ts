import { weighText } from "../conversation/tokens.js";
import { branchOf } from "../prisma/memory/branches.js";
import { listEntries, type StoredEntry } from "../prisma/memory/entries.js";
import { findOwner } from "../prisma/memory/owners.js";
import { readTables } from "../prisma/memory/tables.js";
import { listSupersededElsewhere } from "../prisma/memory/versions.js";
import { findExcerpt } from "./excerpt.js";
import { blockOf, type Note, noteOf, refsOf } from "./notes.js";
import { type Store, searchEntries } from "./search.js";
import type { Recall, RecallOptions } from "./types.js";

// The first model request waits for this.
const QUERY_TIMEOUT_MS = 1500;
const MIN_LINE_TOKENS = 10;
const MAX_MATCHES = 40;
const MAX_TURNS = 6;
/** Of the best match's score. Weaker turns would only distract the model. */
const MIN_TURN_SCORE = 0.3;

/** Takes the notes that fit, in order of preference. */
function fit(notes: Iterable<Note>, budgetTokens: number): Note[] {
  const chosen = new Map<string, Note>();
  let left = budgetTokens;
  for (const note of notes) {
    if (note.tokens > left || chosen.has(note.line)) continue;
    chosen.set(note.line, note);
    left -= note.tokens;
  }
  return [...chosen.values()];
}

/** Every fact, if all fit; otherwise the most relevant and then the newest. Relevant turns take the room left. */
export async function recall(store: Store, userId: string, query: string, options: RecallOptions): Promise<Recall> {
  const { sessionId, liveSince, signal, timeZone } = options;
  const budget = options.budgetTokens - weighText(blockOf([]));
  const owner = budget > 0 && (await readTables(store.db, (tables) => findOwner(tables, userId)));
  if (!owner) return { text: "", memories: [] };

  const limit = Math.ceil(budget / MIN_LINE_TOKENS) + 1;
  const heardBy = branchOf(options);
  const facts = await readTables(store.db, async (tables) => [
    ...(heardBy ? await listSupersededElsewhere(tables, owner, heardBy) : []),
    ...(await listEntries(tables, owner, { kind: "fact", heardBy }, { limit })),
  ]);
  const whole = facts.map((fact) => noteOf(fact, undefined, timeZone));
  const allFit = whole.reduce((sum, { tokens }) => sum + tokens, 0) <= budget;

  const filter = { recallFor: { sessionId, liveSince }, heardBy, ...(allFit && { kind: "turn" as const }) };
  // In a user's first session there is nothing to find, and the query need not be embedded.
  const [anything] = await readTables(store.db, (tables) => listEntries(tables, owner, filter, { limit: 1 }));
  const patience = { timeoutMs: QUERY_TIMEOUT_MS, hurried: true, signal };
  const search = { query, limit: MAX_MATCHES, filter, patience, timeZone };
  const matches = anything ? await searchEntries(store, owner, search) : [];
  const turns = matches.filter(({ entry, score }) => entry.kind === "turn" && score >= MIN_TURN_SCORE);
  const relevant = matches.filter((match) => match.entry.kind === "fact" || turns.slice(0, MAX_TURNS).includes(match));
  const shortened = (stored: StoredEntry): Note => noteOf(stored, findExcerpt(stored.entry.content, query), timeZone);

  const notes = fit(allFit ? [...whole, ...relevant.map(shortened)] : [...relevant, ...facts].map(shortened), budget);
  if (notes.length === 0) return { text: "", memories: [] };
  // Facts first and the oldest first: an order that changes little from turn to turn.
  notes.sort(
    (a, b) => a.entry.kind.localeCompare(b.entry.kind) || a.entry.at.localeCompare(b.entry.at) || a.key - b.key,
  );
  return {
    text: blockOf(notes),
    refs: refsOf(notes, timeZone),
    memories: notes.map(({ entry, content }) => ({ id: entry.id, content })),
  };
}
