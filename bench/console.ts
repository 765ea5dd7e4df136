// How quick the console is on a session of 1,000 turns, each with a tool call and a Markdown reply.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAssistant, type Session, startEverloop } from "everloop";
import { serve } from "everloop/server";
import { calls, says, startScriptedModel } from "everloop/testing";
import { calculate } from "everloop/tools";
import { launchChromium } from "../test/server/browser.js";

const TURNS = 1000;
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

const home = mkdtempSync(join(tmpdir(), "everloop-bench-"));
try {
  await using model = await startScriptedModel(({ step }) =>
    step === 0 ? calls(calculate.name, { expression: "6*7" }) : says(REPLY.split(/(?= )/), { chunkDelayMs: 20 }),
  );
  const { provider } = model;
  const assistant = { name: "a", model: "gpt-6-luna", provider, memory: false, contextTokens: 1e6 } as const;
  await using app = await startEverloop({ home, assistants: [createAssistant({ ...assistant, tools: [calculate] })] });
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

  for (let opening = 0; opening < OPENINGS; opening++) {
    await page.goto(server.consoleUrl);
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
} finally {
  rmSync(home, { recursive: true, force: true });
}
