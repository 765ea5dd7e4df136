import { cleanJson } from "../../conversation/text.js";
import type { Entry, Metadata, Place } from "./entries.js";
import { sourceOf } from "./filter.js";
import { firstIndexedKey, type Owner, reserveKeys } from "./owners.js";
import { inBatches, insertRows, type Tables } from "./tables.js";
import { indexTerms, unindexTerms } from "./term-index.js";
import { removeVectors } from "./vectors.js";

/** An entry as search sees it. */
export interface Analysis {
  terms: string[];
  length: number;
  asks: boolean;
}

export interface NewEntry extends Analysis {
  entry: Entry;
  /** Turns without a `thread` start one together. */
  place?: Partial<Place>;
}

const KEYS_PER_STATEMENT = 20_000;

function metadataText(metadata: Metadata): string | null {
  return Object.keys(metadata).length === 0 ? null : cleanJson(metadata);
}

/** `oldKey` is for one entry that comes back as it was. */
export async function insertEntries(tx: Tables, owner: Owner, entries: NewEntry[], oldKey?: number): Promise<void> {
  if (entries.length === 0) return;
  const lengths = entries.map(({ length }) => length);
  const reserved = await reserveKeys(tx, owner, lengths);
  const firstKey = oldKey ?? reserved;
  await insertRows(
    tx,
    "memories (key, owner, id, kind, thread, position, length, asks, outdated, at, source, turn_id, speaker, metadata, content)",
    entries.map(({ entry, place, length, asks }, index) => [
      BigInt(firstKey + index),
      owner.number,
      entry.id,
      entry.kind,
      place ? BigInt(place.thread ?? firstKey) : null,
      place?.position ?? null,
      length,
      asks,
      false,
      BigInt(Date.parse(entry.at)),
      sourceOf(entry),
      entry.turnId ?? null,
      entry.speaker ?? null,
      metadataText(entry.metadata),
      entry.content,
    ]),
  );
  const documents = entries.map(({ terms }, index) => ({ key: firstKey + index, terms }));
  // Below that key, the index is still to be rebuilt.
  if (firstKey >= firstIndexedKey(owner)) await indexTerms(tx, owner, documents);
}

export async function setMetadata(tx: Tables, key: number, metadata: Metadata): Promise<void> {
  await tx.execute(`UPDATE memories SET metadata = ? WHERE key = ${key}`, metadataText(metadata));
}

/** Keeps the turn that a fact came from out of later recalls, where it would contradict the correction. */
export function outdateTurn(tx: Tables, owner: Owner, fact: Entry, how: "corrected" | "forgotten"): Promise<void> {
  return updateTurnOf(tx, owner, fact, how === "forgotten" ? "TRUE, holds_forgotten = TRUE" : "TRUE");
}

/** Takes that back for a fact that has returned, unless another from its turn is still corrected or forgotten. */
export function reviseOutdated(tx: Tables, owner: Owner, fact: Entry): Promise<void> {
  const isCorrected = `EXISTS (
    SELECT 1 FROM memory_versions v WHERE v.source = memories.source AND v.turn_id = memories.turn_id)`;
  return updateTurnOf(tx, owner, fact, `(holds_forgotten OR ${isCorrected})`);
}

async function updateTurnOf(tx: Tables, owner: Owner, fact: Entry, outdated: string): Promise<void> {
  if (fact.kind !== "fact" || fact.turnId === undefined) return;
  await tx.execute(
    `UPDATE memories SET outdated = ${outdated}
     WHERE source = ? AND owner = ${owner.number} AND turn_id = ? AND thread IS NOT NULL`,
    [sourceOf(fact), fact.turnId],
  );
}

/** Removes entries with their terms and vectors. Their earlier versions stay. */
export async function removeEntries(tx: Tables, owner: Owner, keys: number[]): Promise<void> {
  for (const batch of inBatches(keys, KEYS_PER_STATEMENT)) {
    const chosen = `FROM memories WHERE key IN (${batch.join()})`;
    await unindexTerms(tx, owner, batch);
    await removeVectors(tx, batch);
    await tx.execute(`
      UPDATE memory_owners SET entries = entries - (SELECT COUNT(*) ${chosen}),
        length = length - (SELECT COALESCE(SUM(length), 0) ${chosen})
      WHERE number = ${owner.number}`);
    await tx.execute(`DELETE ${chosen}`);
  }
}
