// A migration that changes the terms empties the full-text index. Each user's part is rebuilt when it is next needed.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Database } from "../prisma/database.js";
import { listEntries } from "../prisma/memory/entries.js";
import { firstIndexedKey, listOwners, lockOwner, markAllUnindexed, markIndexedFrom } from "../prisma/memory/owners.js";
import { readTables, type Tables, writeTables } from "../prisma/memory/tables.js";
import { indexTerms } from "../prisma/memory/term-index.js";
import { analyse } from "./changes.js";

const BATCH_SIZE = 200;

/** Resolves to whether entries may be left. Progress commits with the batch, so any process can go on from there. */
async function indexBatch(tx: Tables, userId: string): Promise<boolean> {
  const owner = await lockOwner(tx, userId);
  if (!owner?.unindexedBelow) return false;
  const batch = await listEntries(tx, owner, {}, { limit: BATCH_SIZE, belowKey: firstIndexedKey(owner) });
  const documents = batch.map(({ key, entry }) => ({ key, terms: analyse(entry).terms }));
  await indexTerms(tx, owner, documents.reverse());
  await markIndexedFrom(tx, owner, batch.at(-1)?.key);
  return batch.length > 0;
}

/** Adds the user's entries that are missing from the index. */
export async function completeIndex(db: Database, userId: string): Promise<void> {
  // SQLite's driver never yields by itself, and a worker has heartbeats to send.
  while (await writeTables(db, (tx) => indexBatch(tx, userId))) await nextTurn();
}

/** Fills the empty full-text index of a database into which another's rows were copied, before anything uses it. */
export async function reindexMemory(db: Database): Promise<void> {
  await writeTables(db, markAllUnindexed);
  for (const { userId } of await readTables(db, listOwners)) await completeIndex(db, userId);
}
