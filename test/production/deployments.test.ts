import { createAssistant } from "everloop";
import { createApp } from "everloop/server";
import { calls } from "everloop/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { callerOf, listen } from "../server/support.js";
import { eventOf, rollOver, startApp, thenEcho, tool, uniqueId } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

const CONFLICT = { code: "SESSION_CONFLICT" };

test.each(["its own", "the same"])(
  "a second deployment on %s task queue never touches the first one's workflows",
  async (queue) => {
    const app = await startApp({ everloop: { logLevel: "silent" } });
    const taskQueue = queue === "the same" ? app.settings.taskQueue : uniqueId("queue");
    const staging = await app.startWorker({ databaseUrl: freshDatabaseUrl(), taskQueue });
    const [session, temporal] = [await app.session(), await app.temporal()];
    await session.processMessage("Hi");
    const describe = () => temporal.workflow.getHandle(`session/${session.id}`).describe();
    await rollOver(temporal, session.id);
    const { runId } = await describe();

    await expect(staging.startSession("helper", session.id)).rejects.toMatchObject({
      ...CONFLICT,
      message: expect.stringContaining("TEMPORAL_NAMESPACE"),
    });
    expect(await staging.listSessions()).toEqual([]);
    const twin = await staging.importSession(session.export());
    for (const act of [() => twin.send("Hi"), () => twin.cancel()]) await expect(act()).rejects.toMatchObject(CONFLICT);
    await twin.close();
    await twin.erase();

    const others = await Promise.all(
      [app.client, staging, app.client, staging].map((client) => client.startSession("helper", uniqueId())),
    );
    for (const one of [session, ...others]) await one.send("Again", { id: "again" });
    for (const one of [session, ...others]) await eventOf(one, "turn.finished", ({ turnId }) => turnId === "again");
    expect(await describe()).toMatchObject({ runId, status: { name: "RUNNING" } });
  },
);

test("a new database takes over an id from a deployment whose workers have left its task queue", async () => {
  const [app, id] = [await startApp(), uniqueId()];
  const { taskQueue } = app.settings;
  const args = [{ assistant: "helper", stored: true }];
  const memo = { "everloop@replaced": true };
  await (await app.temporal()).workflow.start("session", { workflowId: `session/${id}`, taskQueue, args, memo });

  const session = await app.client.startSession("helper", id);

  expect((await session.processMessage("Hi")).response).toBe("Hello.");
});

test.each(dialects)(
  "on %s a worker whose clock is wrong is seen, and an approval gets its full time",
  async (dialect) => {
    const rightTime = Date.now();
    vi.useFakeTimers({ toFake: ["Date"], now: rightTime - 3600_000, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const pay = tool("pay", () => "paid", { needsApproval: true, approvalTimeout: "10m" });
    const app = await startApp({ dialect, model: thenEcho(calls("pay")), assistant: { tools: [pay] } });
    const [worker] = await app.client.workers();
    const session = await app.session();
    const turn = await session.send("Pay");

    const { approval } = await eventOf(turn, "approval.requested");

    expect(worker?.seenAt.getTime()).toBeGreaterThan(rightTime - 60_000);
    expect(Date.parse(approval.expiresAt as string)).toBeGreaterThan(rightTime + 540_000);
    expect(await session.approve(approval.id)).toEqual({ approved: true });
  },
);

test("a renamed assistant goes on with its sessions, under either name and for a confined caller", async () => {
  const app = await startApp({ model: ({ model }) => `I am ${model}.` });
  const [untouched, moved] = [await app.session({ userId: "ann" }), await app.session()];
  await moved.processMessage("Hi");
  await app.client.close();
  const { provider } = app.model;
  const renamed = createAssistant({ name: "guide", formerNames: ["helper"], model: "new", provider, memory: false });
  const client = await app.startWorker({ assistants: [renamed] });
  const api = callerOf(
    await listen(createApp(client, { authorize: () => ({ userId: "ann", assistants: ["guide"] }) })),
  );

  expect((await api.call("POST", `/sessions/${untouched.id}/messages`, { text: "Hi", id: "m1" })).status).toBeLessThan(
    300,
  );
  expect((await (await client.getSession(untouched.id)).turn("m1").result()).response).toBe("I am new.");
  for (const name of ["guide", "helper"]) expect((await client.startSession(name, moved.id)).assistant).toBe("guide");
  await expect(client.startSession("other", moved.id)).rejects.toMatchObject(CONFLICT);
  await expect(app.startWorker({ assistants: [renamed, app.assistant] })).rejects.toThrow("former names");
});

test("a session whose assistant is gone can be moved to another, but not by its end user", async () => {
  const app = await startApp({ everloop: { logLevel: "silent" } });
  const { id } = await app.session();
  await (await app.client.getSession(id)).processMessage("Hi");
  await app.client.close();
  const guide = createAssistant({ name: "guide", model: "gpt-4o", provider: app.model.provider, memory: false });
  const client = await app.startWorker({ assistants: [guide] });
  await expect(client.startSession(guide, id)).rejects.toMatchObject(CONFLICT);

  await expect((await client.getSession(id)).processMessage("Hi")).rejects.toMatchObject({ code: "UNKNOWN_ASSISTANT" });

  await expect(client.startSession(guide, id, { idChosenByUser: true })).rejects.toMatchObject(CONFLICT);
  expect((await (await client.startSession(guide, id)).processMessage("Hi")).response).toBe("Hello.");
});

test("a session under an id that a confined caller chose goes only to a caller who names its user", async () => {
  const { client } = await startApp();
  const api = callerOf(await listen(createApp(client, { authorize: () => ({ userId: "mallory" }) })));
  const [started, forked, thread] = [uniqueId(), uniqueId(), uniqueId()];
  await api.post("/sessions", { assistant: "helper", id: started });
  await api.post(`/sessions/${started}/fork`, { id: forked });
  const run = { threadId: thread, runId: "r", messages: [{ id: "m", role: "user", content: "Hi" }] };
  await (await api.send("POST", "/ag-ui/helper", run)).text();
  const random = await api.post("/sessions", { assistant: "helper" });

  for (const id of [started, forked, thread]) {
    await expect(client.startSession("helper", id)).rejects.toMatchObject(CONFLICT);
    await expect(client.startSession("helper", id, { env: { key: "value" } })).rejects.toMatchObject(CONFLICT);
    expect((await client.startSession("helper", id, { userId: "mallory" })).userId).toBe("mallory");
  }
  expect((await client.startSession("helper", random.id)).userId).toBe("mallory");
});

test("erase deletes every run of an id that holds a backslash or a quote, and none of its neighbour's", async () => {
  const app = await startApp();
  const [temporal, prefix] = [await app.temporal(), uniqueId()];
  const sessions = await Promise.all(
    ['\\a"', '"b', "-c"].map((end) => app.client.startSession("helper", prefix + end)),
  );
  for (const session of sessions) {
    await session.close();
    await session.processMessage("Hi");
  }
  const query = `WorkflowId STARTS_WITH "session/${prefix}"`;
  const listed = async () =>
    (await temporal.workflowService.listWorkflowExecutions({ namespace: "default", query })).executions;
  await expect.poll(listed, { timeout: 60_000 }).toHaveLength(6);
  const firstRuns = (await listed()).filter(({ closeTime }) => closeTime);

  for (const session of sessions.slice(0, 2)) await session.erase();

  const kept = async () =>
    (await listed())
      .filter((run) => firstRuns.some(({ execution }) => execution?.runId === run.execution?.runId))
      .map(({ execution }) => execution?.workflowId);
  await expect.poll(kept, { timeout: 100_000 }).toEqual([`session/${prefix}-c`]);
});
