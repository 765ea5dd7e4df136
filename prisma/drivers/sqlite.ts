import { mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import Sqlite from "better-sqlite3";
import type { DatabaseOptions, Driver, Queries } from "./driver.js";
import { pendingMigrations } from "./migrations.js";
import { retryWhileLocked } from "./retry-while-locked.js";
import { connectSqlite, type SqliteConnection } from "./sqlite-connection.js";
import { FilePresence } from "./sqlite-presence.js";

// Short, because waiting inside SQLite blocks the event loop. `retryWhileLocked` does the long wait.
const BUSY_TIMEOUT_MS = 5;

// Prisma's adapter has one connection, and any query on it joins the open transaction. So a process's writers
// to one file take turns, and readers use a connection of their own.
const writeQueues = new Map<string, Promise<unknown>>();

function inTurn<T>(path: string, work: () => Promise<T>): Promise<T> {
  const result = (writeQueues.get(path) ?? Promise.resolve()).then(work);
  const settled = (): void => {};
  writeQueues.set(path, result.then(settled, settled));
  return result;
}

function prepareFile(path: string, options: DatabaseOptions): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const db = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
  const pending = (): string[] => {
    const hasLedger = db.prepare("SELECT 1 FROM sqlite_master WHERE name = 'everloop_migrations'").get();
    const applied = hasLedger ? db.prepare<[], string>("SELECT name FROM everloop_migrations").pluck().all() : [];
    return pendingMigrations("sqlite", applied, path, options).map((migration) => migration.sql);
  };
  try {
    const isCurrent = pending().length === 0;
    // Rows of a few kilobytes, as tool results often are, would leave half of each 4 KB page empty.
    db.pragma("page_size = 8192");
    db.pragma("journal_mode = WAL");
    // Asked again under the lock: another process may have migrated meanwhile.
    if (!isCurrent) db.transaction(() => db.exec(pending().join("\n"))).immediate();
  } finally {
    db.close();
  }
}

async function connect(path: string, pragmas: string[]): Promise<SqliteConnection> {
  const connection = await retryWhileLocked(path, () => connectSqlite(path, BUSY_TIMEOUT_MS));
  for (const pragma of pragmas) await retryWhileLocked(path, async () => connection.raw.pragma(pragma));
  return connection;
}

async function transact<T>({ client, raw }: SqliteConnection, work: (tx: Queries) => Promise<T>): Promise<T> {
  // Takes the write lock first. A transaction that reads first cannot wait for the lock, and fails.
  raw.exec("BEGIN IMMEDIATE");
  try {
    const result = await work(client);
    raw.exec("COMMIT");
    return result;
  } finally {
    if (raw.inTransaction) raw.exec("ROLLBACK");
  }
}

export async function openDriver(url: string, options: DatabaseOptions): Promise<Driver> {
  const path = url.startsWith("file://") ? fileURLToPath(url) : resolve(url.replace(/^file:/, ""));
  await retryWhileLocked(path, () => inTurn(path, async () => prepareFile(path, options)));
  // FULL: Temporal must never remember a step that the database forgot.
  const writer = await connect(path, ["synchronous = FULL", "secure_delete = ON", "journal_size_limit = 16777216"]);
  const reader = await connect(path, ["query_only = ON"]);
  const dataVersion = await retryWhileLocked(path, async () => writer.raw.prepare("PRAGMA data_version").pluck());
  let version: unknown;

  return {
    dialect: "sqlite",
    location: path,
    reader: reader.client,
    pollMs: 12,
    transaction: <T>(work: (tx: Queries) => Promise<T>): Promise<T> => inTurn(path, () => transact(writer, work)),
    announce: async () => {},
    listen(): boolean {
      // It changes with each commit on another connection.
      const last = version;
      version = dataVersion.get();
      return version === last;
    },
    presence: new FilePresence(path),
    async scrub(): Promise<void> {
      await retryWhileLocked(path, async () => {
        const [result] = await inTurn(path, () =>
          writer.client.$queryRawUnsafe<{ busy: bigint }[]>("PRAGMA wal_checkpoint(TRUNCATE)"),
        );
        if (result?.busy) throw new Sqlite.SqliteError("A reader holds the write-ahead log", "SQLITE_BUSY");
      });
    },
    async close(): Promise<void> {
      await reader.client.$disconnect();
      await inTurn(path, () => writer.client.$disconnect());
    },
  };
}
