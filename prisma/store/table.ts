// The store's one route to the database. Prisma's models give the types, and its client is left out for speed.
import { cleanJson } from "../../conversation/text.js";
import { type Fields, runStatement } from "../drivers/statements.js";
import type { Scope } from "./scope.js";

export type Reach = Pick<Scope, "queries">;

type Comparison<Value> = { above?: Value; below?: Value };

/** A list matches any of its values, and `undefined` matches everything. */
export type Where<Item> = {
  [Field in keyof Item]?: Item[Field] | NonNullable<Item[Field]>[] | Comparison<NonNullable<Item[Field]>>;
};

/** SQL, with no placeholders, that an update takes in place of a value. */
export class Computed {
  constructor(readonly sql: string) {}
}

interface SizedOrder {
  descending?: boolean;
  limit?: number;
  size: string;
  maxBytes: number;
}

// Both databases take about 32,000 values in one statement.
const ROWS_PER_INSERT = 500;

function memoized(convert: (name: string) => string, exceptions: [string, string][]): (name: string) => string {
  const known = new Map(exceptions);
  return (name) => known.get(name) ?? (known.set(name, convert(name)).get(name) as string);
}

const toSnakeCase = (field: string): string => field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const toCamelCase = (column: string): string =>
  column.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase());

export function marks(count: number): string {
  return `(${Array(count).fill("?").join()})`;
}

function testsOf(column: string, wanted: unknown): [sql: string, values: unknown[]][] {
  if (wanted === undefined) return [];
  if (wanted === null) return [[`${column} IS NULL`, []]];
  if (Array.isArray(wanted)) return [[wanted.length > 0 ? `${column} IN ${marks(wanted.length)}` : "FALSE", wanted]];
  if (typeof wanted !== "object" || wanted instanceof Date) return [[`${column} = ?`, [wanted]]];
  const { above, below } = wanted as Comparison<unknown>;
  const tests: [string, unknown[]][] = [];
  if (above !== undefined) tests.push([`${column} > ?`, [above]]);
  if (below !== undefined) tests.push([`${column} < ?`, [below]]);
  return tests;
}

/**
 * The statements on one model. `Item` is its row with the JSON text parsed. `rest` is SQL that follows the
 * conditions, and `values` fill its placeholders.
 */
export class Table<Item extends object, Row = Item> {
  private readonly columnOf: (field: string) => string;
  private readonly fieldOf: (column: string) => string;

  /** `columns` names those that are not their field in snake case. */
  constructor(
    private readonly name: string,
    private readonly jsonFields: (keyof Item & keyof Row & string)[] = [],
    columns: { [Field in keyof Item]?: string } = {},
  ) {
    const exceptions = Object.entries(columns) as [string, string][];
    this.columnOf = memoized(toSnakeCase, exceptions);
    this.fieldOf = memoized(
      toCamelCase,
      exceptions.map(([field, column]) => [column, field]),
    );
  }

  select(reach: Reach, where: Where<Item>, rest = "", ...values: unknown[]): Promise<Item[]> {
    return this.run(reach, `SELECT * FROM ${this.name}`, where, rest, values);
  }

  /** Like `select`, for a few columns of rows that may be large. */
  pick<Field extends keyof Item & string>(
    reach: Reach,
    fields: Field[],
    where: Where<Item>,
    rest = "",
    ...values: unknown[]
  ): Promise<Pick<Item, Field>[]> {
    return this.run(reach, `SELECT ${fields.map(this.columnOf)} FROM ${this.name}`, where, rest, values);
  }

  /**
   * The first rows in the order of `key`, which must be unique among them, up to the one that brings the sum of the
   * SQL expression `size` to `maxBytes`. The rest are not read.
   */
  selectBySize(
    reach: Reach,
    where: Where<Item>,
    { key, descending, limit, size, maxBytes }: { key: keyof Item & string } & SizedOrder,
  ): Promise<Item[]> {
    const column = this.columnOf(key);
    const order = `ORDER BY ${column} ${descending ? "DESC" : ""}`;
    const [conditions, values] = this.conditions(where);
    const sizes = `SELECT ${column}, ${size} AS size FROM ${this.name} WHERE ${conditions} ${order} ${limitTo(limit)}`;
    const sums = `SELECT ${column}, SUM(size) OVER (${order}) - size AS earlier FROM (${sizes}) AS sizes`;
    const [reaches, furthest] = descending ? [">=", "MIN"] : ["<=", "MAX"];
    const last = `SELECT ${furthest}(${column}) FROM (${sums}) AS sums WHERE earlier < ${maxBytes}`;
    return this.select(reach, where, `AND ${column} ${reaches} (${last}) ${order}`, ...values);
  }

  /** The sum of the SQL expression `size`. */
  async sum(reach: Reach, size: string, where: Where<Item>): Promise<number> {
    const [row] = await this.run(reach, `SELECT SUM(${size}) AS sum FROM ${this.name}`, where);
    return Number((row as Fields).sum);
  }

  async count(reach: Reach, where: Where<Item>): Promise<number> {
    const [row] = await this.run(reach, `SELECT COUNT(*) AS count FROM ${this.name}`, where);
    return Number((row as Fields).count);
  }

  /** Resolves to the rows that `rest` returns. */
  async insert(reach: Reach, items: Item[], rest = ""): Promise<Item[]> {
    const returned: Item[] = [];
    for (let start = 0; start < items.length; start += ROWS_PER_INSERT) {
      const rows = items.slice(start, start + ROWS_PER_INSERT).map((item) => this.toRow(item));
      const fields = Object.keys(rows[0] as Fields);
      const sql = `INSERT INTO ${this.name} (${fields.map(this.columnOf)}) VALUES ${rows.map(() => marks(fields.length))}`;
      const values = rows.flatMap((row) => fields.map((field) => row[field] ?? null));
      returned.push(...(await this.query(reach, `${sql} ${rest}`, values)));
    }
    return returned;
  }

  /** Replaces the rows that have the same `key`. */
  async upsert(reach: Reach, items: Item[], key: (keyof Item & string)[]): Promise<void> {
    const others = Object.keys(items[0] ?? {}).filter((field) => !(key as string[]).includes(field));
    const set = others.map(this.columnOf).map((column) => `${column} = excluded.${column}`);
    await this.insert(reach, items, `ON CONFLICT (${key.map(this.columnOf)}) DO UPDATE SET ${set}`);
  }

  /** Resolves to the rows that `rest` returns. */
  update(
    reach: Reach,
    where: Where<Item>,
    changes: { [Field in keyof Item]?: Item[Field] | Computed },
    rest = "",
    ...values: unknown[]
  ): Promise<Item[]> {
    const set = Object.entries(this.toRow(changes)).filter(([, value]) => value !== undefined);
    const [conditions, keys] = this.conditions(where);
    const columns = set.map(
      ([field, value]) => `${this.columnOf(field)} = ${value instanceof Computed ? value.sql : "?"}`,
    );
    const given = set.map(([, value]) => value).filter((value) => !(value instanceof Computed));
    return this.query(reach, `UPDATE ${this.name} SET ${columns} WHERE ${conditions} ${rest}`, [
      ...given,
      ...keys,
      ...values,
    ]);
  }

  async delete(reach: Reach, where: Where<Item>): Promise<void> {
    await this.run(reach, `DELETE FROM ${this.name}`, where);
  }

  /** Like `delete`, and resolves to the rows. */
  take(reach: Reach, where: Where<Item>): Promise<Item[]> {
    return this.run(reach, `DELETE FROM ${this.name}`, where, "RETURNING *");
  }

  /** A whole statement, for what the methods above cannot say. Its columns become fields like a row's. */
  async query<Result = Item>({ queries }: Reach, sql: string, values: unknown[] = []): Promise<Result[]> {
    return (await runStatement(queries, sql, values)).map((row) => this.fromRow(row) as Result);
  }

  private run(reach: Reach, start: string, where: Where<Item>, rest = "", values: unknown[] = []): Promise<Item[]> {
    const [conditions, keys] = this.conditions(where);
    return this.query(reach, `${start} WHERE ${conditions} ${rest}`, [...keys, ...values]);
  }

  private conditions(where: Where<Item>): [string, unknown[]] {
    const tests = Object.entries(where).flatMap(([field, wanted]) => testsOf(this.columnOf(field), wanted));
    return [tests.map(([sql]) => sql).join(" AND ") || "TRUE", tests.flatMap(([, values]) => values)];
  }

  private toRow(item: object): Fields {
    const row: Fields = { ...item };
    for (const field of this.jsonFields) if (row[field] != null) row[field] = cleanJson(row[field]);
    return row;
  }

  private fromRow(row: Fields): Fields {
    const item: Fields = {};
    for (const column in row) item[this.fieldOf(column)] = row[column];
    for (const field of this.jsonFields) if (item[field] != null) item[field] = JSON.parse(item[field] as string);
    return item;
  }
}

export function limitTo(count: number | undefined): string {
  return count === undefined ? "" : `LIMIT ${count}`;
}

/** SQL for the bytes in some text columns. Both databases know that without reading them. */
export function sizeOfColumns(...columns: string[]): string {
  return columns.map((column) => `COALESCE(octet_length(${column}), 0)`).join(" + ");
}
