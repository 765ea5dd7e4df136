import type { Prisma } from "../generated/sqlite/client.js";

export type Dialect = "sqlite" | "postgresql";

/** Both generated clients come from one model source, so one type describes them. */
export type Queries = Prisma.TransactionClient;

/** What differs between SQLite and PostgreSQL. */
export interface Driver {
  readonly dialect: Dialect;
  /** Where the database is, with no password, for error messages. */
  readonly location: string;
  readonly reader: Queries;
  /** How often a waiting reader looks for other processes' commits. */
  readonly pollMs: number;
  transaction<T>(work: (tx: Queries) => Promise<T>): Promise<T>;
  /** Tells other processes, as part of `tx`, that sessions changed. */
  announce(tx: Queries, sessionIds: string[]): Promise<void>;
  /** Starts to hear announcements, or makes sure that it still does. */
  listen(onChange: (sessionId: string) => void): void;
  /** Overwrites what deleted rows left behind, where the database can. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}

export interface DatabaseOptions {
  /** Whether to apply pending migrations. Without, a database that needs one is refused. Default: true. */
  migrate?: boolean;
}
