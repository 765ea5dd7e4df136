import type { Database } from "../prisma/database.js";
import { listEntries } from "../prisma/memory/entries.js";
import { listOwners } from "../prisma/memory/owners.js";
import { readTables, writeTables } from "../prisma/memory/tables.js";
import { indexTerms } from "../prisma/memory/term-index.js";
import { analyse } from "./changes.js";

const BATCH_SIZE = 1000;

/** Fills the empty full-text index of a database into which another's rows were copied, before anything uses it. */
export async function reindexMemory(db: Database): Promise<void> {
  for (const owner of await readTables(db, listOwners)) {
    let belowKey: number | undefined;
    do {
      belowKey = await writeTables(db, async (tx) => {
        const batch = await listEntries(tx, owner, {}, { limit: BATCH_SIZE, belowKey });
        const documents = batch.map(({ key, entry }) => ({ key, terms: analyse(entry).terms }));
        await indexTerms(tx, owner, documents.reverse());
        return batch.at(-1)?.key;
      });
    } while (belowKey !== undefined);
  }
}
