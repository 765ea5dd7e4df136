import { postgresBin, startPostgres } from "../../test/support/postgres-server.js";

/** A server of the run's own, which is removed however the run ends. */
export async function requirePostgres(): ReturnType<typeof startPostgres> {
  if (!postgresBin) {
    console.error("Set EVERLOOP_TEST_POSTGRES_BIN to the folder that holds PostgreSQL's initdb and pg_ctl.");
    process.exit(2);
  }
  const postgres = await startPostgres();
  process.once("exit", postgres.remove);
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
  return postgres;
}
