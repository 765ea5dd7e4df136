// What a page of sessions and a usage report cost as the database grows. Usage: npm run bench:listing [-- postgres://…]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect, type ListOptions } from "everloop/client";
import { openDatabase } from "../dist/prisma/database.js";
import { recordExpense } from "../dist/prisma/ledger/entries.js";
import { insertSession } from "../dist/prisma/store/sessions.js";

const SIZES = [1000, 100_000];
const BATCH_SIZE = 500;
const RUNS = 15;
const usage = { promptTokens: 900, completionTokens: 100, totalTokens: 1000 };

/** Each matches at least a page at either size, so the pages are equally long. */
const FILTERS: Record<string, ListOptions> = {
  none: {},
  "a user": { userId: "user-rare" },
  "a tenant": { tenantId: "tenant-3" },
  "waiting, in a tenant": { status: "waiting", tenantId: "tenant-0" },
  "metadata of 25 sessions": { metadata: { plan: "rare" } },
  "metadata of half": { metadata: { plan: "pro" } },
  "a word in 25 titles": { search: "zanzibar" },
  "a word in nearly all titles": { search: "order" },
};

const home = mkdtempSync(join(tmpdir(), "everloop-bench-"));
const url = new URL(process.argv[2] ?? `file:${join(home, "everloop.db")}`);
const schema = `bench_${Date.now()}`;
if (url.protocol !== "file:") url.searchParams.set("schema", schema);
const db = await openDatabase(url.href);

async function addSessions(from: number): Promise<void> {
  await db.write(async (queries) => {
    for (let index = from; index < from + BATCH_SIZE; index++) {
      // The rare ones are the oldest, which is the worst place for a list by recency.
      const isRare = index < 25;
      const id = crypto.randomUUID();
      const session = await insertSession(
        { queries, dialect: db.dialect, sessionId: id },
        {
          id,
          assistant: "support",
          userId: isRare ? "user-rare" : `user-${index % 5000}`,
          tenantId: `tenant-${isRare ? 0 : index % 20}`,
          status: isRare ? "waiting" : "idle",
          title: isRare ? "A trip to Zanzibar" : `Refund for order ${index}`,
          metadata: { plan: isRare ? "rare" : index % 2 ? "pro" : "free" },
        },
      );
      if (session)
        await recordExpense(
          { queries, session, now: new Date() },
          { assistant: "support", model: "m", purpose: "turn", usage },
        );
    }
  });
}

async function medianMs(work: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return Number(times.sort((a, b) => a - b)[RUNS >> 1]?.toFixed(1));
}

try {
  await using client = await connect({ home, databaseUrl: url.href });
  const table: Record<string, Record<number, number>> = {};
  let count = 0;
  for (const size of SIZES) {
    for (; count < size; count += BATCH_SIZE) await addSessions(count);
    // Autovacuum does this within a minute.
    if (db.dialect === "postgresql")
      await db.write((tx) =>
        tx.$executeRawUnsafe("ANALYZE sessions, everloop_session_texts, everloop_session_labels, everloop_ledger"),
      );
    const measure = async (name: string, work: () => Promise<unknown>): Promise<void> => {
      table[name] = { ...table[name], [size]: await medianMs(work) };
    };
    for (const [name, filter] of Object.entries(FILTERS))
      await measure(name, () => client.listSessions({ ...filter, order: "recent", limit: 25 }));
    await measure("usage by tenant and day", () => client.usage({ by: ["tenant", "day"] }));
  }
  console.table(table);
} finally {
  if (db.dialect === "postgresql") await db.write((tx) => tx.$executeRawUnsafe(`DROP SCHEMA ${schema} CASCADE`));
  await db.close();
  rmSync(home, { recursive: true });
}
