import { listTenantsOf } from "../prisma/store/session-list.js";
import type { Link } from "./link.js";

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
}
