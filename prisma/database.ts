import { ChangeFeed } from "./change-feed.js";
import { Clock } from "./clock.js";
import { isDatabaseOutage } from "./drivers/database-errors.js";
import type { DatabaseOptions, Dialect, Driver, Presence, Queries } from "./drivers/driver.js";
import { retryWhileLocked } from "./drivers/retry-while-locked.js";
import { runStatement } from "./drivers/statements.js";
import type { NewEvent, SessionRecord } from "./records.js";

export class Database {
  readonly dialect: Dialect;
  readonly location: string;
  readonly changes: ChangeFeed;
  readonly presence: Presence | undefined;
  /** Told of the events that this process has committed. It must not throw. */
  observer: ((session: SessionRecord, events: NewEvent[]) => void) | undefined;
  /** Told of each subscriber for which this process has committed an event. It must not throw. */
  onMarked: ((subscriber: string) => void) | undefined;
  private readonly outages = new WeakSet<object>();

  constructor(
    private readonly driver: Driver,
    private readonly clock: Clock,
    /** The same for all who use this database, and for nobody else. */
    readonly deploymentId: string,
  ) {
    this.dialect = driver.dialect;
    this.location = driver.location;
    this.presence = driver.presence;
    this.changes = new ChangeFeed(driver);
  }

  /** The time by the database's clock. Use it for whatever another process compares, since machines' clocks differ. */
  now(): Date {
    return this.clock.now();
  }

  /** Reads committed data, outside every transaction. */
  read<T>(work: (reader: Queries) => Promise<T>): Promise<T> {
    return this.attempt(() => work(this.driver.reader));
  }

  /** One transaction, durable once this resolves. `work` may run again, and must not start another. */
  write<T>(work: (tx: Queries) => Promise<T>): Promise<T> {
    return this.attempt(() => this.driver.transaction(work));
  }

  /** Like `read` or `write`, for one statement that must not wait behind this process's others. */
  express<T>(kind: "read" | "write", statement: (queries: Queries) => Promise<T>): Promise<T> {
    const { express } = this.driver;
    return express ? this.attempt(() => statement(express)) : this[kind](statement);
  }

  /** Whether this database raised `error` as its outage. A tool's code may throw that of another. */
  isOwnOutage(error: unknown): boolean {
    return this.outages.has(error as object);
  }

  scrub(): Promise<void> {
    return this.driver.scrub();
  }

  async close(): Promise<void> {
    this.changes.close();
    await this.driver.close();
  }

  private attempt<T>(work: () => Promise<T>): Promise<T> {
    return retryWhileLocked(this.location, work).catch((error) => {
      if (isDatabaseOutage(error)) this.outages.add(error);
      throw error;
    });
  }
}

/** Opens a `postgres://` URL, a `file:` URL or a file path. Only that database's driver is loaded. */
export async function openDatabase(url: string, options: DatabaseOptions = {}): Promise<Database> {
  const { openDriver } = /^postgres(ql)?:\/\//i.test(url)
    ? await import("./drivers/postgresql.js")
    : await import("./drivers/sqlite.js");
  const driver = await openDriver(url, options);
  try {
    return await retryWhileLocked(driver.location, async () => {
      const [deployment] = await runStatement<{ id: string }>(driver.reader, "SELECT id FROM everloop_deployment", []);
      const clock = new Clock(driver);
      await clock.measure();
      return new Database(driver, clock, deployment?.id ?? "");
    });
  } catch (error) {
    await driver.close();
    throw error;
  }
}
