import pg from "pg";
import { EverloopError } from "../../protocol/errors.js";
import type { Change, DatabaseOptions, Driver, Queries } from "./driver.js";
import { pendingMigrations } from "./migrations.js";
import { Listener, PRESENCE_KEY, payloadOf } from "./postgresql-listener.js";
import { SharedReads, type Source, Transaction } from "./postgresql-pipeline.js";
import { createPrismaClient, TRANSACTION_TIMEOUT_MS, withPrisma } from "./postgresql-prisma.js";
import { Statements } from "./postgresql-statements.js";
import { explainCertificateError, isTlsMismatch, TLS_PARAMETERS, type Tls, tlsChoicesOf } from "./postgresql-tls.js";
import { retryWhileLocked } from "./retry-while-locked.js";
import { type DirectRoute, routeDirectly, runStatement } from "./statements.js";

const CONNECT_TIMEOUT_MS = 10_000;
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

function createPool(config: pg.PoolConfig): pg.Pool {
  class Client extends pg.Client {
    constructor() {
      super(config);
      // It may come before the borrower has the connection. Every statement from then on rejects.
      this.on("error", () => {});
    }
  }
  // The pool has one limit for connecting and for waiting in line, which would report a mere burst as an outage.
  const pool = new pg.Pool({ ...config, Client, connectionTimeoutMillis: TRANSACTION_TIMEOUT_MS });
  pool.on("error", () => {}); // An idle connection has ended, and the pool has dropped it.
  return pool;
}

type Send = (query: pg.QueryConfig) => Promise<pg.QueryResult>;

/** Sends statements that belong to no transaction. */
function senderOn(source: Source, isPooled: boolean): Send {
  const shared = new SharedReads(source);
  // Behind a pooler, only a transaction keeps a statement with its settings.
  return (query) => (isPooled ? Transaction.run(source, (tx) => tx.send(query)) : shared.send(query));
}

function routeThrough(send: Send, statements: Statements): DirectRoute {
  return {
    query: async (sql, values) => (await send(statements.configOf(sql, values))).rows,
    execute: async (sql, values) => (await send(statements.configOf(sql, values))).rowCount ?? 0,
  };
}

export async function openDriver(url: string, options: DatabaseOptions): Promise<Driver> {
  const target = parseUrl(url);
  const { schema, location } = target;
  const { ssl, isPooled } = await retryWhileLocked(location, () => prepareSchema(target, options));
  const config = { ...target.config, ssl, pipeline: true, ...(!isPooled && startupSettings(target)) };
  const pool = createPool(config);
  const statements = new Statements(!isPooled);
  const source = { pool, statements, begin: isPooled ? `BEGIN; ${localSettings(schema)}` : "BEGIN" };
  const read = senderOn(source, isPooled);
  if (isPooled) Object.assign(pool, { query: read });
  const client = createPrismaClient(pool, schema);
  const reader = client as unknown as Queries;
  routeDirectly(reader, routeThrough(read, statements));
  // It is opened at its first use, and replaced if it goes silent.
  const expressPool = createPool({ ...config, max: 1, query_timeout: CONNECT_TIMEOUT_MS });
  const sendExpress = senderOn({ ...source, pool: expressPool }, isPooled);
  const express = {} as Queries;
  routeDirectly(express, routeThrough(sendExpress, statements));
  // In transaction mode, a pooler would hand its connection on to others.
  const listener = isPooled ? undefined : new Listener(config, schema);

  return {
    dialect: "postgresql",
    location,
    reader,
    express,
    pollMs: isPooled ? POLL_MS.pooled : POLL_MS.notified,
    transaction: <T>(work: (tx: Queries) => Promise<T>): Promise<T> =>
      Transaction.run(source, (open) =>
        withPrisma(client, open, (tx) => {
          routeDirectly(tx, open);
          return work(tx);
        }),
      ),
    async announce(tx: Queries, changes: Change[]): Promise<void> {
      const sql = "SELECT pg_notify(?, payload) FROM unnest(?::text[]) AS payload";
      await runStatement(tx, sql, [schema, changes.map(payloadOf)]);
    },
    listen: (onChange) => listener?.listen(onChange) ?? false,
    presence: listener && {
      hold: (workerId) => listener.hold(workerId),
      async isHeld(workerId): Promise<boolean> {
        const text = `SELECT pg_try_advisory_xact_lock(${PRESENCE_KEY}) AS free`;
        return !(await sendExpress({ text, values: [workerId] })).rows[0].free;
      },
      forget: () => {},
    },
    scrub: async () => {},
    async close(): Promise<void> {
      await client.$disconnect();
      await Promise.all([listener?.close(), ...[pool, expressPool].map((one) => one.ending || one.end())]);
    },
  };
}
