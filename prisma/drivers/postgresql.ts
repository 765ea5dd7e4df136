import { PrismaPg } from "@prisma/adapter-pg";
import pg from "pg";
import { EverloopError } from "../../protocol/errors.js";
import { PrismaClient } from "../generated/postgresql/client.js";
import type { DatabaseOptions, Driver, Queries } from "./driver.js";
import { pendingMigrations } from "./migrations.js";
import { retryWhileLocked } from "./retry-while-locked.js";

const CONNECT_TIMEOUT_MS = 10_000;
const TRANSACTION_TIMEOUT_MS = 120_000;
// A frozen worker would otherwise keep its session's row locked.
const IDLE_TRANSACTION_TIMEOUT_MS = 15_000;

interface Target {
  config: pg.PoolConfig;
  schema: string;
  location: string;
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
  const options = `${url.searchParams.get("options") ?? ""} -c search_path=${schema},public`.trim();
  const max = Number(url.searchParams.get("connection_limit")) || 10;
  for (const name of ["schema", "options", "connection_limit"]) url.searchParams.delete(name);
  return {
    schema,
    location: `${url.host}${url.pathname} (schema ${schema})`,
    config: {
      connectionString: url.href,
      options,
      max,
      keepAlive: true,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      idle_in_transaction_session_timeout: IDLE_TRANSACTION_TIMEOUT_MS,
    },
  };
}

async function prepareSchema({ config, schema, location }: Target, options: DatabaseOptions): Promise<void> {
  const client = new pg.Client(config);
  client.on("error", () => {}); // The running query rejects with the same error.
  await client.connect();
  try {
    await client.query("BEGIN");
    await client.query("SELECT pg_advisory_xact_lock(hashtext($1))", [`everloop migration ${schema}`]);
    const { rows } = await client.query<{ namespace: string | null; ledger: string | null }>(
      "SELECT to_regnamespace($1) AS namespace, to_regclass($2) AS ledger",
      [`"${schema}"`, `"${schema}".everloop_migrations`],
    );
    const ledger = rows[0]?.ledger
      ? await client.query<{ name: string }>("SELECT name FROM everloop_migrations")
      : null;
    const pending = pendingMigrations("postgresql", ledger?.rows.map((row) => row.name) ?? [], location, options);
    if (!rows[0]?.namespace) await client.query(`CREATE SCHEMA "${schema}"`);
    for (const migration of pending) await client.query(migration.sql);
    await client.query("COMMIT");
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

export async function openDriver(url: string, options: DatabaseOptions): Promise<Driver> {
  const target = parseUrl(url);
  const { config, schema, location } = target;
  await retryWhileLocked(location, () => prepareSchema(target, options));
  const client = new PrismaClient({
    adapter: new PrismaPg(withPatientQueue(config), { schema }),
    errorFormat: "minimal",
    transactionOptions: { maxWait: TRANSACTION_TIMEOUT_MS, timeout: TRANSACTION_TIMEOUT_MS },
  });
  let listener: pg.Client | undefined;

  return {
    dialect: "postgresql",
    location,
    reader: client as unknown as Queries,
    pollMs: 500,
    transaction: <T>(work: (tx: Queries) => Promise<T>): Promise<T> =>
      client.$transaction((tx) => work(tx as unknown as Queries)),
    async announce(tx: Queries, sessionIds: string[]): Promise<void> {
      await tx.$executeRaw`SELECT pg_notify(${schema}, id) FROM json_array_elements_text(${JSON.stringify(sessionIds)}::text::json) AS id`;
    },
    listen(onChange: (sessionId: string) => void): void {
      if (listener) return;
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
