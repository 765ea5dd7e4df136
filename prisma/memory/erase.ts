import type { Dialect, Queries } from "../drivers/driver.js";
import type { SqlValue } from "../sql.js";
import { removeEntries } from "./entry-writes.js";
import { sourceOf } from "./filter.js";
import { dropOwnerIfEmpty, lockOrCreateOwner, type Owner } from "./owners.js";
import { dropRecalledText } from "./recalled.js";
import { type Tables, tablesOn } from "./tables.js";

/** Removes the entries and earlier versions that meet a condition. Resolves to how many there were. */
async function forget(tx: Tables, owner: Owner, condition: string, values: SqlValue[]): Promise<number> {
  const where = `WHERE owner = ${owner.number} AND ${condition}`;
  const entries = await tx.query<{ key: number }>(`SELECT key FROM memories ${where} ORDER BY key`, values);
  const keys = entries.map(({ key }) => key);
  await removeEntries(tx, owner, keys);
  const versions = await tx.execute(`DELETE FROM memory_versions ${where}`, values);
  await dropRecalledText(tx, owner.userId);
  await dropOwnerIfEmpty(tx, owner);
  return entries.length + versions;
}

/** Resolves to whether there was such an entry, or a history of one. */
export async function eraseEntry(tx: Tables, owner: Owner, id: string): Promise<boolean> {
  return (await forget(tx, owner, "id = ?", [id])) > 0;
}

/** Owed turns go too, or their facts would come back. */
export async function eraseUserMemory(tx: Tables, userId: string): Promise<void> {
  const owner = await lockOrCreateOwner(tx, userId);
  await tx.execute`DELETE FROM owed_memories WHERE user_id = ${userId}`;
  await forget(tx, owner, "TRUE", []);
}

/** Keeps a session from being erased until the transaction ends. Resolves to `false` if it already is. */
export async function holdSession(tx: Tables, sessionId: string): Promise<boolean> {
  const lock = tx.dialect === "postgresql" ? "FOR SHARE" : "";
  return (await tx.query(`SELECT id FROM sessions WHERE id = ? ${lock}`, sessionId)).length > 0;
}

export async function isTakenBack(
  tx: Tables,
  { sessionId, turnId }: { sessionId: string; turnId: string },
): Promise<boolean> {
  const rows =
    await tx.query`SELECT 1 AS found FROM turns WHERE session_id = ${sessionId} AND id = ${turnId} AND taken_back IS NOT NULL`;
  return rows.length > 0;
}

/** Removes everything that derived from a session. */
export async function eraseSessionMemory(queries: Queries, dialect: Dialect, sessionId: string): Promise<void> {
  const tx = tablesOn(queries, dialect);
  const source = sourceOf({ sessionId });
  const users = await tx.query<{ user_id: string }>`
    SELECT user_id FROM owed_memories WHERE session_id = ${sessionId}
    UNION SELECT user_id FROM memory_owners WHERE number IN (
      SELECT owner FROM memories WHERE source = ${source} UNION SELECT owner FROM memory_versions WHERE source = ${source})`;
  for (const { user_id } of users) {
    const owner = await lockOrCreateOwner(tx, user_id);
    await tx.execute`DELETE FROM owed_memories WHERE session_id = ${sessionId} AND user_id = ${user_id}`;
    await forget(tx, owner, "source = ?", [source]);
  }
}
