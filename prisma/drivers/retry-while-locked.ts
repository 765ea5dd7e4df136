import { setTimeout as delay } from "node:timers/promises";
import { hasCode } from "../../protocol/errors.js";
import { explainDatabaseError } from "./database-errors.js";

const LOCK_PATIENCE_MS = 10_000;

/** Waits out a lock here, because SQLite's own busy timeout would block the event loop. */
export async function retryWhileLocked<T>(location: string, attempt: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + LOCK_PATIENCE_MS;
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (cause) {
      const error = explainDatabaseError(cause, location);
      if (!hasCode(error, "DATABASE_LOCKED") || Date.now() > deadline) throw error;
      await delay(Math.min(tries, 25) * (0.5 + Math.random()));
    }
  }
}
