import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { ensureTemporalBin } from "../../client/temporal/binary.js";
import { messageOf } from "../../protocol/errors.js";
import { ENTRANTS, isPeer, NAMES, type Name } from "./entrants.ts";
import { chartOf } from "./report/chart.ts";
import { markdownOf } from "./report/tables.ts";
import { readResults, SECTIONS, type Section, storeRun } from "./results.ts";
import type { Bench } from "./rig.ts";
import { PEERS, ROOT, setUpNode, setUpPeers, setUpPostgres, versionOf } from "./set-up.ts";
import { FULL, QUICK } from "./sizes.ts";

const ALL_SECTIONS = Object.keys(SECTIONS) as Section[];
const USAGE = `npm run bench -- [options]

  --only a,b        Sections, contenders or both
  --quick           Tiny sizes, to see that everything runs
  --window N        Everloop's context window in tokens (default ${FULL.contextTokens})
  --profile FOLDER  Write a CPU profile of each contender's process
  --results FILE    Where results are merged (default bench/results/full.json or quick.json)
  --report          Measure nothing: print the stored results and draw the chart

Sections:   ${ALL_SECTIONS.join(", ")}
Contenders: ${NAMES.join(", ")}`;

function readOptions() {
  const [flag, text] = [{ type: "boolean" }, { type: "string" }] as const;
  const { values } = parseArgs({
    options: { only: text, quick: flag, window: text, profile: text, results: text, report: flag, help: flag },
  });
  const only = values.only?.toLowerCase().split(/[\s,]+/) ?? [];
  const unknown = only.find((word) => word && ![...ALL_SECTIONS, ...NAMES].some((known) => known === word));
  if (unknown) throw new Error(`No section or contender is named "${unknown}".\n\n${USAGE}`);
  const contextTokens = Number(values.window ?? FULL.contextTokens);
  if (!Number.isInteger(contextTokens) || contextTokens < 32_000) throw new Error("--window takes 32000 or more.");
  const chosen = <T extends string>(all: T[]): T[] =>
    all.some((word) => only.includes(word)) ? all.filter((word) => only.includes(word)) : all;
  const sizes = { ...(values.quick ? QUICK : FULL), contextTokens };
  return { ...values, sections: chosen(ALL_SECTIONS), names: chosen(NAMES), sizes };
}

function describeMachine({ node, temporalBin }: Bench, withPeers: boolean, postgresBin: string | undefined): string {
  const versionLine = (program: string): string => execFileSync(program, ["--version"], { encoding: "utf8" }).trim();
  const peers = withPeers ? ["@temporalio/ai-sdk", "ai", "@langchain/langgraph", "@dbos-inc/dbos-sdk"] : [];
  const parts = [
    `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${Math.round(totalmem() / 2 ** 30)} GiB`,
    `Node ${node.version}`,
    versionLine(temporalBin),
    ...(postgresBin ? [versionLine(join(postgresBin, "postgres"))] : []),
    `@temporalio/worker ${versionOf(ROOT, "@temporalio/worker")}`,
    ...peers.map((name) => `${name} ${versionOf(PEERS, name)}`),
  ];
  return `${parts.join("; ")}.`;
}

async function measure(options: ReturnType<typeof readOptions>, path: string): Promise<void> {
  const { sections, names, sizes, profile } = options;
  const node = setUpNode();
  const withPeers = names.some(isPeer);
  if (withPeers) setUpPeers(node);
  const usesPostgres = (name: Name): boolean => ENTRANTS[name].database === "postgres";
  const postgresBin = names.some(usesPostgres) ? setUpPostgres() : undefined;
  const temporalBin = await ensureTemporalBin(process.env.EVERLOOP_TEMPORAL_BIN);
  const bench: Bench = { node, temporalBin, sizes, names, profileFolder: profile && resolve(profile) };
  const machine = describeMachine(bench, withPeers, postgresBin);

  for (const section of sections) {
    console.error(`Measuring ${section}…`);
    const at = new Date();
    try {
      const rows = await SECTIONS[section](bench);
      const seconds = (Date.now() - at.getTime()) / 1000;
      if (Object.keys(rows).length > 0)
        storeRun(path, section, { at: at.toISOString(), seconds, machine, sizes, rows });
    } catch (error) {
      console.error(`  ${section} failed, and keeps any earlier results: ${messageOf(error)}`);
      process.exitCode = 1;
    }
  }
}

async function main(): Promise<void> {
  const options = readOptions();
  if (options.help) return console.log(USAGE);
  const path = resolve(options.results ?? join(ROOT, "bench/results", options.quick ? "quick.json" : "full.json"));
  mkdirSync(dirname(path), { recursive: true });
  if (!options.report) await measure(options, path);

  const results = readResults(path);
  console.log(markdownOf(results));
  if (!results.length) return;
  const isForDocs = !options.quick && !options.results;
  const chart = isForDocs ? join(ROOT, "docs/images/session-length.svg") : `${path.replace(/\.json$/, "")}.svg`;
  mkdirSync(dirname(chart), { recursive: true });
  writeFileSync(chart, chartOf(results.length));
  console.error(`The chart is ${chart}`);
}

// An exit, unlike a death by signal, stops the servers.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
await main().catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
