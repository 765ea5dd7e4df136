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

/** On PostgreSQL, whose files the kit cannot read. A row's text has its bytes in hexadecimal. */
export function listTablesHolding(db: Database, texts: string[]): Promise<string[]> {
  return db.read(async (reader) => {
    const sql = sqlOn(reader, db.dialect);
    const tables = await sql.query<{ name: string }>`
      SELECT table_name::text AS name FROM information_schema.tables WHERE table_schema = current_schema()`;
    const forms = texts.flatMap((text) => [JSON.stringify(text).slice(1, -1), Buffer.from(text).toString("hex")]);
    const hasAny = forms.map(() => "strpos(to_json(t)::text, ?) > 0").join(" OR ");
    const holding: string[] = [];
    for (const { name } of tables) {
      if ((await sql.query(`SELECT 1 FROM "${name}" t WHERE ${hasAny} LIMIT 1`, forms)).length > 0) holding.push(name);
    }
    return holding;
  });
}
