import { z } from "zod";

export interface Page<Item, Cursor> {
  items: Item[];
  next: Cursor | null;
}

export const wholeNumber = z
  .string()
  .regex(/^-?\d+$/, "Expected a whole number")
  .transform(Number)
  .pipe(z.int32());

export const limit = wholeNumber
  .pipe(z.number().min(1).max(500))
  .default(50)
  .describe("How many items a page holds, from 1 to 500. Default: 50. A page of large items holds fewer.");

export const rangeQuery = z.strictObject({
  limit,
  before: wholeNumber.optional().describe("Pages backwards. Without before or after, the newest page is given."),
  after: wholeNumber.optional().describe("Pages forwards."),
});

export function pageSchema<Item, Cursor>(
  item: z.ZodType<Item>,
  cursor: z.ZodType<Cursor>,
): z.ZodType<Page<Item, Cursor>> {
  return z.object({
    items: z.array(item),
    next: cursor.nullable().describe("Where the next page starts, or null on the last."),
  });
}

/** Reads one item more than the page holds, to learn whether another page follows. */
export async function readPage<Item, Cursor>(
  size: number,
  read: (limit: number) => Promise<Item[]>,
  cursorOf: (item: Item) => Cursor,
): Promise<Page<Item, Cursor>> {
  const found = await read(size + 1);
  const last = found.length > size ? found[size - 1] : undefined;
  return { items: found.slice(0, size), next: last === undefined ? null : cursorOf(last) };
}

/** A page of a list that is always given oldest first, whichever way the caller walks it. */
export async function readRange<Item>(
  range: z.output<typeof rangeQuery>,
  read: (range: z.output<typeof rangeQuery>) => Promise<Item[]>,
  placeOf: (item: Item) => number,
): Promise<Page<Item, number>> {
  const items = await read(range);
  const last = range.after === undefined ? items[0] : items.at(-1);
  if (last === undefined) return { items, next: null };
  // A short page does not show the end, since a page is also bounded in bytes.
  const beyond = range.after === undefined ? { before: placeOf(last) } : { after: placeOf(last) };
  const more = await read({ ...range, ...beyond, limit: 1 });
  return { items, next: more.length > 0 ? placeOf(last) : null };
}
