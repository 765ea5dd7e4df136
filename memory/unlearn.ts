// Takes back what some turns of a session added to memory. What they corrected or retired comes back.
import { entriesById, type StoredEntry, selectEntries } from "../prisma/memory/entries.js";
import { insertEntries, removeEntries, reviseOutdated } from "../prisma/memory/entry-writes.js";
import { type Origin, sourceOf } from "../prisma/memory/filter.js";
import { dropOwedTurns } from "../prisma/memory/owed.js";
import { dropOwnerIfEmpty, lockOrCreateOwner, type Owner } from "../prisma/memory/owners.js";
import { dropRecalledText } from "../prisma/memory/recalled.js";
import { inBatches, marks, type Tables, tablesOn } from "../prisma/memory/tables.js";
import { deleteVersions, selectVersions } from "../prisma/memory/versions.js";
import type { SessionTransaction } from "../prisma/store/session-transaction.js";
import { analyse } from "./changes.js";

const keysOf = (entries: StoredEntry[]): number[] => entries.map(({ key }) => key);

/** Call it once the fact's current version is gone, if that was a dropped turn's. */
async function revert(tx: Tables, owner: Owner, id: string, isDropped: (origin: Origin) => boolean): Promise<void> {
  const versions = await selectVersions(tx, owner, "m.id = ?", [id]);
  await deleteVersions(tx, keysOf(versions.filter(({ entry }) => isDropped(entry))));
  const { retiredBy } = versions.at(-1) ?? {};
  const isSettled = (retiredBy && !isDropped(retiredBy)) || (await entriesById(tx, owner, [id])).length > 0;
  const earlier = versions.findLast(({ entry }) => !isDropped(entry));
  if (isSettled || !earlier) return;
  await deleteVersions(tx, [earlier.key]);
  await insertEntries(tx, owner, [{ entry: earlier.entry, ...analyse(earlier.entry) }], earlier.key);
  await reviseOutdated(tx, owner, earlier.entry);
}

/** A fact that those turns had memory forget stays forgotten: nothing of it is left to bring back. */
export async function unlearnTurns(session: SessionTransaction, turnIds: string[]): Promise<void> {
  if (turnIds.length === 0) return;
  const { sessionId } = session;
  const tx = tablesOn(session.queries, session.dialect);
  const owner = await lockOrCreateOwner(tx, session.session.userId);
  await dropOwedTurns(tx, sessionId, turnIds);

  const source = sourceOf({ sessionId });
  const touched = new Set<string>();
  for (const batch of inBatches(turnIds)) {
    const isOwn = `m.source = ? AND m.owner = ${owner.number} AND m.turn_id IN (${marks(batch)})`;
    const isRetired = `m.retired_source = ? AND m.retired_turn_id IN (${marks(batch)})`;
    const entries = await selectEntries(tx, owner, isOwn, [source, ...batch]);
    await removeEntries(tx, owner, keysOf(entries));
    for (const { entry } of entries) if (entry.kind === "fact") touched.add(entry.id);
    for (const condition of [isOwn, isRetired]) {
      for (const { entry } of await selectVersions(tx, owner, condition, [source, ...batch])) touched.add(entry.id);
    }
  }
  const dropped = new Set(turnIds);
  const isDropped = (origin: Origin): boolean => origin.sessionId === sessionId && dropped.has(origin.turnId ?? "");
  for (const id of touched) await revert(tx, owner, id, isDropped);
  await dropRecalledText(tx, owner.userId);
  await dropOwnerIfEmpty(tx, owner);
}
