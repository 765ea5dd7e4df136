import type { Dialect, Queries } from "./drivers/driver.js";

export type SqlValue = string | number | bigint | boolean | null | Date | Uint8Array;

/** SQL text with `?` or `$1` placeholders and their values, or a tagged template. */
type Statement = [sql: string | TemplateStringsArray, ...values: SqlValue[]] | [sql: string, values: SqlValue[]];

export interface SqlTransaction {
  query<Row = Record<string, unknown>>(...statement: Statement): Promise<Row[]>;
  /** Resolves to the number of rows changed. */
  execute(...statement: Statement): Promise<number>;
}

// Strings, quoted names and comments are matched too, so that a "?" inside them stays text.
const PLACEHOLDER = /'[^']*'|"[^"]*"|--[^\n]*|\/\*[\s\S]*?\*\/|\$\$[\s\S]*?\$\$|(\?)|\$(\d+)/g;

/** Lets one statement run on both databases, whichever placeholder style it uses. */
function bind(dialect: Dialect, [sql, ...rest]: Statement): [string, ...SqlValue[]] {
  const given = rest.flat();
  const text = typeof sql === "string" ? sql : sql.reduce((start, piece, index) => `${start}$${index}${piece}`);
  const numbered = /\$\d/.test(text.replace(PLACEHOLDER, (match, _mark, number) => (number ? match : "")));
  const values: SqlValue[] = [];
  const bound = text.replace(PLACEHOLDER, (match, mark?: string, number?: string) => {
    if (!(numbered ? number : mark)) return match;
    const index = number ? Number(number) - 1 : values.length;
    const value = given[index];
    if (value === undefined) throw new Error(`The statement has no value for placeholder ${index + 1}: ${text}`);
    values.push(value);
    return dialect === "sqlite" ? "?" : `$${values.length}`;
  });
  return [bound, ...values];
}

/** SQLite returns every computed integer as a bigint, which JSON cannot hold. */
function withPlainNumbers<Row>(row: Record<string, unknown>): Row {
  for (const [column, value] of Object.entries(row)) {
    if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) row[column] = Number(value);
  }
  return row as Row;
}

export function sqlOn(queries: Queries, dialect: Dialect): SqlTransaction {
  return {
    async query<Row>(...statement: Statement): Promise<Row[]> {
      const rows = await queries.$queryRawUnsafe<Record<string, unknown>[]>(...bind(dialect, statement));
      return rows.map(withPlainNumbers<Row>);
    },
    // Prisma's own promise is lazy: awaiting it here makes the statement run even if the caller does not wait.
    execute: async (...statement) => await queries.$executeRawUnsafe(...bind(dialect, statement)),
  };
}
