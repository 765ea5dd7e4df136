import type { Tables } from "./tables.js";

/** A user who has memories. */
export interface Owner {
  userId: string;
  number: number;
  entries: number;
  /** The sum of the entries' lengths. */
  length: number;
  /** Entries with a lower sequence number are missing from the full-text index. Mostly 0. */
  unindexedBelow: number;
}

// Leaves 27 bits of a safe integer for the owner's number.
const KEYS_PER_OWNER = 2 ** 26;
const COLUMNS = `user_id AS "userId", number, entries, length, unindexed_below AS "unindexedBelow"`;

/** SQL that holds for the owner's keys alone. Bounds join the one range, since SQLite seeks by only one. */
export function ownsKey({ number }: Owner, column: string, bounds: { above?: number; below?: number } = {}): string {
  const { above = number * KEYS_PER_OWNER - 1, below = (number + 1) * KEYS_PER_OWNER } = bounds;
  return `${column} > ${above} AND ${column} < ${below}`;
}

/** A key without its owner's bits. */
export function sequenceOf(key: number): number {
  return key % KEYS_PER_OWNER;
}

export function keyAt({ number }: Owner, sequence: number): number {
  return number * KEYS_PER_OWNER + sequence;
}

export async function findOwner(tables: Tables, userId: string): Promise<Owner | undefined> {
  const [owner] = await tables.query<Owner>(`SELECT ${COLUMNS} FROM memory_owners WHERE user_id = ?`, userId);
  return owner;
}

export async function listOwners(tables: Tables): Promise<Owner[]> {
  return tables.query<Owner>(`SELECT ${COLUMNS} FROM memory_owners`);
}

/** Makes every other writer of this user's memory wait for the transaction. */
export async function lockOwner(tx: Tables, userId: string): Promise<Owner | undefined> {
  const lock = tx.dialect === "postgresql" ? "FOR UPDATE" : "";
  const [owner] = await tx.query<Owner>(`SELECT ${COLUMNS} FROM memory_owners WHERE user_id = ? ${lock}`, userId);
  return owner;
}

export async function lockOrCreateOwner(tx: Tables, userId: string): Promise<Owner> {
  for (;;) {
    const owner = await lockOwner(tx, userId);
    if (owner) return owner;
    // Another transaction may take the same number first. The next round then takes the one after it.
    await tx.execute`
      INSERT INTO memory_owners (user_id, number, next_sequence, entries, length)
      VALUES (${userId}, (SELECT COALESCE(MAX(number), 0) + 1 FROM memory_owners), 0, 0, 0) ON CONFLICT DO NOTHING`;
  }
}

/** Counts new entries of these lengths, and resolves to the first of their consecutive keys. */
export async function reserveKeys(tx: Tables, { number }: Owner, lengths: number[]): Promise<number> {
  const [row] = await tx.query<{ next: number }>(`
    UPDATE memory_owners SET next_sequence = next_sequence + ${lengths.length}, entries = entries + ${lengths.length},
      length = length + ${lengths.reduce((sum, length) => sum + length, 0)}
    WHERE number = ${number} RETURNING next_sequence AS next`);
  if (!row || row.next > KEYS_PER_OWNER) throw new Error("This user's memory has no keys left. Clear it.");
  return number * KEYS_PER_OWNER + row.next - lengths.length;
}

/** The key below which the owner's entries are missing from the full-text index. */
export function firstIndexedKey(owner: Owner): number {
  return keyAt(owner, owner.unindexedBelow);
}

/** Records that the full-text index holds the owner's entries from this key on, or else all of them. */
export async function markIndexedFrom(tx: Tables, { number }: Owner, key: number | undefined): Promise<void> {
  const sequence = key === undefined ? 0 : key - number * KEYS_PER_OWNER;
  await tx.execute(`UPDATE memory_owners SET unindexed_below = ${sequence} WHERE number = ${number}`);
}

export async function markAllUnindexed(tx: Tables): Promise<void> {
  await tx.execute("UPDATE memory_owners SET unindexed_below = next_sequence");
}

/** The row holds the user's id, which is often a session's id too, so it goes when nothing needs it. */
export async function dropOwnerIfEmpty(tx: Tables, { number }: Owner): Promise<void> {
  await tx.execute(`
    DELETE FROM memory_owners WHERE number = ${number} AND entries = 0
      AND NOT EXISTS (SELECT 1 FROM memory_versions WHERE owner = ${number})`);
}
