import type { Prisma } from "../generated/sqlite/client.js";

export type Dialect = "sqlite" | "postgresql";

/** Both generated clients come from one model source, so one type describes them. */
export type Queries = Prisma.TransactionClient;

/** A session's cursor after a commit, or 0 when it is gone. */
export interface Change {
  sessionId: string;
  cursor: number;
  /** The cursor before it, if it only took a turn further. Then no turn has ended, or joined another. */
  midTurnFrom?: number;
}

/** A lock for each worker, which goes when its process dies. */
export interface Presence {
  /** Takes the lock, or makes sure that it is still held. */
  hold(workerId: string): Promise<void>;
  isHeld(workerId: string): Promise<boolean>;
  /** Removes what is left of a lock. */
  forget(workerId: string): void;
}

/** What differs between SQLite and PostgreSQL. */
export interface Driver {
  readonly dialect: Dialect;
  /** Where the database is, with no password, for error messages. */
  readonly location: string;
  readonly reader: Queries;
  /** A connection beside the pool, for single statements that must not wait in its line. */
  readonly express?: Queries;
  /** How often a waiting reader looks for other processes' commits. */
  readonly pollMs: number;
  transaction<T>(work: (tx: Queries) => Promise<T>): Promise<T>;
  /** Tells other processes, as part of `tx`, that sessions changed. */
  announce(tx: Queries, changes: Change[]): Promise<void>;
  /** Starts to hear announcements, or makes sure that it still does. Says whether none was missed since the last call. */
  listen(onChange: (change: Change) => void): boolean;
  /** Absent behind a pooler. */
  readonly presence: Presence | undefined;
  /** Overwrites what deleted rows left behind, where the database can. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}

export interface DatabaseOptions {
  /** Whether to apply pending migrations. Without, a database that needs one is refused. Default: true. */
  migrate?: boolean;
}
