import { PrismaBetterSqlite3 } from "@prisma/adapter-better-sqlite3";
import type Sqlite from "better-sqlite3";
import { LRUCache } from "lru-cache";
import { PrismaClient } from "../generated/sqlite/client.js";
import { type Fields, routeDirectly } from "./statements.js";

const KEPT_STATEMENTS = 200;

type Adapter = Awaited<ReturnType<PrismaBetterSqlite3["connect"]>>;

/** Shows the connection that it opens, on which Everloop begins every transaction itself. */
class SharingAdapter extends PrismaBetterSqlite3 {
  connection!: Sqlite.Database;

  override async connect(): Promise<Adapter> {
    const adapter = await super.connect();
    this.connection = (adapter as unknown as { client: Sqlite.Database }).client;
    // Prisma wraps some queries in a transaction of its own. They are inside one already.
    adapter.startTransaction = async () => ({
      provider: adapter.provider,
      adapterName: adapter.adapterName,
      options: { usePhantomQuery: true },
      queryRaw: (query) => adapter.queryRaw(query),
      executeRaw: (query) => adapter.executeRaw(query),
      commit: async () => {},
      rollback: async () => {},
    });
    return adapter;
  }
}

/** As Prisma's adapter stores it. */
function toStored(value: unknown): unknown {
  if (value instanceof Date) return value.toISOString().replace("Z", "+00:00");
  return typeof value === "boolean" ? Number(value) : value;
}

interface Compiled {
  query(values: unknown[]): Fields[];
  execute(values: unknown[]): number;
}

function compile(connection: Sqlite.Database, sql: string): Compiled {
  const statement = connection.prepare<[unknown[]], Fields>(sql).safeIntegers(false);
  const execute = (values: unknown[]): number => statement.run(values).changes;
  const named = (type: string): string[] =>
    statement.reader ? statement.columns().flatMap((column) => (column.type === type ? column.name : [])) : [];
  const [times, flags] = [named("DATETIME"), named("BOOLEAN")];
  const query = (values: unknown[]): Fields[] => {
    if (!statement.reader) execute(values);
    const rows = statement.reader ? statement.all(values) : [];
    for (const row of rows) {
      for (const name of times) row[name] &&= new Date(row[name] as string);
      for (const name of flags) row[name] = row[name] === 1;
    }
    return rows;
  };
  return { query, execute };
}

export interface SqliteConnection {
  client: PrismaClient;
  raw: Sqlite.Database;
}

/** A Prisma client and its one connection. Any query on either joins the transaction that is open. */
export async function connectSqlite(path: string, busyTimeoutMs: number): Promise<SqliteConnection> {
  const adapter = new SharingAdapter({ url: `file:${path}`, timeout: busyTimeoutMs });
  const client = new PrismaClient({ adapter, errorFormat: "minimal" });
  await client.$connect();
  const raw = adapter.connection;
  const statements = new LRUCache<string, Compiled>({
    max: KEPT_STATEMENTS,
    memoMethod: (sql) => compile(raw, sql),
  });
  routeDirectly(client, {
    query: (sql, values) => statements.memo(sql).query(values.map(toStored)),
    execute: (sql, values) => statements.memo(sql).execute(values.map(toStored)),
  });
  return { client, raw };
}
