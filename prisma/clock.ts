import type { Driver } from "./drivers/driver.js";
import { runStatement } from "./drivers/statements.js";

const MEASURE_EVERY_MS = 30_000;

/** The database's time in epoch milliseconds, as SQL. */
export const NOW_SQL = {
  sqlite: "ROUND(unixepoch('subsec') * 1000)",
  postgresql: "FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::float8",
};

/** The database's clock, which every process shares, as an offset from this machine's. */
export class Clock {
  private offsetMs = 0;
  private measuredAt = performance.now();

  constructor(private readonly driver: Driver) {}

  now(): Date {
    // If the database is away, the last offset stands.
    if (performance.now() - this.measuredAt > MEASURE_EVERY_MS) this.measure().catch(() => {});
    return new Date(Date.now() + this.offsetMs);
  }

  async measure(): Promise<void> {
    const { reader, dialect } = this.driver;
    this.measuredAt = performance.now();
    const asked = Date.now();
    const [{ ms } = { ms: asked }] = await runStatement<{ ms: number }>(reader, `SELECT ${NOW_SQL[dialect]} AS ms`, []);
    // Only what the round trip cannot explain, so that a slow answer is not taken for a wrong clock.
    this.offsetMs = ms - Math.min(Math.max(ms, asked), Date.now());
  }
}
