import { NativeConnection, Worker } from "@temporalio/worker";
import { asTool, createAssistant, type EventHandler, everloopPlugin, type OutboxEvent } from "everloop";
import { calls } from "everloop/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { recordedLog } from "../production/support.js";
import { eventOf, gate, startApp, thenEcho, tool } from "../support/app.js";
import { dialects } from "../support/database.js";
import { backdate, eventually, inbox } from "./support.js";

const pay = tool("pay", () => "Paid.", { needsApproval: true });
const textsOf = (events: OutboxEvent[]) => events.map((event) => ("text" in event ? event.text : event.type));

describe.each(dialects)("on %s", (dialect) => {
  test("a delegate's approval is heard once under the root session, and a handler can decide it", async () => {
    const heard = inbox();
    const reply = "Done. ".repeat(200).trim();
    const app = await startApp({
      dialect,
      model: ({ model, step }) => {
        if (step > 0) return reply;
        return model === "small" ? calls("pay", {}) : calls("clerk", { task: "Pay" });
      },
      assistants: (provider) => {
        const clerk = createAssistant({ name: "clerk", model: "small", provider, tools: [pay], memory: false });
        return [createAssistant({ name: "lead", model: "large", provider, tools: [asTool(clerk)], memory: false })];
      },
      everloop: {
        onEvent: {
          "delegate.started": heard.add,
          async "approval.requested"(event, { client }) {
            heard.add(event);
            await (await client.getSession(event.sessionId)).approve(event.approval.id);
          },
          "approval.decided": heard.add,
          "turn.finished": heard.add,
        },
      },
    });
    const session = await app.session({ userId: "ada" });

    await session.processMessage("Pay the bill");

    const events = await heard.first(4);
    const { sessionId: delegate } = await eventOf(session, "delegate.started");
    const root = { sessionId: session.id, userId: "ada" };
    expect(events).toMatchObject([
      { type: "delegate.started", ...root, delegate, assistant: "clerk" },
      { type: "approval.requested", ...root, assistant: "lead", approval: { tool: "pay", delegate } },
      { type: "approval.decided", ...root, approved: true },
      { ...(await eventOf(session, "turn.finished")), ...root, response: reply },
    ]);
    await session.fork(`${session.id}-fork`);
    await app.client.importSession(session.export(), { id: `${session.id}-import` });
    await (await app.client.getSession(delegate)).processMessage("And this one");
    expect((await heard.first(7)).slice(4)).toMatchObject(
      ["approval.requested", "approval.decided", "turn.finished"].map((type) => ({ type, sessionId: delegate })),
    );
    await app.client.close();
    expect(heard.items).toHaveLength(7);
  });

  test("what a plain client does while no worker runs is heard later, in order, by several workers", async () => {
    const heard = inbox();
    const busy = new Set<string>();
    const overlaps: string[] = [];
    const hear: EventHandler = async (event) => {
      if (busy.has(event.sessionId)) overlaps.push(event.id);
      busy.add(event.sessionId);
      await new Promise(setImmediate);
      busy.delete(event.sessionId);
      heard.add(event);
    };
    const app = await startApp({ dialect, everloop: { onEvent: { "message.received": hear, "turn.finished": hear } } });
    await app.client.close();
    const client = await app.connect();
    const sessions = await Promise.all(
      ["a", "b", "c"].map((id) => client.startSession("helper", `${id}${app.settings.taskQueue}`)),
    );
    const send = (texts: string[]) => Promise.all(sessions.flatMap((one) => texts.map((text) => one.send(text))));

    await send(["1", "2", "3"]);
    expect(await client.outbox.subscribers()).toMatchObject([{ pending: 9, failed: 0 }]);
    await Promise.all([app.startWorker(), app.startWorker(), send(["4"])]);

    const events = await heard.first(24);
    for (const { id } of sessions) {
      const own = events.filter(({ sessionId }) => sessionId === id);
      expect(own.map(({ cursor }) => cursor)).toEqual(own.map(({ cursor }) => cursor).sort((a, b) => a - b));
      expect(textsOf(own).filter((text) => text !== "turn.finished")).toEqual(["1", "2", "3", "4"]);
    }
    expect(new Set(events.map(({ id }) => id)).size).toBe(24);
    expect(overlaps).toEqual([]);
  });

  test("a poison event holds up only its session, until it fails for good or is discarded or erased", async () => {
    const [heard, tries] = [inbox(), inbox<{ id: string; attempt: number }>()];
    const log = recordedLog();
    let isMended = false;
    const hear: EventHandler<"message.received"> = (event, { attempt }) => {
      if (event.text !== "poison" || isMended) return heard.add(event);
      tries.add({ id: event.id, attempt });
      throw new Error("No route to https://crm:hunter2@crm.example/hooks/T0KEN?key=K3Y");
    };
    const onEvent = { "message.received": hear };
    const outbox = { retry: { initialDelay: "1h", maxDelay: "1h" }, concurrency: 4 } as const;
    const app = await startApp({ dialect, everloop: { onEvent, outbox, onLog: log.onLog } });
    const [name, backlog] = [`onEvent:${app.settings.taskQueue}`, (await app.connect()).outbox];
    const [failing, skipped, erased, healthy] = await Promise.all([
      app.session(),
      app.session(),
      app.session(),
      app.session(),
    ]);
    for (const session of [failing, skipped, erased]) await Promise.all([session.send("poison"), session.send("next")]);
    await tries.first(3);

    await healthy.send("fine");
    expect(textsOf(await heard.first(1))).toEqual(["fine"]);
    const error = "No route to https://crm.example";
    await eventually(async () =>
      expect(await backlog.backlog(name, { sessionId: skipped.id })).toMatchObject([
        { status: "pending", failures: 1, error, retryAt: expect.any(String) },
        { status: "pending", failures: 0 },
      ]),
    );
    expect(log.entries.filter(({ event }) => event === "delivery.retried")).toMatchObject([
      { subscriber: name, error },
    ]);

    await erased.erase();
    expect(await backlog.backlog(name, { sessionId: erased.id })).toEqual([]);
    const [poison] = await backlog.backlog(name, { sessionId: skipped.id, limit: 1 });
    expect(await backlog.discard(name, { id: poison?.id })).toBe(1);
    expect((await heard.first(2))[1]).toMatchObject({ sessionId: skipped.id, text: "next" });

    await app.client.close();
    await app.startWorker({ outbox: { retry: { initialDelay: 1, maxAttempts: 2 } } });
    expect(await backlog.resend(name)).toBe(2);
    expect((await heard.first(3))[2]).toMatchObject({ sessionId: failing.id, text: "next" });
    const [failed] = await backlog.backlog(name, { status: "failed" });
    expect(tries.items.filter(({ id }) => id === failed?.id).map(({ attempt }) => attempt)).toEqual([1, 1, 2]);

    isMended = true;
    await backlog.resend(name, { status: "failed" });
    expect((await heard.first(4))[3]).toMatchObject({ id: failed?.id, text: "poison" });
    await eventually(async () => expect(await backlog.subscribers()).toMatchObject([{ pending: 0, failed: 0 }]));
  });

  test("a type that no worker has is kept for one that comes, then set aside, and at last unsubscribed", async () => {
    const heard = inbox();
    const log = recordedLog();
    const both = { "message.received": heard.add, "turn.started": heard.add, "turn.finished": heard.add };
    const app = await startApp({ dialect, everloop: { onEvent: both, onLog: log.onLog } });
    const { databaseUrl, taskQueue } = app.settings;
    const name = `onEvent:${taskQueue}`;
    await app.client.close();
    const newer = await app.startWorker({ onEvent: { "turn.finished": heard.add } });
    const session = await newer.startSession("helper", taskQueue);

    await session.processMessage("first");
    await expect(newer.outbox.unsubscribe(name)).rejects.toMatchObject({ code: "SUBSCRIBER_CONFLICT" });
    expect(heard.items).toEqual([]);
    const older = await app.startWorker();
    expect(textsOf(await heard.first(3))).toEqual(["first", "turn.started", "turn.finished"]);
    await older.close();

    await backdate(databaseUrl, "everloop_subscriptions", "seen_at", "type <> 'turn.finished'");
    await eventually(() => expect(log.entries.filter(({ event }) => event === "subscription.missing")).toHaveLength(2));
    await newer.close();
    // Long enough to be set aside, and too short to end.
    await backdate(databaseUrl, "everloop_subscriptions", "missing_since", "TRUE", 3600_000);
    const last = await app.startWorker({ onEvent: { "turn.finished": heard.add } });
    await (await last.getSession(session.id)).processMessage("second");
    expect(textsOf(await heard.first(4))[3]).toBe("turn.finished");
    expect(await last.outbox.subscribers()).toMatchObject([
      { missing: ["message.received", "turn.started"], failed: 2 },
    ]);

    await backdate(databaseUrl, "everloop_subscriptions", "missing_since", "type = 'turn.started'");
    await eventually(() =>
      expect(log.entries).toContainEqual(expect.objectContaining({ event: "subscription.ended", discarded: 1 })),
    );
    expect(await last.outbox.unsubscribe(name)).toBe(1);
    expect(await last.outbox.subscribers()).toMatchObject([{ events: ["turn.finished"], missing: [], failed: 0 }]);
  });
});

test("a handler that hangs or leaves a rejection behind fails one attempt, and a drain counts as none", async () => {
  const attempts = inbox<number>();
  const hear: EventHandler = (_event, { attempt }) => {
    attempts.add(attempt);
    if (attempt === 2) void Promise.reject(new Error("Forgot to await"));
    return attempts.items.length < 4 ? gate() : undefined;
  };
  const log = recordedLog();
  const outbox = { timeout: 50, retry: { initialDelay: 1, maxAttempts: 2 } };
  const app = await startApp({
    everloop: { onEvent: { "turn.finished": hear }, outbox, logLevel: "info", onLog: log.onLog },
  });
  const client = await app.connect();

  await (await app.session()).processMessage("Hi");
  await eventually(() =>
    expect(log.entries.filter(({ event }) => event.startsWith("delivery."))).toMatchObject([
      { event: "delivery.retried", error: "No answer came within 50 ms." },
      { event: "delivery.failed", error: "Forgot to await" },
    ]),
  );
  await app.client.close();
  const draining = await app.startWorker({ outbox: {} });
  await client.outbox.resend(`onEvent:${app.settings.taskQueue}`);
  await attempts.first(3);
  await draining.close();
  await app.startWorker();

  expect(await attempts.first(4)).toEqual([1, 2, 1, 1]);
});

test("close() lets a script's last events be heard, and nothing is kept without a subscriber", async () => {
  const heard = inbox();
  const app = await startApp();
  await (await app.session()).processMessage("Unheard");
  expect(await app.client.outbox.subscribers()).toEqual([]);
  await app.client.close();
  const slowly: EventHandler = async (event) => heard.add(await new Promise((done) => setTimeout(done, 30, event)));
  const onEvent = { "message.received": slowly, "model.finished": slowly, "turn.finished": slowly };
  const script = await app.startWorker({ onEvent, drainTimeout: "20s" });

  await (await script.startSession("helper", app.settings.taskQueue)).processMessage("Heard");
  await script.close();

  expect(textsOf(heard.items)).toEqual(["Heard", "model.finished", "turn.finished"]);
});

test("a plugin's handler gets a client that reaches the worker's own Temporal", async () => {
  const app = await startApp({ model: thenEcho(calls("pay", {})), assistant: { tools: [pay] } });
  await app.client.close();
  const { databaseUrl, taskQueue, temporal } = app.settings;
  const plugin = everloopPlugin({
    assistants: [app.assistant],
    databaseUrl,
    onEvent: {
      "approval.requested": async ({ sessionId, approval }, { client }) =>
        (await client.getSession(sessionId)).approve(approval.id),
    },
  });
  const connection = await NativeConnection.connect(temporal);
  onTestFinished(() => connection.close());
  const worker = await Worker.create({ connection, taskQueue, plugins: [plugin] });
  const session = await (await app.connect()).startSession("helper", taskQueue);

  expect(await worker.runUntil(session.processMessage("Pay"))).toMatchObject({ response: "Paid." });
});
