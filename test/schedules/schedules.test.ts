import { createApp } from "everloop/server";
import { calls, fails } from "everloop/testing";
import { reminderTools } from "everloop/tools";
import { expect, onTestFinished, test } from "vitest";
import { recordedLog } from "../production/support.js";
import { callerOf, listen } from "../server/support.js";
import { eventOf, gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import { asking, obedient, use } from "../tools/session-calls.js";
import { makeOverdue, NEVER_SOON, PATIENCE, runOnce, scheduleOnce } from "./support.js";

type App = Awaited<ReturnType<typeof startApp>>;
const DAY = 24 * 3600_000;

async function copyOf(app: App, id: string) {
  const handle = (await app.temporal()).schedule.getHandle(`everloop/${app.settings.taskQueue}/${id}`);
  // The server is shared, and would go on starting workflows.
  onTestFinished(() => handle.delete().catch(() => {}));
  return handle;
}

test.each(dialects)("on %s, two workers run each occurrence once, also after a turn has failed", async (dialect) => {
  let requests = 0;
  const app = await startApp({ dialect, model: () => (requests++ === 0 ? fails(400, "No.") : "Done.") });
  await app.startWorker();
  const [sessionId, copy] = [uniqueId(), await copyOf(app, "tick")];
  await app.client.schedule("tick", { ...NEVER_SOON, cron: "* * * * * *", sessionId, overlap: "allow" });
  const session = await app.client.getSession(sessionId);

  await expect.poll(() => requests, PATIENCE).toBeGreaterThanOrEqual(3);
  const { lastRun } = await app.client.pauseSchedule("tick");
  await session.turn(`${lastRun?.turnId}`).result();

  const turns = await session.turns();
  expect(turns.map(({ status }) => status)).toEqual(["failed", ...turns.slice(1).map(() => "finished")]);
  expect(new Set(turns.map(({ dueAt }) => dueAt)).size).toBe(turns.length);
  for (const { dueAt, createdAt } of turns) expect(createdAt >= `${dueAt}` && dueAt?.endsWith(".000Z")).toBe(true);
  expect(await copy.describe()).toMatchObject({
    state: { paused: true },
    info: { numActionsTaken: expect.toSatisfy((n) => n > 0) },
  });
  expect(JSON.stringify((await copy.describe()).raw)).not.toContain("Report.");

  await session.close();
  expect(await runOnce(app.client, "tick")).toMatchObject({ response: "Done." });
  await session.erase();
  expect(await app.client.listSchedules()).toEqual([]);
  await expect(copy.describe()).rejects.toMatchObject({ name: "ScheduleNotFoundError" });
});

test("after an outage that Temporal did not survive, the sweep runs a schedule once and restores it", async () => {
  const { entries, onLog } = recordedLog();
  const app = await startApp({
    dialect: dialects.at(-1),
    assistant: { template: "For {{ team }}.", tools: [tool("where", (_, ctx) => ctx.env.get("city"))] },
    model: ({ step, toolResults }) => (step === 0 ? calls("where") : `${toolResults}`),
    everloop: { onLog },
  });
  const { client, settings } = app;
  const cron = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
  const daily = { ...NEVER_SOON, cron, userId: "ada", env: { city: "Oslo" }, templateParams: { team: "sales" } };
  const { nextAt } = await client.schedule("daily", daily);
  await client.schedule("stale", { ...daily, maxDelay: "1h" });
  await client.schedule("paused", daily);
  await client.pauseSchedule("paused");
  const copy = await copyOf(app, "daily");
  await copy.delete();

  const since = new Date(Date.parse(`${nextAt}`) - 3 * DAY);
  for (const id of ["daily", "stale"]) await makeOverdue(settings.databaseUrl, id, since);

  const { lastRun } = await scheduleOnce(client, "daily", {
    nextAt,
    lastRun: { at: since.toISOString(), outcome: "completed" },
    lastSkip: { reason: "missed" },
  });
  await scheduleOnce(client, "stale", { nextAt, lastRun: undefined, lastSkip: { reason: "missed" } });
  expect(await client.listSessions()).toMatchObject([{ id: lastRun?.sessionId, userId: "ada" }]);
  expect(app.model.requests.at(-1)).toMatchObject({ toolResults: ["Oslo"] });
  expect(app.model.requests.at(-1)?.messages[0]?.content).toContain("For sales.");
  await expect.poll(async () => (await copy.describe()).info.nextActionTimes[0]?.toISOString(), PATIENCE).toBe(nextAt);
  expect(entries).toContainEqual(expect.objectContaining({ event: "schedule.skipped", scheduleId: "stale" }));

  // As a program does at every start.
  expect(await client.schedule("paused", daily)).toMatchObject({ paused: true });
  expect(await client.resumeSchedule("paused")).toMatchObject({ paused: false, nextAt });
  expect([await client.unschedule("daily"), await client.unschedule("daily")]).toEqual([true, false]);
});

test("an occurrence is skipped until the last run has dealt with its background call's result", async () => {
  const [done, answering, answered] = [gate(), gate(), gate<string>()];
  const app = await startApp({
    assistant: { tools: [tool("slow", () => done, { background: true })] },
    model({ step, userText }) {
      if (userText === "Report.") return step === 0 ? calls("slow") : "Started.";
      answering.open();
      return answered;
    },
    everloop: { logLevel: "silent" },
  });
  await copyOf(app, "tick");
  await app.client.schedule("tick", { ...NEVER_SOON, cron: "@every 1s" });

  const expectASkip = async () => {
    const now = new Date().toISOString();
    await scheduleOnce(app.client, "tick", { lastSkip: { reason: "overlap", at: expect.toSatisfy((at) => at > now) } });
    expect(await app.client.listSessions()).toHaveLength(1);
  };
  await scheduleOnce(app.client, "tick", { lastRun: { status: "finished" } });
  await expectASkip();
  done.open();
  await answering;
  await expectASkip();

  answered.open("Done.");
  await expect.poll(async () => (await app.client.listSessions()).length, PATIENCE).toBeGreaterThan(1);
});

test("Temporal's copy has the same times as the cron expression", async () => {
  const app = await startApp();
  const copy = await copyOf(app, 'a "b"/ü');
  const cases = [
    ["30 9 * * MON-FRI", "asia/kolkata"],
    ["0 9 13 * FRI", "America/New_York"],
    ["15 0 6 1,15 */2 *", "UTC"],
    ["0 8 * * 7", "Europe/Kyiv"],
    ["@every 90m", "UTC"],
    ["0 9 L * *", "UTC"],
    ["0 9 * * 5L", "UTC"],
    ["0 9 * * MON#2", "UTC"],
  ] as const;
  for (const [cron, timeZone] of cases) {
    const { nextAt } = await app.client.schedule('a "b"/ü', { ...NEVER_SOON, cron, timeZone });
    const times = async () => (await copy.describe()).info.nextActionTimes.map((time) => time.toISOString());
    // Temporal cannot say "last" or "second", so there it matches more days.
    await expect.poll(async () => (await times()).slice(0, /[L#]/.test(cron) ? 6 : 1), PATIENCE).toContain(nextAt);
  }

  const refused = [
    { cron: "9" },
    { timeZone: "EST" },
    { text: " " },
    { timezone: "UTC" },
    { maxDelay: "soon" },
    { assistant: undefined },
  ];
  for (const wrong of refused) {
    const message = expect.stringContaining(Object.keys(wrong).join());
    await expect(app.client.schedule("x", { ...NEVER_SOON, ...wrong } as never)).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message,
    });
  }
  for (const method of ["getSchedule", "pauseSchedule", "resumeSchedule", "triggerSchedule"] as const) {
    await expect(app.client[method]("x")).rejects.toMatchObject({ code: "SCHEDULE_NOT_FOUND" });
    await expect(app.client[method](undefined as never)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  }
  await expect(app.client.unschedule(undefined as never)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  expect(await app.client.listSchedules()).toHaveLength(1);
});

test.each(dialects)(
  "on %s, a repeating reminder is a schedule that the model and its user can end",
  async (dialect) => {
    const app = await startApp({
      dialect,
      assistant: { tools: reminderTools },
      model: obedient,
      everloop: { logLevel: "silent" },
    });
    const { client } = app;
    const session = await app.session({ userId: "ada", env: { timeZone: "Asia/Tokyo" } });
    await client.schedule("audit", { ...NEVER_SOON, text: "[Reminder] Audit", sessionId: session.id });

    const { id, time } = await use(session, "set_reminder", { text: "Stretch", repeat: "0 9 29 2 *" });
    expect(time).toMatch(/02-29T09:00:00\+09:00$/);
    expect(await use(session, "list_reminders")).toMatchObject([{ id, text: "Stretch", repeat: "0 9 29 2 *", time }]);
    expect(await use(session, "set_reminder", { text: "Spam", repeat: "* * * * * *" })).toContain(
      "at most once a minute",
    );
    expect(await use(session, "cancel_reminder", { id: "audit" })).toContain("No reminder");
    const copy = await copyOf(app, id);
    await makeOverdue(app.settings.databaseUrl, id, new Date(Date.now() - 60_000));
    await eventOf(session, "turn.finished", ({ response }) => response === "Heard: [Reminder] Stretch");
    await expect.poll(() => copy.describe(), PATIENCE).toMatchObject({ state: { paused: false } });

    const authorize = (request: Request) => {
      const userId = `${request.headers.get("authorization")}`.slice("Bearer ".length);
      return userId === "operator" || { userId };
    };
    const url = await listen(createApp(client, { authorize }));
    const [ada, eve, operator] = [callerOf(url, "ada"), callerOf(url, "eve"), callerOf(url, "operator")];
    const statuses = async (caller: typeof ada, id: string) => [
      (await caller.call("GET", `/schedules/${id}`)).status,
      (await caller.call("POST", `/schedules/${id}/pause`)).status,
      (await caller.call("POST", `/schedules/${id}/trigger`)).status,
    ];
    expect(await statuses(eve, id)).toEqual([404, 404, 404]);
    expect(await statuses(ada, id)).toEqual([200, 200, 403]);
    expect(await statuses(ada, "audit")).toEqual([200, 403, 403]);
    expect(await statuses(operator, "audit")).toEqual([200, 200, 202]);
    expect(await eve.get("/schedules")).toEqual({ items: [], next: null });
    expect(await ada.get("/schedules?after=audit")).toMatchObject({ items: [{ id, reminder: true, paused: true }] });
    expect((await ada.call("POST", "/schedules", { id: "mine", ...NEVER_SOON })).status).toBe(403);
    expect(await operator.post("/schedules", { id: "new", ...NEVER_SOON })).toMatchObject({ id: "new", paused: false });
    expect((await operator.call("DELETE", "/schedules/new")).status).toBe(204);

    expect(await use(session, "list_reminders")).toMatchObject([{ id, paused: true }]);
    const cancelling = await session.processMessage(asking(["cancel_reminder", { id }]));
    expect(await client.listSchedules()).toMatchObject([{ id: "audit" }]);
    await session.rewind(cancelling.id);
    expect(await client.listSchedules()).toMatchObject([{ id: "audit" }, { id, paused: true }]);
    await session.rewind(`${(await session.turns())[0]?.id}`);
    expect(await client.listSchedules()).toMatchObject([{ id: "audit" }]);
    await expect.poll(() => copy.describe().catch(({ name }) => name), PATIENCE).toBe("ScheduleNotFoundError");
  },
);
