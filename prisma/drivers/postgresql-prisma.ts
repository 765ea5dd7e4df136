// Prisma's client inside a transaction that Everloop has begun. Few transactions use it, so it joins only when it is called.
import { AsyncLocalStorage } from "node:async_hooks";
import { PrismaPg } from "@prisma/adapter-pg";
import type pg from "pg";
import { PrismaClient } from "../generated/postgresql/client.js";
import type { Queries } from "./driver.js";
import type { Transaction } from "./postgresql-pipeline.js";

type Adapter = Awaited<ReturnType<PrismaPg["connect"]>>;
type Members = Record<string | symbol, (...args: unknown[]) => unknown>;

export const TRANSACTION_TIMEOUT_MS = 120_000;

const joining = new AsyncLocalStorage<Transaction>();

class JoiningAdapter extends PrismaPg {
  override async connect(): Promise<Adapter> {
    const adapter = await super.connect();
    const startOwn = adapter.startTransaction.bind(adapter);
    adapter.startTransaction = async (level) => {
      const open = joining.getStore();
      if (!open) return startOwn(level);
      const within: Adapter = Object.create(adapter, {
        client: { value: { query: (query: pg.QueryConfig) => open.send(query) } },
      });
      return {
        provider: adapter.provider,
        adapterName: adapter.adapterName,
        options: { usePhantomQuery: true },
        queryRaw: (query) => within.queryRaw(query),
        executeRaw: (query) => within.executeRaw(query),
        commit: async () => {},
        rollback: async () => {},
      };
    };
    return adapter;
  }
}

export function createPrismaClient(pool: pg.Pool, schema: string): PrismaClient {
  return new PrismaClient({
    adapter: new JoiningAdapter(pool, { schema }),
    errorFormat: "minimal",
    transactionOptions: { maxWait: TRANSACTION_TIMEOUT_MS, timeout: TRANSACTION_TIMEOUT_MS },
  });
}

/** Stands for an object that is made at the first call of one of its methods, or of its members' methods. */
function lazily(owner: () => Promise<unknown>): unknown {
  const memberOf = (name: string | symbol): unknown =>
    new Proxy(() => {}, {
      apply: async (_target, _this, args) => ((await owner()) as Members)[name]?.(...args),
      get: (_target, inner) => (lazily(async () => ((await owner()) as Members)[name]) as Members)[inner],
    });
  return new Proxy({}, { get: (_target, name) => (name === "then" ? undefined : memberOf(name)) });
}

export async function withPrisma<T>(
  client: PrismaClient,
  open: Transaction,
  work: (tx: Queries) => Promise<T>,
): Promise<T> {
  let joined: Promise<unknown> | undefined;
  let leave = (): void => {};
  const left = new Promise<void>((resolve) => {
    leave = resolve;
  });
  const join = (): Promise<unknown> => {
    joined ??= new Promise((resolve, reject) => {
      const lend = (tx: unknown): Promise<void> => {
        resolve(tx);
        return left;
      };
      joining.run(open, () => client.$transaction(lend)).catch(reject);
    });
    return joined;
  };
  return work(lazily(join) as Queries).finally(leave);
}
