import { listSessions, listTenantsOf } from "../prisma/store/session-list.js";
import { forgetUser } from "../prisma/store/user-data.js";
import { erase } from "./ending.js";
import type { Link } from "./link.js";
import { endSchedules } from "./schedules.js";
import { SessionLink } from "./session-link.js";
import { exportUser } from "./user-export.js";

const SESSIONS_AT_ONCE = 5;

/** One person, across all their sessions. */
export class User {
  readonly #link: Link;

  constructor(
    link: Link,
    readonly id: string,
  ) {
    this.#link = link;
  }

  /** Those of their sessions. `null` stands for sessions without one. */
  tenants(): Promise<(string | null)[]> {
    return this.#link.db.read((queries) => listTenantsOf({ queries }, this.id));
  }

  /**
   * Their sessions, memories, tasks, schedules and usage as JSON Lines, each without its newline.
   * @example
   * for await (const line of client.user("ada").export()) console.log(line);
   */
  async *export(): AsyncGenerator<string> {
    yield* exportUser(this.#link, this.id);
  }

  /**
   * Removes all of that for good, and stops their running turns. The ledger keeps the amounts, without their name.
   * An erase that breaks off can be run again.
   * @example
   * await client.user("ada").erase();
   */
  async erase(): Promise<void> {
    const link = this.#link;
    const { db } = link;
    const filter = { userId: this.id, order: "id", limit: SESSIONS_AT_ONCE } as const;
    // First, or a run could make a new session.
    await endSchedules(link, { userId: this.id });
    for (;;) {
      const sessions = await db.read((queries) => listSessions({ queries, dialect: db.dialect }, filter));
      if (sessions.length === 0) break;
      await Promise.all(sessions.map((session) => erase(new SessionLink(link, session))));
    }
    await link.memory.forUser(this.id).clear();
    await forgetUser(db, this.id);
    await db.scrub();
  }
}
