import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { type ClientOptions, connect, type Embed, type Memory } from "everloop/client";
import pg from "pg";
import { plainBm25 } from "./bm25.js";
import { readLocomo } from "./locomo.js";
import { readLongMemEval } from "./longmemeval.js";
import { meanPercent, measureRecall, type Sample } from "./recall.js";
import { DIMENSIONS, fill, measureSpeed, syntheticVectors, USERS } from "./speed.js";

interface Options {
  only?: "recall" | "speed";
  entries: number;
  postgres?: string;
  longmemeval?: string;
  local?: string;
  rerank?: string;
  embeddingUrl?: string;
  embeddingModel?: string;
}

type Models = Pick<ClientOptions, "embeddings" | "rerank">;
type Open = (models: Models) => Promise<(userId: string) => Memory>;

const P95_TARGET_MS = 50;
const BASE_ENTRIES = 10_000;

/** Runs `work` on an empty database, and removes that afterwards. */
async function withDatabase(postgres: string | undefined, work: (open: Open) => Promise<void>): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "everloop-bench-"));
  const schema = `everloop_bench_${Date.now()}`;
  const url = postgres ? new URL(postgres) : undefined;
  url?.searchParams.set("schema", schema);
  const databaseUrl = url?.href ?? `file:${join(folder, "everloop.db")}`;
  const clients: { close(): Promise<void> }[] = [];
  try {
    await work(async (models) => {
      const client = await connect({ databaseUrl, embeddings: false, ...models });
      clients.push(client);
      return (userId) => client.memory(userId);
    });
  } finally {
    for (const client of clients) await client.close();
    rmSync(folder, { recursive: true });
    if (postgres && clients.length > 0) {
      const pool = new pg.Pool({ connectionString: postgres });
      await pool.query(`DROP SCHEMA ${schema} CASCADE`).finally(() => pool.end());
    }
  }
}

function verdict(isMet: boolean, target: string): string {
  if (!isMet) process.exitCode = 1;
  return `(target ${target}: ${isMet ? "met" : "MISSED"})`;
}

async function reportRecall(
  open: Open,
  samples: Sample[],
  [label, models]: [string, Models],
  target: number,
): Promise<void> {
  const recall = meanPercent((await measureRecall(await open(models), samples)).flat());
  if (modelFailed) program.error("A model failed during the run, so there is no figure for it.");
  console.log(`  ${label}: ${recall.toFixed(1)} ${verdict(recall >= target, `${target}`)}`);
}

async function reportSpeed(open: Open, samples: Sample[], entries: number): Promise<void> {
  console.log(`Search among ${entries} entries of the user's, ${entries * USERS} in all (filling takes a while):`);
  const targetMs = P95_TARGET_MS * Math.max(1, entries / BASE_ENTRIES);
  const report = async (label: string, memory: Memory): Promise<void> => {
    const { p50, p95, cpuP95 } = await measureSpeed(memory, samples);
    console.log(
      `  ${label}: p50 ${p50.toFixed(1)} ms, p95 ${p95.toFixed(1)} ms ${verdict(p95 < targetMs, `${targetMs} ms`)}; CPU p95 ${cpuP95.toFixed(1)} ms`,
    );
  };
  const plain = await open({});
  await fill(plain, samples, entries);
  await report("no vectors", plain("user-0"));

  let requests = 0;
  const embed: Embed = (texts, { purpose }) => {
    if (purpose === "entry") requests++;
    return syntheticVectors(texts);
  };
  const hybrid = await open({ embeddings: { embed } });
  // A search embeds the backlog, and waits a while for that.
  for (let before = -1; before < requests; ) {
    before = requests;
    await hybrid("user-0").search("warm up");
  }
  await report(`${DIMENSIONS}-dimension vectors`, hybrid("user-0"));
}

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Use a whole number above 0.");
  return Number(text);
}

const program = new Command("npm run bench:memory --")
  .description("Measures how well and how quickly memory search finds the evidence for two benchmarks' questions.")
  .argument("[file]", "LoCoMo's JSON; default: memory/locomo-first-five.json under EVERLOOP_TEST_DATA")
  .option("--longmemeval <file>", "LongMemEval-S; default: memory/longmemeval-tenth.jsonl.gz under EVERLOOP_TEST_DATA")
  .addOption(new Option("--only <part>", "measure one part").choices(["recall", "speed"]))
  .option("--entries <count>", "entries for each of ten users, in the speed part", parseCount, BASE_ENTRIES)
  .option("--postgres <url>", "use a temporary schema in this PostgreSQL, instead of SQLite")
  .option("--local <model>", "also measure recall with this local model, such as Xenova/all-MiniLM-L6-v2")
  .option("--rerank <model>", "also measure each embedding model with this local reranking model")
  .option("--embedding-url <url>", "also measure recall with this endpoint; its key is OPENAI_API_KEY")
  .option("--embedding-model <name>", "also measure recall with this embedding model")
  .parse();
const { only, entries, postgres, longmemeval, local, rerank, embeddingUrl, embeddingModel } = program.opts<Options>();
// A file that is named is the only one measured.
const data = (program.args[0] ?? longmemeval) ? undefined : process.env.EVERLOOP_TEST_DATA;
const benchmarks = [
  {
    name: "LoCoMo",
    file: program.args[0] ?? (data && join(data, "memory", "locomo-first-five.json")),
    read: readLocomo,
    targets: { words: 79.2, hybrid: 83 },
  },
  {
    name: "LongMemEval",
    file: longmemeval ?? (data && join(data, "memory", "longmemeval-tenth.jsonl.gz")),
    read: readLongMemEval,
    targets: { words: 78, hybrid: 84 },
  },
].flatMap(({ file, read, ...rest }) => (file ? { ...rest, samples: read(file) } : []));
const first =
  benchmarks[0] ??
  program.error("Name a LoCoMo file (data/locomo10.json from github.com/snap-research/LoCoMo), or use --longmemeval.");
const hybrids = [
  ...(local ? [{ local }] : []),
  ...(embeddingUrl || embeddingModel ? [{ baseURL: embeddingUrl, model: embeddingModel }] : []),
].flatMap((embeddings): [string, Models][] => {
  const label = `with ${"local" in embeddings ? embeddings.local : (embeddings.model ?? "the default model")}`;
  const plain: [string, Models] = [label, { embeddings }];
  return rerank ? [plain, [`${label} and ${rerank}`, { embeddings, rerank: { local: rerank } }]] : [plain];
});

let modelFailed = false;
// Search carries on by words when the provider fails, and that figure must not pass for a hybrid one.
process.on("warning", (warning) => {
  if ("code" in warning && /^EVERLOOP_(EMBEDDINGS|RERANK)$/.test(String(warning.code))) modelFailed = true;
});

console.log(
  `${postgres ? "PostgreSQL" : "SQLite"}, Node ${process.version}, ${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}`,
);
for (const { name, samples, targets } of only === "speed" ? [] : benchmarks) {
  const baseline = (await measureRecall(plainBm25, samples)).flat();
  console.log(`Recall@10 on ${name}, ${baseline.length} questions:\n  plain BM25: ${meanPercent(baseline).toFixed(1)}`);
  await withDatabase(postgres, (open) => reportRecall(open, samples, ["words only", {}], targets.words));
  for (const hybrid of hybrids)
    await withDatabase(postgres, (open) => reportRecall(open, samples, hybrid, targets.hybrid));
}
if (only !== "recall") await withDatabase(postgres, (open) => reportSpeed(open, first.samples, entries));
