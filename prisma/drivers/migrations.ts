import { EverloopError } from "../../protocol/errors.js";
import migrationFiles from "../generated/migration-files.js";
import type { DatabaseOptions, Dialect } from "./driver.js";

export interface Migration {
  name: string;
  /** Also records itself as applied. */
  sql: string;
}

export class MigrationNeededError extends EverloopError {
  constructor(
    readonly location: string,
    migration: string,
  ) {
    super(
      "DATABASE_UNAVAILABLE",
      `The database at ${location} lacks migration ${migration}, and automatic migration is off. Run "everloop migrate".`,
    );
  }
}

const CREATE_LEDGER = "CREATE TABLE IF NOT EXISTS everloop_migrations (name TEXT PRIMARY KEY);";

/** @throws EverloopError when a newer release made the database, or when it needs a migration that may not run. */
export function pendingMigrations(
  dialect: Dialect,
  applied: string[],
  location: string,
  { migrate = true }: DatabaseOptions,
): Migration[] {
  const files = migrationFiles[dialect];
  const known = Object.keys(files)
    .sort()
    .map((file) => file.replace(/\.sql$/, ""));
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown) {
    throw new EverloopError(
      "DATABASE_TOO_NEW",
      `The database at ${location} was made by a newer Everloop (it has migration ${unknown}). Upgrade Everloop. Nothing was changed.`,
    );
  }
  const pending = known.filter((name) => !applied.includes(name));
  if (pending[0] && !migrate) throw new MigrationNeededError(location, pending[0]);
  return pending.map((name) => ({
    name,
    sql: `${CREATE_LEDGER}\n${files[`${name}.sql`]}\nINSERT INTO everloop_migrations VALUES ('${name}');`,
  }));
}
