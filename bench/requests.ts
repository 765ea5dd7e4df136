// How much larger the database is for storing every request, on the work of bench/speed. Only sizes, no times.
// Usage: npm run bench:requests [-- postgres://…]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { createAssistant, defineTool, startEverloop } from "everloop";
import { calls, type ScriptedRequest, startScriptedModel } from "everloop/testing";
import pg from "pg";
import { z } from "zod";
import { askPostgres } from "./speed/servers.ts";
import { FULL } from "./speed/sizes.ts";
import * as work from "./speed/work.ts";

interface Workload {
  sessions: number;
  turns: number;
  prefix?: string;
  memory?: boolean;
  /** Default: a question that takes three tool calls. */
  message?(tag: string): string;
}

const { length, throughput, chat, contextTokens } = FULL;
const WORKLOADS: Record<string, Workload> = {
  "One long session": { sessions: 1, turns: length.peers },
  "The same, with memory": { sessions: 1, turns: length.peers, memory: true },
  "Sessions side by side": { sessions: throughput.sessions, turns: throughput.rounds * throughput.turns },
  "Bulky messages": { sessions: 1, turns: length.bulky, prefix: work.BULKY },
  "Plain chat": { sessions: chat.sessions, turns: chat.turns, message: (tag) => work.proseFor(tag, 200) },
  "Plain chat, with memory": {
    sessions: chat.sessions,
    turns: chat.turns,
    message: (tag) => work.proseFor(tag, 200),
    memory: true,
  },
  "Sessions of one greeting": { sessions: 300, turns: 1, message: () => work.GREETING },
};
const AT_ONCE = 10;

const WITHOUT_REQUESTS = [
  "UPDATE steps SET request = NULL",
  "DELETE FROM everloop_blob_holds WHERE kind IN ('setup', 'shown', 'quoting')",
  "DELETE FROM everloop_blob_chunks WHERE digest NOT IN (SELECT digest FROM everloop_blob_holds)",
  "DELETE FROM everloop_blobs WHERE digest NOT IN (SELECT digest FROM everloop_blob_holds)",
];

const home = mkdtempSync(join(tmpdir(), "everloop-bench-"));
const postgres = process.argv[2];

/** Runs `statements`, and then measures the database with its free space taken out. */
async function sizeOf(url: URL, statements: string[] = []): Promise<number> {
  if (url.protocol === "file:") {
    const db = new Sqlite(url.pathname).exec([...statements, "VACUUM"].join(";"));
    const bytes = Number(db.pragma("page_count", { simple: true })) * Number(db.pragma("page_size", { simple: true }));
    db.close();
    return bytes;
  }
  const client = new pg.Client({
    connectionString: postgres,
    options: `-c search_path=${url.searchParams.get("schema")}`,
  });
  await client.connect();
  try {
    for (const statement of statements) await client.query(statement);
    const tables = "FROM pg_tables WHERE schemaname = current_schema()";
    await client.query(
      `VACUUM FULL ${(await client.query(`SELECT string_agg(tablename, ',') AS names ${tables}`)).rows[0].names}`,
    );
    return Number(
      (await client.query(`SELECT SUM(pg_total_relation_size(tablename::text)) AS bytes ${tables}`)).rows[0].bytes,
    );
  } finally {
    await client.end();
  }
}

function answer({ userText, step }: ScriptedRequest): ReturnType<typeof calls> | string {
  const tag = /<([^<>]+)>\?$/.exec(userText)?.[1];
  if (!tag) return userText === work.GREETING ? userText : work.proseFor(`Reply ${userText.slice(0, 30)}`, 1000);
  return step < work.TOOL_CALLS ? calls(work.TOOL.name, { key: `${tag}:${step}` }) : work.replyFor(tag);
}

async function fill(
  url: URL,
  { sessions, turns, prefix = "session", memory = false, message = work.messageFor }: Workload,
): Promise<void> {
  let summaries = 0;
  await using model = await startScriptedModel(answer, {
    summary: () => work.proseFor(`Summary ${++summaries}:`, 2000),
    keepRequests: false,
  });
  const assistant = createAssistant({
    name: "bench",
    model: work.MODEL,
    provider: model.provider,
    systemMessage: work.SYSTEM_MESSAGE,
    contextTokens,
    tools: [defineTool({ ...work.TOOL, input: z.object({ key: z.string() }), run: ({ key }) => work.resultFor(key) })],
    memory,
    stepsPerActivity: work.MODEL_CALLS,
  });
  const own = mkdtempSync(join(home, "app-"));
  await using app = await startEverloop({
    home: own,
    databaseUrl: url.href,
    embeddings: false,
    assistants: [assistant],
  });
  const ids = Array.from({ length: sessions }, (_none, index) => `everloop-${prefix}-${index}`);
  const talk = async (): Promise<void> => {
    for (let id = ids.pop(); id; id = ids.pop()) {
      const session = await app.startSession(assistant, id);
      for (let turn = 1; turn <= turns; turn++) await session.processMessage(message(work.tagOf(id, turn)));
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, talk));
}

async function measure(workload: Workload): Promise<{ whole: number; without: number }> {
  const name = `bench_${Date.now()}`;
  const url = new URL(postgres ?? `file:${join(home, `${name}.db`)}`);
  if (postgres) url.searchParams.set("schema", name);
  await fill(url, workload);
  const sizes = { whole: await sizeOf(url), without: await sizeOf(url, WITHOUT_REQUESTS) };
  if (postgres) await askPostgres(postgres, `DROP SCHEMA ${name} CASCADE`);
  return sizes;
}

try {
  const empty = (await measure({ sessions: 0, turns: 0 })).without;
  const rows: Record<string, object> = {};
  for (const [name, workload] of Object.entries(WORKLOADS)) {
    const { whole, without } = await measure(workload);
    const percentAdded = Number(((100 * (whole - without)) / (without - empty)).toFixed(1));
    rows[name] = { sessions: workload.sessions, turns: workload.turns, bytes: whole - empty, percentAdded };
  }
  console.table(rows);
} finally {
  rmSync(home, { recursive: true, force: true });
}
