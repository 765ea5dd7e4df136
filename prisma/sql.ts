import type { Dialect, Queries } from "./drivers/driver.js";
import { countChanged, runStatement } from "./drivers/statements.js";

export type SqlValue = string | number | bigint | boolean | null | Date | Uint8Array;

/** SQL text with `?` or `$1` placeholders and their values, or a tagged template. */
type Statement = [sql: string | TemplateStringsArray, ...values: SqlValue[]] | [sql: string, values: SqlValue[]];

export interface SqlTransaction {
  query<Row = Record<string, unknown>>(...statement: Statement): Promise<Row[]>;
  /** Resolves to the number of rows changed. */
  execute(...statement: Statement): Promise<number>;
}

// Strings, quoted names and comments are matched too, so that a "?" inside them stays text. One that is never
// closed runs to the end, or the search for its end would be repeated from every later place.
const PLACEHOLDER = /'[^']*'|"[^"]*"|--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)|\$\$[\s\S]*?(?:\$\$|$)|(\?)|\$(\d+)/g;
/** These would end the transaction that stores the result, or change a connection that other sessions use next. */
const CONNECTION_CONTROL =
  /^(BEGIN|START|COMMIT|END|ABORT|ROLLBACK(?!( \w+)? TO\b)|SET(?! (LOCAL|CONSTRAINTS)\b)|PRAGMA (\w+\.)?query_only)\b/i;

const NOISE = String.raw`(\s+(WORK|TRANSACTION))?[\s;]*$`;
/** What those statements are meant to do, kept within the transaction that is open already. */
const WITHIN_TRANSACTION: [statement: RegExp, contained: string][] = [
  [new RegExp(`^(BEGIN|START)${NOISE}`, "i"), "SAVEPOINT everloop_tool"],
  [new RegExp(`^(COMMIT|END)${NOISE}`, "i"), "RELEASE SAVEPOINT everloop_tool"],
  [new RegExp(`^(ROLLBACK|ABORT)${NOISE}`, "i"), "ROLLBACK TO SAVEPOINT everloop_tool"],
  [
    /^SET\s+(SESSION\s+)?(?=\S)(?!(LOCAL|CONSTRAINTS|SESSION|AUTHORIZATION|CHARACTERISTICS|TRANSACTION)\b)/i,
    "SET LOCAL ",
  ],
];
/** Everloop's own statements depend on these. */
const OWN_SETTINGS = ["role", "search_path", "TimeZone", "DateStyle", "statement_timeout"];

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

/** For Everloop's own statements, which go around Prisma's client. */
export function ownSqlOn(queries: Queries): SqlTransaction {
  const plain = ([sql, ...values]: Statement): [string, SqlValue[]] => [
    typeof sql === "string" ? sql : sql.join("?"),
    values.flat(),
  ];
  return {
    query: (...statement) => runStatement(queries, ...plain(statement)),
    execute: (...statement) => countChanged(queries, ...plain(statement)),
  };
}

/** For any statement: its values may have any type that the database has. */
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

function refuseConnectionControl([sql]: Statement): void {
  const text = typeof sql === "string" ? sql : sql.join("?");
  const words = text.replace(PLACEHOLDER, " ").replace(/[\s;]+/g, " ");
  const [control] = CONNECTION_CONTROL.exec(words.trim()) ?? [];
  if (!control) return;
  throw new Error(
    `A tool cannot use ${control}, since other sessions share the connection. In ctx.commit, a plain BEGIN, COMMIT, ROLLBACK or SET works as a statement of its own`,
  );
}

/** `sqlOn` for a tool's statements. */
export function userSqlOn(queries: Queries, dialect: Dialect): SqlTransaction {
  const sql = sqlOn(queries, dialect);
  return {
    async query<Row>(...statement: Statement): Promise<Row[]> {
      refuseConnectionControl(statement);
      return sql.query<Row>(...statement);
    },
    async execute(...statement: Statement): Promise<number> {
      refuseConnectionControl(statement);
      return sql.execute(...statement);
    },
  };
}

/** A tool's own transaction becomes a savepoint, and its settings last until the open transaction ends. */
export function withinTransaction(statement: Statement): Statement {
  const [sql, ...values] = statement;
  const text = typeof sql === "string" ? sql.trim() : sql.length === 1 ? sql.join("").trim() : "";
  const rule = WITHIN_TRANSACTION.find(([pattern]) => pattern.test(text));
  return rule ? [text.replace(...rule), values.flat()] : statement;
}

/**
 * Limits the time of each statement that follows in the transaction; SQLite's driver cannot interrupt one. Resolves to a
 * function that lifts the limit, and undoes the settings of a tool that would mislead Everloop's own statements.
 */
export async function lendTransaction(tx: Queries, dialect: Dialect, ms: number): Promise<() => Promise<unknown>> {
  if (dialect !== "postgresql") return async () => {};
  const current = OWN_SETTINGS.map((name) => `current_setting('${name}')`);
  const [row] = await tx.$queryRawUnsafe<{ settings: string[] }[]>(
    `SELECT ARRAY[${current.join(", ")}] AS settings, set_config('statement_timeout', '${ms}', true)`,
  );
  const restored = OWN_SETTINGS.map((name, index) => `set_config('${name}', $${index + 1}, true)`);
  return async () => await tx.$executeRawUnsafe(`SELECT ${restored.join(", ")}`, ...(row?.settings ?? []));
}
