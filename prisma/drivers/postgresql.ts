import { PrismaPg } from "@prisma/adapter-pg";
import pg from "pg";
import { EverloopError } from "../../protocol/errors.js";
import { PrismaClient } from "../generated/postgresql/client.js";
import type { DatabaseOptions, Driver, Queries } from "./driver.js";
import { pendingMigrations } from "./migrations.js";
import { explainCertificateError, isTlsMismatch, TLS_PARAMETERS, type Tls, tlsChoicesOf } from "./postgresql-tls.js";
import { retryWhileLocked } from "./retry-while-locked.js";

const CONNECT_TIMEOUT_MS = 10_000;
const TRANSACTION_TIMEOUT_MS = 120_000;
// A frozen worker would otherwise keep its session's row locked.
const IDLE_TRANSACTION_TIMEOUT_MS = 15_000;

const POLL_MS = { notified: 500, pooled: 50 };

interface Target {
  config: pg.PoolConfig;
  tlsChoices: Tls[];
  schema: string;
  location: string;
}

/** What the first connection has shown. */
interface Server {
  ssl: Tls;
  /** Whether a pooler stands in between. It may give each transaction another connection. */
  isPooled: boolean;
}

function parseUrl(text: string): Target {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const schema = url?.searchParams.get("schema") ?? "everloop";
  if (!url || !/^[a-z_][a-z0-9_]{0,62}$/.test(schema)) {
    throw new EverloopError(
      "INVALID_SETTINGS",
      "The database URL is not valid. Use postgres://user:password@host:5432/database, with special characters percent-encoded and any ?schema= in lower-case letters, digits and _.",
    );
  }
  const options = url.searchParams.get("options") ?? undefined;
  const max = Number(url.searchParams.get("connection_limit")) || 10;
  const tlsChoices = tlsChoicesOf(url);
  for (const name of ["schema", "options", "connection_limit", ...TLS_PARAMETERS]) url.searchParams.delete(name);
  return {
    schema,
    tlsChoices,
    location: `${url.host}${url.pathname} (schema ${schema})`,
    config: { connectionString: url.href, options, max, keepAlive: true, connectionTimeoutMillis: CONNECT_TIMEOUT_MS },
  };
}

/** A pooler refuses these as start-up parameters, or drops them, so behind one each transaction sets them itself. */
function localSettings(schema: string): string {
  return `SELECT set_config('search_path', '${schema},public', true),
    set_config('idle_in_transaction_session_timeout', '${IDLE_TRANSACTION_TIMEOUT_MS}', true)`;
}

function startupSettings({ config, schema }: Target): pg.PoolConfig {
  return {
    options: `${config.options ?? ""} -c search_path=${schema},public`.trim(),
    idle_in_transaction_session_timeout: IDLE_TRANSACTION_TIMEOUT_MS,
  };
}

async function connect(target: Target, [ssl = false, ...others]: Tls[]): Promise<{ client: pg.Client; ssl: Tls }> {
  const client = new pg.Client({ ...target.config, ssl });
  client.on("error", () => {}); // The running query rejects with the same error.
  try {
    await client.connect();
    return { client, ssl };
  } catch (error) {
    client.end().catch(() => {});
    if (others.length > 0 && isTlsMismatch(error)) return connect(target, others);
    throw explainCertificateError(error, target.location);
  }
}

async function prepareSchema(target: Target, options: DatabaseOptions): Promise<Server> {
  const { schema, location } = target;
  const { client, ssl } = await connect(target, target.tlsChoices);
  try {
    await client.query(`BEGIN; ${localSettings(schema)}`);
    await client.query("SELECT pg_advisory_xact_lock(hashtext($1))", [`everloop migration ${schema}`]);
    const { rows } = await client.query<{ namespace: string | null; ledger: string | null; pid: number }>(
      "SELECT to_regnamespace($1) AS namespace, to_regclass($2) AS ledger, pg_backend_pid() AS pid",
      [`"${schema}"`, `"${schema}".everloop_migrations`],
    );
    const ledger = rows[0]?.ledger
      ? await client.query<{ name: string }>("SELECT name FROM everloop_migrations")
      : null;
    const pending = pendingMigrations("postgresql", ledger?.rows.map((row) => row.name) ?? [], location, options);
    if (!rows[0]?.namespace) await client.query(`CREATE SCHEMA "${schema}"`);
    for (const migration of pending) await client.query(migration.sql);
    await client.query("COMMIT");
    // A pooler makes up the process id that it greets a client with.
    return { ssl, isPooled: rows[0]?.pid !== (client as pg.Client & { processID: number }).processID };
  } finally {
    await client.end();
  }
}

/** The pool has one limit for connecting and for waiting in line, which would report a mere burst as an outage. */
function withPatientQueue(config: pg.PoolConfig): pg.PoolConfig {
  class Client extends pg.Client {
    constructor() {
      super(config);
    }
  }
  return { ...config, Client, connectionTimeoutMillis: TRANSACTION_TIMEOUT_MS };
}

/** Gives a statement that is in no transaction one of its own, which is all that keeps it with its settings. */
async function queryWithSettings(pool: pg.Pool, settings: string, query: pg.QueryConfig): Promise<pg.QueryResult> {
  const client = await pool.connect();
  const ignore = (): void => {}; // The running query rejects with the same error.
  client.on("error", ignore);
  try {
    await client.query(`BEGIN; ${settings}`);
    const result = await client.query(query);
    await client.query("COMMIT");
    client.off("error", ignore).release();
    return result;
  } catch (error) {
    // Closing the connection rolls the transaction back.
    client.release(true);
    throw error;
  }
}

export async function openDriver(url: string, options: DatabaseOptions): Promise<Driver> {
  const target = parseUrl(url);
  const { schema, location } = target;
  const { ssl, isPooled } = await retryWhileLocked(location, () => prepareSchema(target, options));
  const config = { ...target.config, ssl, ...(!isPooled && startupSettings(target)) };
  const settings = localSettings(schema);
  const pool = new pg.Pool(withPatientQueue(config));
  if (isPooled) Object.assign(pool, { query: (query: pg.QueryConfig) => queryWithSettings(pool, settings, query) });
  const client = new PrismaClient({
    adapter: new PrismaPg(pool, { schema, disposeExternalPool: true }),
    errorFormat: "minimal",
    transactionOptions: { maxWait: TRANSACTION_TIMEOUT_MS, timeout: TRANSACTION_TIMEOUT_MS },
  });
  let listener: pg.Client | undefined;

  return {
    dialect: "postgresql",
    location,
    reader: client as unknown as Queries,
    pollMs: isPooled ? POLL_MS.pooled : POLL_MS.notified,
    transaction: <T>(work: (tx: Queries) => Promise<T>): Promise<T> =>
      client.$transaction(async (tx) => {
        if (isPooled) await tx.$executeRawUnsafe(settings);
        return work(tx as unknown as Queries);
      }),
    async announce(tx: Queries, sessionIds: string[]): Promise<void> {
      await tx.$executeRaw`SELECT pg_notify(${schema}, id) FROM json_array_elements_text(${JSON.stringify(sessionIds)}::text::json) AS id`;
    },
    listen(onChange: (sessionId: string) => void): void {
      // In transaction mode, a pooler would hand the listening connection on to others.
      if (listener || isPooled) return;
      const connection = new pg.Client(config);
      listener = connection;
      // A notification is only a hint: readers also poll, and each poll connects again.
      const drop = (): void => {
        if (listener === connection) listener = undefined;
        connection.end().catch(() => {});
      };
      connection.on("error", drop).on("notification", ({ payload }) => payload && onChange(payload));
      connection
        .connect()
        .then(() => connection.query(`LISTEN "${schema}"`))
        .catch(drop);
    },
    scrub: async () => {},
    async close(): Promise<void> {
      await Promise.all([listener?.end(), client.$disconnect()]);
    },
  };
}
