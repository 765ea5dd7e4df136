import { setTimeout as delay } from "node:timers/promises";
import { hasCode } from "../protocol/errors.js";
import { ChangeFeed } from "./change-feed.js";
import { explainDatabaseError } from "./database-errors.js";
import type { Prisma } from "./generated/sqlite/client.js";
import type { NewEvent } from "./store/events.js";
import type { SessionRecord } from "./store/sessions.js";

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

const LOCK_PATIENCE_MS = 10_000;

export class Database {
  readonly dialect: Dialect;
  readonly location: string;
  readonly changes: ChangeFeed;
  /** Told of the events that this process has committed. It must not throw. */
  observer: ((session: SessionRecord, events: NewEvent[]) => void) | undefined;

  constructor(private readonly driver: Driver) {
    this.dialect = driver.dialect;
    this.location = driver.location;
    this.changes = new ChangeFeed(driver);
  }

  /** Reads committed data, outside every transaction. */
  read<T>(work: (reader: Queries) => Promise<T>): Promise<T> {
    return patiently(this.location, () => work(this.driver.reader));
  }

  /** One transaction, durable once this resolves. `work` may run again, and must not start another. */
  write<T>(work: (tx: Queries) => Promise<T>): Promise<T> {
    return patiently(this.location, () => this.driver.transaction(work));
  }

  scrub(): Promise<void> {
    return this.driver.scrub();
  }

  async close(): Promise<void> {
    this.changes.close();
    await this.driver.close();
  }
}

/** Waits out a lock here, because SQLite's own busy timeout would block the event loop. */
export async function patiently<T>(location: string, attempt: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + LOCK_PATIENCE_MS;
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (cause) {
      const error = explainDatabaseError(cause, location);
      if (!hasCode(error, "DATABASE_LOCKED") || Date.now() > deadline) throw error;
      await delay(Math.min(tries, 25) * (0.5 + Math.random()));
    }
  }
}

/** Opens a `postgres://` URL, a `file:` URL or a file path. Only that database's driver is loaded. */
export async function openDatabase(url: string, options: DatabaseOptions = {}): Promise<Database> {
  const { openDriver } = /^postgres(ql)?:\/\//i.test(url)
    ? await import("./postgresql.js")
    : await import("./sqlite.js");
  return new Database(await openDriver(url, options));
}
