import type { Queries } from "./driver.js";

export type Fields = Record<string, unknown>;

/** The connection beneath a Prisma client, which takes several times as long over a statement as the database does. */
export interface DirectRoute {
  query(sql: string, values: unknown[]): Fields[] | Promise<Fields[]>;
  /** Gives the number of rows changed. */
  execute(sql: string, values: unknown[]): number | Promise<number>;
}

const directRoutes = new WeakMap<Queries, DirectRoute>();

export function routeDirectly(client: Queries, route: DirectRoute): void {
  directRoutes.set(client, route);
}

/**
 * One of Everloop's own statements, with no "?" other than its placeholders. In a transaction, one that returns no rows may
 * resolve before it has run. If it fails, so do the next statement and the transaction.
 */
export async function runStatement<Row = Fields>(queries: Queries, sql: string, values: unknown[]): Promise<Row[]> {
  return (await (directRoutes.get(queries) as DirectRoute).query(sql, values)) as Row[];
}

/** Like `runStatement`, for the number of rows that it changed. */
export async function countChanged(queries: Queries, sql: string, values: unknown[]): Promise<number> {
  return (directRoutes.get(queries) as DirectRoute).execute(sql, values);
}
