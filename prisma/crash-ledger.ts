// The crash kit's tables, in a database that it makes and throws away.
import type { Database } from "./database.js";
import { type SqlTransaction, sqlOn } from "./sql.js";

/** One `ctx.commit` callback whose transaction committed. */
export interface LedgerEntry {
  idempotencyKey: string;
  /** Which of the call's callbacks, from 0. */
  callback: number;
}

/** It has no unique key, so that a second write shows instead of failing. */
export async function createLedger(db: Database): Promise<void> {
  await db.write(
    (queries) =>
      sqlOn(queries, db.dialect)
        .execute`CREATE TABLE crash_ledger (session_id TEXT, idempotency_key TEXT, callback INTEGER)`,
  );
}

export async function addToLedger(tx: SqlTransaction, sessionId: string, entry: LedgerEntry): Promise<void> {
  await tx.execute`INSERT INTO crash_ledger VALUES (${sessionId}, ${entry.idempotencyKey}, ${entry.callback})`;
}

export function readLedger(db: Database, sessionId: string): Promise<LedgerEntry[]> {
  return db.read(
    (reader) =>
      sqlOn(reader, db.dialect).query<LedgerEntry>`
        SELECT idempotency_key AS "idempotencyKey", callback FROM crash_ledger WHERE session_id = ${sessionId}`,
  );
}

export async function dropSchema(db: Database, schema: string): Promise<void> {
  await db.write((queries) => sqlOn(queries, db.dialect).execute(`DROP SCHEMA "${schema}" CASCADE`));
}
