import type { Queries } from "./driver.js";

export type Fields = Record<string, unknown>;
export type RunDirectly = (sql: string, values: unknown[]) => Fields[];

const directRoutes = new WeakMap<Queries, RunDirectly>();

/** Has `runStatement` go straight to the connection beneath a Prisma client. */
export function routeDirectly(client: Queries, run: RunDirectly): void {
  directRoutes.set(client, run);
}

/**
 * One of the store's statements. On SQLite, Prisma's client takes several times as long over each
 * as the database does, so they go around it. `sql` is Everloop's own, with no "?" other than its placeholders.
 */
export async function runStatement<Row = Fields>(queries: Queries, sql: string, values: unknown[]): Promise<Row[]> {
  const direct = directRoutes.get(queries);
  if (direct) return direct(sql, values) as Row[];
  let count = 0;
  return queries.$queryRawUnsafe<Row[]>(
    sql.replaceAll("?", () => `$${++count}`),
    ...values,
  );
}
