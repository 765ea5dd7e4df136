export interface Page {
  limit: number;
  after?: number;
  before?: number;
}

/** Oldest first: those just after `after`, or else the newest. `select` gets the statement's order and limit. */
export async function readPage<Item>(
  { limit, after }: Page,
  column: string,
  select: (order: string) => Promise<Item[]>,
): Promise<Item[]> {
  if (after !== undefined) return select(`ORDER BY ${column} LIMIT ${limit}`);
  return (await select(`ORDER BY ${column} DESC LIMIT ${limit}`)).reverse();
}
