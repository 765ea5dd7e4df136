// The changes that a memory can undergo. Each runs in a transaction that has locked the owner.
import { hash } from "node:crypto";
import { type Entry, entriesById, lastPlace, type StoredEntry } from "../prisma/memory/entries.js";
import { type Analysis, insertEntries, outdateTurn, removeEntries } from "../prisma/memory/entry-writes.js";
import type { Origin } from "../prisma/memory/filter.js";
import type { Owner } from "../prisma/memory/owners.js";
import type { Tables } from "../prisma/memory/tables.js";
import { keepVersion } from "../prisma/memory/versions.js";
import { dateTermsOf } from "./date-terms.js";
import { tellingWordsOf } from "./terms.js";
import { stemsOf } from "./word-forms.js";

const QUESTION_REACH = 200;

/** The same parts give the same id, which is what makes a repeated write harmless. */
export function deriveId(...parts: unknown[]): string {
  return hash("sha256", JSON.stringify(parts)).slice(0, 20);
}

export function analyse({ content, at }: Entry): Analysis {
  const words = tellingWordsOf(content);
  return {
    terms: [...dateTermsOf(new Date(at)), ...words.flatMap(stemsOf)],
    length: words.length,
    asks: /[?？؟]/.test(content.slice(-QUESTION_REACH)),
  };
}

export function addFacts(tx: Tables, owner: Owner, facts: Entry[]): Promise<void> {
  const entries = facts.map((entry) => ({ entry, ...analyse(entry) }));
  return insertEntries(tx, owner, entries);
}

/** Appends turns to a conversation. Those whose id is taken are left out, and what holds their ids is returned. */
export async function appendTurns(tx: Tables, owner: Owner, origin: Origin, turns: Entry[]): Promise<StoredEntry[]> {
  const ids = turns.map(({ id }) => id);
  const existing = await entriesById(tx, owner, ids);
  const taken = new Set(existing.map(({ entry }) => entry.id));
  const last = await lastPlace(tx, owner, origin);
  const first = last ? last.position + 1 : 0;
  const entries = turns
    .filter(({ id }) => !taken.has(id))
    .map((entry, index) => ({ entry, ...analyse(entry), place: { thread: last?.thread, position: first + index } }));
  await insertEntries(tx, owner, entries);
  return existing;
}

/** Moves each `old` into its history, and puts `next` in its place, if there is one. */
export async function supersede(
  tx: Tables,
  owner: Owner,
  changes: { old: StoredEntry; next?: Entry }[],
  { at, ...by }: Origin & { at: Date },
): Promise<void> {
  for (const { old, next } of changes) {
    await keepVersion(tx, old.key, at, next ? undefined : by);
    await outdateTurn(tx, owner, old.entry, "corrected");
  }
  const keys = changes.map(({ old }) => old.key);
  await removeEntries(tx, owner, keys);
  const entries = changes.flatMap(({ old, next }) => (next ? { entry: next, ...analyse(next), place: old.place } : []));
  await insertEntries(tx, owner, entries);
}
