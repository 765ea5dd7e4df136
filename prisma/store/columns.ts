import { cleanJson } from "../../conversation/text.js";

/** Converts between a record and its row, in which the named fields are JSON text. */
export function jsonColumns<Item, Row>(
  ...names: (keyof Item & keyof Row & string)[]
): { toRow(item: Item): Row; toChanges(changes: Partial<Item>): Partial<Row>; fromRow(row: Partial<Row>): Item } {
  const convert = <From, To>(source: From, change: (value: unknown) => unknown): To => {
    const target: Record<string, unknown> = { ...(source as object) };
    for (const name of names) if (target[name] != null) target[name] = change(target[name]);
    return target as To;
  };
  return {
    toRow: (item) => convert(item, cleanJson),
    toChanges: (changes) => convert(changes, cleanJson),
    fromRow: (row) => convert(row, (text) => JSON.parse(text as string)),
  };
}
