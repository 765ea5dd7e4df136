import { cleanJson } from "../../conversation/text.js";
import { type Fields, runStatement } from "../drivers/statements.js";
import type { SqlValue } from "../sql.js";
import type { Scope } from "./scope.js";

type Reach = Pick<Scope, "queries">;

// Both databases take about 32,000 values in one statement.
const ROWS_PER_INSERT = 500;

function memoized(convert: (name: string) => string): (name: string) => string {
  const known = new Map<string, string>();
  return (name) => known.get(name) ?? (known.set(name, convert(name)).get(name) as string);
}

const columnOf = memoized((field) => field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
const fieldOf = memoized((column) => column.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase()));

function marks(count: number): string {
  return `(${Array(count).fill("?").join()})`;
}

/** The statements that every step makes on a model, by key. `Item` is its row with the JSON text parsed. */
export class Table<Item extends object, Row = Item> {
  constructor(
    private readonly name: string,
    private readonly jsonFields: (keyof Item & keyof Row & string)[] = [],
  ) {}

  /** `rest` is SQL that follows the conditions, and `values` fill its placeholders. A list matches any of its values. */
  select(reach: Reach, where: Where<Item>, rest = "", ...values: SqlValue[]): Promise<Item[]> {
    const [conditions, keys] = this.conditions(where);
    return this.query(reach, `SELECT * FROM ${this.name} WHERE ${conditions} ${rest}`, [...keys, ...values]);
  }

  /** Like `select`, for a few columns of rows that may be large. */
  pick<Field extends keyof Item & string>(
    reach: Reach,
    fields: Field[],
    where: Where<Item>,
    rest = "",
  ): Promise<Pick<Item, Field>[]> {
    const [conditions, keys] = this.conditions(where);
    return this.query(reach, `SELECT ${fields.map(columnOf)} FROM ${this.name} WHERE ${conditions} ${rest}`, keys);
  }

  async insert(reach: Reach, items: Item[]): Promise<void> {
    for (let start = 0; start < items.length; start += ROWS_PER_INSERT) {
      const rows = items.slice(start, start + ROWS_PER_INSERT).map((item) => this.toRow(item) as Fields);
      const fields = Object.keys(rows[0] as Fields);
      const sql = `INSERT INTO ${this.name} (${fields.map(columnOf)}) VALUES ${rows.map(() => marks(fields.length))}`;
      await this.query(
        reach,
        sql,
        rows.flatMap((row) => fields.map((field) => row[field] ?? null)),
      );
    }
  }

  /** With `returning`, resolves to the changed rows. */
  update(reach: Reach, where: Where<Item>, changes: Partial<Item>, returning = false): Promise<Item[]> {
    const set = Object.entries(this.toRow(changes as Item) as Fields).filter(([, value]) => value !== undefined);
    const [conditions, keys] = this.conditions(where);
    const sql = `UPDATE ${this.name} SET ${set.map(([field]) => `${columnOf(field)} = ?`)} WHERE ${conditions}`;
    return this.query(reach, returning ? `${sql} RETURNING *` : sql, [...set.map(([, value]) => value), ...keys]);
  }

  toRow(item: Item): Row {
    const row = { ...item } as Fields;
    for (const field of this.jsonFields) if (row[field] != null) row[field] = cleanJson(row[field]);
    return row as Row;
  }

  /** Takes a row of the model API, or one of a raw query. */
  readonly fromRow = (row: Partial<Row>): Item => {
    const item: Fields = {};
    for (const [column, value] of Object.entries(row)) item[fieldOf(column)] = value;
    for (const field of this.jsonFields) if (item[field] != null) item[field] = JSON.parse(item[field] as string);
    return item as Item;
  };

  private conditions(where: Where<Item>): [string, unknown[]] {
    const given = Object.entries(where).filter(([, value]) => value !== undefined);
    const tests = given.map(
      ([field, value]) => `${columnOf(field)} ${Array.isArray(value) ? `IN ${marks(value.length)}` : "= ?"}`,
    );
    return [tests.join(" AND "), given.flatMap(([, value]) => value)];
  }

  private async query({ queries }: Reach, sql: string, values: unknown[]): Promise<Item[]> {
    return (await runStatement<Row>(queries, sql, values)).map(this.fromRow);
  }
}

type Where<Item> = { [Field in keyof Item]?: NonNullable<Item[Field]> | NonNullable<Item[Field]>[] };
