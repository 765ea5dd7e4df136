import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { ensureTemporalBin } from "../../client/temporal/binary.js";
import { kill, launch, untilReady } from "../../client/temporal/dev-server.js";
import { freePort, LOOPBACK } from "../../client/temporal/ports.js";
import { postgresBin, startPostgres } from "./postgres-server.js";

declare module "vitest" {
  interface ProvidedContext {
    /** One server for the whole run. Tests keep apart by task queue and session id. */
    temporalAddress: string;
    temporalBin: string;
  }
}

export default async function setup(project: TestProject) {
  // A developer's own servers, data and keys stay out of the tests' reach.
  for (const name of Object.keys(process.env)) {
    if (/^(TEMPORAL_|OPENAI_|EVERLOOP_(?!TEST_|TEMPORAL_BIN))/.test(name)) delete process.env[name];
  }
  const folder = mkdtempSync(join(tmpdir(), "everloop-test-run-"));
  const bin = await ensureTemporalBin(process.env.EVERLOOP_TEMPORAL_BIN);
  // After the download, which may need a proxy. Temporal's own client, which some tests use, would send loopback to it.
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];
  process.env.EVERLOOP_TEMPORAL_BIN = bin;
  process.env.EVERLOOP_HOME = join(folder, "home");
  process.env.TEMPORAL_CONFIG_FILE = join(folder, "no-profiles.toml");

  const server = await launch(bin, { folder, port: await freePort(), uiPort: await freePort() }, false);
  // On exit rather than in a teardown, which an interrupted run skips.
  process.once("exit", () => {
    kill(server);
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  });
  if (postgresBin && !process.env.EVERLOOP_TEST_POSTGRES_URL) {
    const postgres = await startPostgres();
    process.once("exit", postgres.remove);
    process.env.EVERLOOP_TEST_POSTGRES_URL = postgres.url;
  }
  await untilReady(server);
  project.provide("temporalAddress", `${LOOPBACK}:${server.port}`);
  project.provide("temporalBin", bin);
}
