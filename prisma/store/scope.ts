import type { Database } from "../database.js";
import type { Dialect, Queries } from "../drivers/driver.js";

/** One session's rows, inside or outside a transaction. */
export interface Scope {
  readonly queries: Queries;
  readonly dialect: Dialect;
  readonly sessionId: string;
}

export function readSession<T>(db: Database, sessionId: string, work: (scope: Scope) => Promise<T>): Promise<T> {
  return db.read((queries) => work({ queries, dialect: db.dialect, sessionId }));
}
