import { LIMITS } from "../../protocol/limits.js";
import type { Reach, Table, Where } from "./table.js";

export interface Page {
  limit: number;
  after?: number;
  before?: number;
  /** The page ends with the row that brings it to this size. Default: `LIMITS.pageBytes`. */
  maxBytes?: number;
}

/** Oldest first: those just after `after`, or else the newest before `before`. `size` is SQL for a row's bytes. */
export async function readPage<Item extends object, Row>(
  reach: Reach,
  table: Table<Item, Row>,
  where: Where<Item>,
  { key, size }: { key: keyof Item & string; size: string },
  { limit, after, before, maxBytes = LIMITS.pageBytes }: Page,
): Promise<Item[]> {
  const descending = after === undefined;
  const range = { ...where, [key]: { above: after, below: before } };
  const items = await table.selectBySize(reach, range, { key, descending, limit, size, maxBytes });
  return descending ? items.reverse() : items;
}
