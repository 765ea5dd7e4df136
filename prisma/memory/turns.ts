// What ranking reads about turns, without their text.
import type { Place } from "./entries.js";
import { conditionOf, type EntryFilter } from "./filter.js";
import type { Owner } from "./owners.js";
import type { Tables } from "./tables.js";

export interface Speaker {
  name: string;
  turns: number;
  /** The sum of those turns' lengths. */
  length: number;
}

const SAMPLED_TURNS = 500;

/** Who speaks in the owner's latest turns, and how much. */
export function measureSpeakers(tables: Tables, { number }: Owner): Promise<Speaker[]> {
  return tables.query<Speaker>(`
    SELECT speaker AS name, COUNT(*) AS turns, SUM(length) AS length FROM (
      SELECT speaker, length FROM memories WHERE owner = ${number} AND kind = 'turn'
      ORDER BY key DESC LIMIT ${SAMPLED_TURNS}
    ) latest GROUP BY speaker`);
}

/** The turns at these places that pass the filter. */
export async function findTurnsAt(
  tables: Tables,
  places: Place[],
  filter: EntryFilter,
): Promise<(Place & { key: number; speaker: string })[]> {
  if (places.length === 0) return [];
  const { sql, values } = conditionOf(tables.dialect, filter);
  return tables.query(
    `SELECT m.key, m.thread, m.position, m.speaker
     FROM (VALUES ${places.map(({ thread, position }) => `(${thread},${position})`).join()}) p CROSS JOIN memories m
     WHERE m.thread = p.column1 AND m.position = p.column2 AND ${sql}`,
    values,
  );
}
