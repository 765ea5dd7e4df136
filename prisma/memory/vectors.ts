import { type StoredEntry, selectEntries } from "./entries.js";
import { conditionOf, type EntryFilter } from "./filter.js";
import { type Owner, ownsKey } from "./owners.js";
import { insertRows, type Tables } from "./tables.js";
import { SITE_COLUMNS, type Site } from "./term-index.js";

export const SIGNATURE_BITS = 1024;

/** Vectors can be compared only within one space. */
export interface Space {
  model: string;
  dimensions: number;
}

export interface PackedVector {
  /** Of an entry, the vectors of its passages, one after another. */
  vector: Int8Array;
  signature: Uint8Array;
}

export async function removeVectors(tx: Tables, keys: number[]): Promise<void> {
  await tx.execute(`DELETE FROM memory_signatures WHERE key IN (${keys.join()})`);
  await tx.execute(`DELETE FROM memory_vectors WHERE key IN (${keys.join()})`);
}

/** Replaces whatever vectors the entries had. */
export async function saveVectors(
  tx: Tables,
  { model, dimensions }: Space,
  rows: (PackedVector & { key: number })[],
): Promise<void> {
  if (rows.length === 0) return;
  const keys = rows.map(({ key }) => key);
  await removeVectors(tx, keys);
  await insertRows(
    tx,
    "memory_signatures (key, model, dimensions, signature)",
    rows.map(({ key, signature }) => [BigInt(key), model, dimensions, signature]),
  );
  await insertRows(
    tx,
    "memory_vectors (key, vector)",
    rows.map(({ key, vector }) => [BigInt(key), new Uint8Array(vector)]),
  );
}

/** Entries that have no vector in this space, in key order, which fills pages best. Unknown dimensions match any. */
export function findUnembedded(
  tables: Tables,
  owner: Owner,
  { model, dimensions }: { model: string; dimensions: number | undefined },
  { limit, aboveKey }: { limit: number; aboveKey?: number },
): Promise<StoredEntry[]> {
  return selectEntries(
    tables,
    owner,
    `${ownsKey(owner, "m.key", { above: aboveKey })} AND NOT EXISTS (
       SELECT 1 FROM memory_signatures s WHERE s.key = m.key AND ${ownsKey(owner, "s.key", { above: aboveKey })}
         AND s.model = ? AND s.dimensions = ${dimensions ?? "s.dimensions"}
     ) ORDER BY m.key LIMIT ${limit}`,
    [model],
  );
}

export async function countEmbedded(tables: Tables, owner: Owner, { model, dimensions }: Space): Promise<number> {
  const [row] = await tables.query<{ count: number }>(
    `SELECT COUNT(*) AS count FROM memory_signatures
     WHERE ${ownsKey(owner, "key")} AND model = ? AND dimensions = ${dimensions}`,
    model,
  );
  return row?.count ?? 0;
}

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

function nearestByHamming(keys: number[], signatures: Uint8Array, signature: Uint8Array, limit: number): number[] {
  const all = new Int32Array(new Uint8Array(signatures).buffer);
  const wanted = new Int32Array(new Uint8Array(signature).buffer);
  // Distance and index share one number, which lets a typed array sort them.
  const ranked = new Float64Array(keys.length);
  for (let index = 0, at = 0; index < keys.length; index++) {
    let distance = 0;
    for (let word = 0; word < wanted.length; word++) distance += countBits((all[at++] ?? 0) ^ (wanted[word] ?? 0));
    ranked[index] = distance * keys.length + index;
  }
  return Array.from(ranked.sort().subarray(0, limit), (rank) => keys[rank % keys.length] ?? 0);
}

/** SQL for the distance from `s.bits`: pgvector's, or else what PostgreSQL itself offers. */
async function hammingSql(tables: Tables, signature: Uint8Array): Promise<string> {
  const bits = `X'${Buffer.from(signature).toString("hex")}'`;
  const [row] = await tables.query<{ installed: boolean }>(
    "SELECT to_regprocedure('hamming_distance(bit,bit)') IS NOT NULL AS installed",
  );
  return row?.installed ? `hamming_distance(s.bits, ${bits})` : `bit_count(s.bits # ${bits})`;
}

/** The vectors whose signatures differ least from this one. */
export async function findNearVectors(
  tables: Tables,
  owner: Owner,
  { model, dimensions }: Space,
  { signature, filter, limit }: { signature: Uint8Array; filter: EntryFilter; limit: number },
): Promise<{ site: Site; vector: Int8Array }[]> {
  const { sql, values } = conditionOf(tables.dialect, filter);
  const passes = `EXISTS (SELECT 1 FROM memories m WHERE m.key = s.key AND ${ownsKey(owner, "m.key")} AND ${sql})`;
  const from = `FROM memory_signatures s WHERE ${ownsKey(owner, "s.key")} AND s.model = ?
    AND s.dimensions = ${dimensions} ${sql === "TRUE" ? "" : `AND ${passes}`}`;

  let keys: number[] = [];
  if (tables.dialect === "postgresql") {
    const rows = await tables.query<{ key: number }>(
      `SELECT s.key ${from} ORDER BY ${await hammingSql(tables, signature)} LIMIT ${limit}`,
      [model, ...values],
    );
    keys = rows.map(({ key }) => key);
  } else {
    const [row] = await tables.query<{ keys: string; signature: Uint8Array | null }>(
      `SELECT json_group_array(s.key) AS keys, CAST(group_concat(s.signature, '') AS BLOB) AS signature ${from}`,
      [model, ...values],
    );
    if (row?.signature) keys = nearestByHamming(JSON.parse(row.keys), row.signature, signature, limit);
  }
  if (keys.length === 0) return [];

  const rows = await tables.query<{
    key: Site[0];
    thread: Site[1];
    position: Site[2];
    asks: Site[3];
    vector: Uint8Array;
  }>(
    `SELECT ${SITE_COLUMNS}, v.vector FROM memory_vectors v JOIN memories m ON m.key = v.key
     WHERE v.key IN (${keys.join()}) AND length(v.vector) % ${dimensions} = 0`,
  );
  return rows.map(({ key, thread, position, asks, vector }) => ({
    site: [key, thread, position, asks],
    vector: new Int8Array(vector.buffer, vector.byteOffset, vector.length),
  }));
}
