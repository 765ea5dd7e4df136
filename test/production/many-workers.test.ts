import { type Assistant, createAssistant, startEverloop } from "everloop";
import { calls, says, stalls } from "everloop/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { openPlainly } from "../fixtures/releases/sql-text.js";
import { eventOf, gate, startApp, thenEcho, tool, uniqueId } from "../support/app.js";
import { postgresBin, startPostgres } from "../support/postgres-server.js";
import { recordedLog } from "./support.js";

type App = Awaited<ReturnType<typeof startApp>>;

const assistantOn = (app: App, name: string, tools: Assistant["tools"] = []) =>
  createAssistant({ name, model: "gpt-4o", provider: app.model.provider, memory: false, tools });

/** A new worker whose only slot is taken, so that every step reaches the old worker first. */
async function startBusyWorker(app: App, assistants: Assistant[]) {
  const [taken, release, passedOn] = [gate(), gate(), gate<string>()];
  const blocker = tool("work", () => {
    taken.open();
    return release;
  });
  await app.client.close();
  const busy = await app.startWorker({
    concurrency: 1,
    assistants: [...assistants, assistantOn(app, "blocker", [blocker])],
  });
  await (await busy.startSession("blocker", uniqueId())).send("work");
  await taken;
  const startOldWorker = () =>
    app.startWorker({
      activityInterceptors: [
        () => ({
          inbound: {
            execute: (input, next) =>
              next(input).catch((error) => {
                passedOn.open(error.message);
                throw error;
              }),
          },
        }),
      ],
    });
  return { old: await startOldWorker(), release, passedOn };
}

test("during a rolling deploy, an old worker passes on the steps of a new assistant", async () => {
  const app = await startApp({
    model: ({ step, userText, toolResults }) => (step === 0 ? calls(userText, {}) : toolResults.join()),
  });
  const fresh = tool("fresh", () => "from the new worker");
  const { old, release, passedOn } = await startBusyWorker(app, [assistantOn(app, "newcomer", [fresh])]);

  const turn = await (await old.startSession("newcomer", uniqueId())).send("fresh");

  expect(await passedOn).toContain('lacks the assistant "newcomer"');
  release.open();
  expect((await turn.result()).response).toBe("from the new worker");
});

test("a call that a new worker planned waits for a worker that has its tool", async () => {
  const app = await startApp({
    model: ({ step, userText, toolResults }) => (step === 0 ? calls(userText, {}) : toolResults.join()),
  });
  const helper = assistantOn(app, "helper", [tool("fresh", () => "from the new worker", { needsApproval: true })]);
  await app.client.close();
  const planner = await app.startWorker({ assistants: [helper] });
  const session = await (await app.connect()).startSession("helper", uniqueId());
  const turn = await session.send("fresh");
  const { approval } = await eventOf(turn, "approval.requested");
  await planner.close();
  const { release, passedOn } = await startBusyWorker(app, [helper]);

  await session.approve(approval.id);

  expect(await passedOn).toContain('lacks the tool "fresh"');
  release.open();
  expect((await turn.result()).response).toBe("from the new worker");
});

test("a drain that cuts a step short counts as neither a failure nor a crash", async () => {
  const started = gate();
  const work = tool("work", (_input, { attempt }) => (attempt > 1 ? "done" : new Promise(() => started.open())), {
    maxAttempts: 1,
  });
  const app = await startApp({
    model: [stalls(), calls("work", {}), "Finished."],
    assistant: { tools: [work], retry: { maxAttempts: 1 } },
  });
  const turn = await (await (await app.connect()).startSession("helper", uniqueId())).send("Go");

  await app.model.waitForRequest(1);
  await app.client.close();
  const second = await app.startWorker();
  await started;
  await second.close();
  await app.startWorker();

  expect((await turn.result()).response).toBe("Finished.");
  const db = await openPlainly(app.settings.databaseUrl);
  const counts = await db.query("SELECT name, attempts, failures, crashes FROM steps WHERE step = 0 ORDER BY position");
  await db.close();
  expect(counts).toEqual([
    ["gpt-4o", 2, 0, 0],
    ["work", 2, 0, 0],
  ]);
});

test.skipIf(!postgresBin)("an outage of PostgreSQL fails no turn, repeats no step and is logged once", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const [working, finish] = [gate(), gate()];
  const run = vi.fn(() => {
    working.open();
    return finish.then(() => "worked");
  });
  const { entries, onLog } = recordedLog();
  const app = await startApp({
    model: (request) =>
      request.userText === "Talk" ? says(["Before, ", finish, "after."]) : request.step ? "Done." : calls("work", {}),
    assistant: { tools: [tool("work", run)] },
    everloop: { databaseUrl: postgres.url, monitorPort: 0, onLog },
  });
  const turns = [await (await app.session()).send("Work"), await (await app.session()).send("Talk")];
  const results = Promise.all(turns.map((turn) => turn.result()));
  await Promise.all([working, eventOf(turns[1] as (typeof turns)[0], "text.delta")]);
  const probe = async (path: string) => (await fetch(`${app.client.monitorUrl}${path}`)).status;

  postgres.stop();
  finish.open();
  await expect.poll(() => entries, { timeout: 60_000 }).not.toEqual([]);
  expect([await probe("/readyz"), await probe("/healthz"), await probe("/metrics")]).toEqual([503, 200, 200]);
  postgres.start();

  expect((await results).map(({ response }) => response)).toEqual(["Done.", "Before, after."]);
  expect([run.mock.calls.length, app.model.requests.length, await probe("/readyz")]).toEqual([1, 3, 200]);
  expect(entries.map(({ event }) => event).filter((event) => event !== "database.recovered")).toEqual([
    "database.unavailable",
  ]);
});

test("workers share a model's rate limit, and a turn that waits for it can be cancelled", async () => {
  vi.stubEnv("EVERLOOP_RATE_LIMITS", '{"gpt-4o":{"requestsPerMinute":4}}');
  onTestFinished(() => void vi.unstubAllEnvs());
  const app = await startApp({ model: thenEcho(calls("work", {})), assistant: { tools: [tool("work", () => "ok")] } });
  // It stands for a second worker, which takes none of this test's steps.
  const db = await openPlainly(app.settings.databaseUrl);
  await db.run(`INSERT INTO workers SELECT 'other', task_queue, assistants, seen_at FROM workers`).finally(db.close);
  await app.client.close();
  const session = await (await app.startWorker()).startSession("helper", uniqueId());
  await session.processMessage("Two requests");

  const held = await session.send("A third");
  await eventOf(held, "turn.started");
  await held.cancel();

  expect((await held.result()).outcome).toBe("cancelled");
  expect(app.model.requests).toHaveLength(2);
});

test.for([
  ["EVERLOOP_CONCURRENCY", "many"],
  ["EVERLOOP_CONCURRENCY", "0"],
  ["EVERLOOP_DRAIN_TIMEOUT", "soon"],
  ["EVERLOOP_RATE_LIMITS", "500"],
  ["EVERLOOP_RATE_LIMITS", '{"*":{"rpm":5}}'],
  ["EVERLOOP_RATE_LIMITS", "{*}"],
  ["EVERLOOP_LOG_LEVEL", "loud"],
  ["EVERLOOP_MONITOR_PORT", "70000"],
] as const)("%s=%s is refused by name", async ([name, value]) => {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());

  await expect(startEverloop({ assistants: [] })).rejects.toMatchObject({
    code: "INVALID_SETTINGS",
    message: expect.stringContaining(name),
  });
});
