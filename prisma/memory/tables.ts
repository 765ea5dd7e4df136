import type { Database } from "../database.js";
import type { Dialect, Queries } from "../drivers/driver.js";
import { ownSqlOn, type SqlTransaction, type SqlValue } from "../sql.js";

/** A reader or a transaction on the memory tables. Keys and other numbers of our own are written into the SQL. */
export interface Tables extends SqlTransaction {
  readonly dialect: Dialect;
  readonly queries: Queries;
}

const VALUES_PER_STATEMENT = 900;

export function tablesOn(queries: Queries, dialect: Dialect): Tables {
  return { ...ownSqlOn(queries), dialect, queries };
}

export function readTables<T>(db: Database, work: (tables: Tables) => Promise<T>): Promise<T> {
  return db.read((reader) => work(tablesOn(reader, db.dialect)));
}

export function writeTables<T>(db: Database, work: (tables: Tables) => Promise<T>): Promise<T> {
  return db.write((tx) => work(tablesOn(tx, db.dialect)));
}

export function marks(values: unknown[]): string {
  return values.map(() => "?").join();
}

export function inBatches<T>(items: T[], size: number = VALUES_PER_STATEMENT): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}

/** `into` names the table and its columns. */
export async function insertRows(tx: Tables, into: string, rows: SqlValue[][]): Promise<void> {
  for (const batch of inBatches(rows, Math.floor(VALUES_PER_STATEMENT / (rows[0]?.length ?? 1)))) {
    await tx.execute(`INSERT INTO ${into} VALUES ${batch.map((row) => `(${marks(row)})`).join()}`, batch.flat());
  }
}
