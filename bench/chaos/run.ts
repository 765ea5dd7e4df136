// `npm run chaos [-- part… --sample N --only PATTERN]`: the crash kit at every boundary, and with every kind of fault.

import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { type CrashCase, CrashTestError, type CrashTestOptions, crashTest } from "everloop/testing";
import { filesHolding } from "../../dist/testing/crash/leaks.js";
import { startPayments, TOKEN_PREFIX } from "../../examples/support/payments.js";
import { analyst } from "../../test/crash/analyst.js";
import { delegation, errands, waitingLoop } from "../../test/crash/research.js";
import { shop } from "../../test/crash/shop.js";
import { support } from "../../test/crash/support.js";
import { rewinding } from "../../test/crash/travel.js";
import { seconds, spread } from "./figures.js";
import { doMischief, withNeighbour } from "./neighbour.js";
import { requirePostgres } from "./postgres.js";

const LEAST_FAULTS = 200;

const { positionals: chosen, values } = parseArgs({
  allowPositionals: true,
  options: { sample: { type: "string" }, only: { type: "string" } },
});
const narrowed = {
  ...(values.sample !== undefined && { sample: Number(values.sample) }),
  ...(values.only !== undefined && { only: new RegExp(values.only) }),
};

const world = mkdtempSync(join(tmpdir(), "everloop-chaos-"));
process.once("exit", () => rmSync(world, { recursive: true, force: true }));
const { url: postgresUrl, folder: postgresFolder } = await requirePostgres();
await using payments = await startPayments();
const harsher = { faults: ["freeze", "terminate", "restartTemporal"], sample: 30 } satisfies Partial<CrashTestOptions>;

const parts: Record<string, CrashTestOptions> = {
  sqlite: shop(world),
  postgres: { ...shop(world), postgresUrl },
  "sqlite-faults": { ...shop(world), ...harsher },
  "postgres-faults": { ...shop(world), ...harsher, postgresUrl, seed: 2 },
  "frozen-commit": { ...shop(world), faults: ["freeze"], only: "inside its commit", postgresUrl },
  local: { ...shop(world, "local"), only: "tool" },
  fused: { ...shop(world, "fused"), only: "turn 1", postgresUrl },
  delegate: { ...delegation, postgresUrl },
  loop: waitingLoop,
  "rewind-sqlite": { ...rewinding(world), only: /undoing|history edit/ },
  "rewind-postgres": { ...rewinding(world), only: /undoing|history edit/, postgresUrl },
  background: errands,
  "support-sqlite": support(payments),
  "support-postgres": { ...support(payments), postgresUrl },
  "support-faults": {
    ...support(payments),
    faults: ["freeze", "terminate", "loseTemporal"],
    only: "background",
    sample: 9,
    postgresUrl,
  },
  "analyst-sqlite": analyst,
  "analyst-postgres": { ...analyst, postgresUrl },
  "analyst-faults": {
    ...analyst,
    faults: ["freeze", "terminate", "loseTemporal"],
    only: /^schedule|checkpoint \(4/,
    postgresUrl,
  },
  "lost-temporal": { ...shop(world), faults: ["loseTemporal"], sample: 12, postgresUrl },
  neighbour: {
    ...withNeighbour(shop(world)),
    scenario: (run) => Promise.all([shop(world).scenario(run), doMischief(run.client, run.id)]),
    sample: 12,
  },
};

function onCase({ fault, boundary, struck, violations, recoveryMs }: CrashCase): void {
  const verdict = violations.length > 0 ? "BROKEN" : struck ? "held" : "not reached";
  console.error(`  ${verdict}: ${fault} at ${boundary}${recoveryMs ? `, recovered in ${seconds(recoveryMs)}` : ""}`);
  for (const { invariant, detail } of violations) console.error(`    ${invariant}: ${detail}`);
}

async function runPart(name: string): Promise<number> {
  const options = parts[name];
  if (!options) throw new Error(`There is no part "${name}". Use any of: ${Object.keys(parts).join(", ")}.`);
  const started = Date.now();
  const concurrency = Math.min(2 * availableParallelism(), 12);
  const { cases, summary } = await crashTest({ ...options, ...narrowed, concurrency, timeout: "5m", onCase }).catch(
    (error) => {
      if (!(error instanceof CrashTestError)) throw error;
      process.exitCode = 1;
      return error.report;
    },
  );
  const struck = cases.filter((run) => run.struck);
  console.log(`\n${name}: ${seconds(Date.now() - started)}, load ${loadavg()[1]?.toFixed(0)}\n${summary}`);
  for (const fault of new Set(struck.map((run) => run.fault))) {
    const runs = struck.filter((run) => run.fault === fault);
    console.log(`${fault}: ${runs.length}, recovery ${spread(runs.flatMap((run) => run.recoveryMs ?? []))}`);
  }
  return struck.length;
}

let faults = 0;
for (const name of chosen.length > 0 ? chosen : Object.keys(parts)) faults += await runPart(name);
console.log(`\n${faults} faults in all.`);
// The kit reads only PostgreSQL's rows. Its files also hold the log and rows that have been removed.
const leaks = await filesHolding(postgresFolder, [TOKEN_PREFIX]);
console.log(`Files of PostgreSQL with an access token: ${leaks.join(", ") || "none"}.`);
if (leaks.length > 0) process.exitCode = 1;
if (chosen.length === 0 && Object.keys(narrowed).length === 0 && faults < LEAST_FAULTS) process.exitCode = 1;
