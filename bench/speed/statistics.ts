/** NaN for no values, which JSON stores as null and the tables leave blank. */
export function percentile(values: number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * share;
  const [below = Number.NaN, above = Number.NaN] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place - Math.floor(place));
}

export function median(values: number[]): number {
  return percentile(values, 0.5);
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

/** Every other round runs backwards, so that a steady drift falls on all alike. */
export function orderOf<T>(items: T[], round: number): T[] {
  return round % 2 ? items.toReversed() : items;
}
