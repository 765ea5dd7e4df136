import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, LOOPBACK } from "../../client/temporal/ports.js";

/** The folder that holds `initdb` and `pg_ctl`. Tests that need a server of their own are skipped without it. */
export const postgresBin = process.env.EVERLOOP_TEST_POSTGRES_BIN;

// PostgreSQL refuses to run as root.
const NOBODY = 65534;
export const owner = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;

/** A new PostgreSQL server on loopback. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "everloop-test-postgres-"));
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const run = (program: string, ...args: string[]) => {
    execFileSync(join(postgresBin as string, program), ["-D", "data", ...args], {
      ...owner,
      cwd: folder,
      stdio: "pipe",
    });
  };
  const port = await freePort();
  const settings = `-p ${port} -c listen_addresses=${LOOPBACK} -c unix_socket_directories= -c max_connections=300`;
  let running = false;
  const start = () => {
    run("pg_ctl", "start", "--wait", "-l", "server.log", "-o", settings);
    running = true;
  };
  /** Like a crash: no checkpoint, and every connection is cut. */
  const stop = () => {
    if (running) run("pg_ctl", "stop", "--wait", "-m", "immediate");
    running = false;
  };

  run("initdb", "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync");
  start();
  return {
    url: `postgres://postgres@${LOOPBACK}:${port}/postgres`,
    folder,
    start,
    stop,
    remove() {
      stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
