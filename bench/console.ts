// How quick the console is on a session of 1,000 turns, each with a tool call and a Markdown reply, among 100,000
// other sessions.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAssistant, type Session, startEverloop } from "everloop";
import { serve } from "everloop/server";
import { calls, says, startScriptedModel } from "everloop/testing";
import { calculate } from "everloop/tools";
import { openDatabase } from "../dist/prisma/database.js";
import { insertSession } from "../dist/prisma/store/sessions.js";
import { launchChromium } from "../test/server/browser.js";

const TURNS = 1000;
const SESSIONS = 100_000;
const BATCH_SIZE = 1000;
const IDLE_MS = 9000;
const OPENINGS = 5;
const MESSAGES_PER_TURN = 4;
const REPLY = `The answer is **42**.\n\n${"- A point with `code`, and a few more words to fill its line.\n".repeat(6)}`;

/** The export of one real turn, with that turn repeated. */
async function repeatTurn(seed: Session): Promise<string[]> {
  const lines: string[] = [];
  for await (const line of seed.export()) lines.push(line);
  const rows = lines.map((line) => JSON.parse(line));
  const copies = Array.from({ length: TURNS }, (_, n) =>
    rows.slice(1, -1).map((row) => {
      const shift = n * MESSAGES_PER_TURN;
      if (row.type === "turn")
        return { ...row, id: `t${n}`, sequence: n + 1, firstPosition: row.firstPosition + shift };
      const place = row.type === "step" ? "messagePosition" : "position";
      return { ...row, turnId: `t${n}`, [place]: row[place] + shift };
    }),
  );
  return [rows[0], ...copies.flat(), rows.at(-1)].map((row) => JSON.stringify(row));
}

/** The five oldest are the ones that are searched and filtered for, which is the worst place in a list by recency. */
async function addSessions(databaseUrl: string): Promise<void> {
  const db = await openDatabase(databaseUrl);
  for (let from = 0; from < SESSIONS; from += BATCH_SIZE) {
    await db.write(async (queries) => {
      for (let n = from; n < from + BATCH_SIZE; n++) {
        const session = { id: `chat-${n}`, assistant: "a", userId: `user-${n % 5000}`, paused: n < 5 };
        const title = n < 5 ? "A trip to Zanzibar" : `Refund for order ${n}`;
        await insertSession({ queries, dialect: db.dialect, sessionId: session.id }, { ...session, title });
      }
    });
  }
  await db.close();
}

const home = mkdtempSync(join(tmpdir(), "everloop-bench-"));
try {
  const databaseUrl = `file:${join(home, "bench.db")}`;
  await addSessions(databaseUrl);
  await using model = await startScriptedModel(({ step }) =>
    step === 0 ? calls(calculate.name, { expression: "6*7" }) : says(REPLY.split(/(?= )/), { chunkDelayMs: 20 }),
  );
  const { provider } = model;
  const assistant = { name: "a", model: "gpt-6-luna", provider, memory: false, contextTokens: 1e6 } as const;
  await using app = await startEverloop({
    home,
    databaseUrl,
    assistants: [createAssistant({ ...assistant, tools: [calculate] })],
  });
  await using server = await serve(app, { port: 0 });
  await using browser = await launchChromium();
  const seed = await app.startSession("a", "seed");
  await seed.processMessage("What is six times seven?");
  const session = await app.importSession(await repeatTurn(seed), { id: "long" });

  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const turnsShown = (): Promise<number> => page.evaluate(() => document.querySelectorAll(".turn").length);

  /** The page's CPU time, which other load on the machine hardly changes, and the time on the clock. */
  async function measure(title: string, work: () => Promise<unknown>): Promise<void> {
    const cpu = async (): Promise<number> =>
      (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration")?.value ?? 0;
    const [cpuBefore, start] = [await cpu(), performance.now()];
    await work();
    const [elapsed, used] = [performance.now() - start, ((await cpu()) - cpuBefore) * 1000];
    console.log(
      `${title}: ${Math.round(used)} ms of page CPU, ${Math.round(elapsed)} ms, ${await turnsShown()} turns shown`,
    );
  }
  async function streamReply(): Promise<void> {
    await session.processMessage("And again?");
    await page.waitForFunction(
      () => document.querySelector(".turn:last-of-type > footer .icon") && !document.querySelector(".working"),
    );
  }

  const listed = (count: number): Promise<unknown> =>
    page.waitForFunction((count) => document.querySelectorAll(".listed").length === count, count);
  await page.goto(server.consoleUrl);
  await listed(30);
  await measure("Search", () => page.fill(".finder input", "zanzibar").then(() => listed(5)));
  await measure("Clear the search", () => page.fill(".finder input", "").then(() => listed(30)));
  await measure("Filter", () => page.selectOption(".finder select", "With a person").then(() => listed(5)));

  for (let opening = 0; opening < OPENINGS; opening++) {
    await page.goto("about:blank");
    await page.goto(server.consoleUrl);
    await listed(30);
    await measure("Open the session", async () => {
      await page.evaluate(() => location.assign("#session=long"));
      await page.waitForFunction(() => document.querySelector(".turn"));
    });
  }
  await measure("Stream a turn", streamReply);
  await measure("Scroll back to the first turn", () =>
    page.waitForFunction(() => {
      document.querySelector(".scroller")?.scrollTo(0, 0);
      return !document.querySelector(".column > .more");
    }),
  );
  await page.evaluate(() => document.querySelector<HTMLElement>(".to-end")?.click());
  await measure("Stream a turn with every turn on the page", streamReply);
  await measure("Stay idle with every turn on the page", () => page.waitForTimeout(IDLE_MS));
} finally {
  rmSync(home, { recursive: true, force: true });
}
