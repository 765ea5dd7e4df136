import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { connect, type EmbeddingOptions, type Memory } from "everloop/client";
import pg from "pg";
import { readLocomo, type Sample } from "./locomo.js";
import { meanPercent, measureRecall } from "./recall.js";
import { DIMENSIONS, fill, measureSpeed, syntheticVectors, USERS } from "./speed.js";

interface Options {
  only?: "recall" | "speed";
  entries: number;
  postgres?: string;
  embeddingUrl?: string;
  embeddingModel?: string;
}

type Open = (embeddings: EmbeddingOptions | false) => Promise<(userId: string) => Memory>;

const RECALL_TARGET = 77;
const P95_TARGET_MS = 50;
const BASE_ENTRIES = 10_000;

/** Runs `work` on an empty database, and removes that afterwards. */
async function withDatabase(postgres: string | undefined, work: (open: Open) => Promise<void>): Promise<void> {
  const home = mkdtempSync(join(tmpdir(), "everloop-bench-"));
  const schema = `everloop_bench_${Date.now()}`;
  const url = postgres ? new URL(postgres) : undefined;
  url?.searchParams.set("schema", schema);
  const databaseUrl = url?.href ?? `file:${join(home, "everloop.db")}`;
  const clients: { close(): Promise<void> }[] = [];
  try {
    await work(async (embeddings) => {
      const client = await connect({ home, databaseUrl, embeddings });
      clients.push(client);
      return (userId) => client.memory(userId);
    });
  } finally {
    for (const client of clients) await client.close();
    rmSync(home, { recursive: true });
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

async function reportRecall(open: Open, samples: Sample[], embeddings: EmbeddingOptions | false): Promise<void> {
  const shares = await measureRecall(await open(embeddings), samples);
  const recall = meanPercent(shares.flat());
  const label = embeddings ? `with ${embeddings.model ?? "the default embedding model"}` : "no embeddings";
  console.log(`Recall@10, ${label}: ${recall.toFixed(1)} ${verdict(recall >= RECALL_TARGET, `${RECALL_TARGET}`)}`);
  const each = shares.map((own) => meanPercent(own).toFixed(1)).join(", ");
  console.log(`  ${shares.flat().length} questions; by conversation: ${each}`);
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
  const plain = await open(false);
  await fill(plain, samples, entries);
  await report("no vectors", plain("user-0"));

  let embedded = 0;
  const hybrid = await open({
    embed(texts, { purpose }) {
      if (purpose === "entry") embedded += texts.length;
      return syntheticVectors(texts);
    },
  });
  // A search embeds the backlog, and waits a while for that.
  while (embedded < entries) await hybrid("user-0").search("warm up");
  await report(`${DIMENSIONS}-dimension vectors`, hybrid("user-0"));
}

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Use a whole number above 0.");
  return Number(text);
}

const program = new Command("npm run bench:memory --")
  .description("Measures how well and how quickly memory search finds the evidence for LoCoMo's questions.")
  .argument("[file]", "LoCoMo's JSON; default: memory/locomo-first-five.json under EVERLOOP_TEST_DATA")
  .addOption(new Option("--only <part>", "measure one part").choices(["recall", "speed"]))
  .option("--entries <count>", "entries for each of ten users, in the speed part", parseCount, BASE_ENTRIES)
  .option("--postgres <url>", "use a temporary schema in this PostgreSQL, instead of SQLite")
  .option("--embedding-url <url>", "also measure recall with this endpoint; its key is OPENAI_API_KEY")
  .option("--embedding-model <name>", "also measure recall with this embedding model")
  .parse();
const { only, entries, postgres, embeddingUrl, embeddingModel } = program.opts<Options>();
const data = process.env.EVERLOOP_TEST_DATA;
const file =
  program.args[0] ??
  (data ? join(data, "memory", "locomo-first-five.json") : undefined) ??
  program.error("Name a LoCoMo file: data/locomo10.json from github.com/snap-research/LoCoMo.");

let failure: Error | undefined;
// Search carries on by words when the provider fails, and that figure must not pass for a hybrid one.
process.on("warning", (warning) => {
  if ("code" in warning && warning.code === "EVERLOOP_EMBEDDINGS") failure = warning;
});

const samples = readLocomo(file);
console.log(
  `${postgres ? "PostgreSQL" : "SQLite"}, Node ${process.version}, ${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}`,
);
if (only !== "speed") await withDatabase(postgres, (open) => reportRecall(open, samples, false));
if (embeddingUrl || embeddingModel) {
  await withDatabase(postgres, (open) => reportRecall(open, samples, { baseURL: embeddingUrl, model: embeddingModel }));
  if (failure) program.error("The embedding provider failed during the run, so that figure is not for hybrid search.");
}
if (only !== "recall") await withDatabase(postgres, (open) => reportSpeed(open, samples, entries));
