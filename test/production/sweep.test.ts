import { createAssistant, type Session } from "everloop";
import { stalls } from "everloop/testing";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { openDatabase } from "../../dist/prisma/database.js";
import { publishDeltas } from "../../dist/prisma/store/deltas.js";
import { claimSweep, releaseSweep } from "../../dist/prisma/store/deployment.js";
import { listSessionsToSweep, postponeSweeps } from "../../dist/prisma/store/due-work.js";
import { writeSession } from "../../dist/prisma/store/session-transaction.js";
import { createOrLoadSession } from "../../dist/prisma/store/starting.js";
import { openPlainly } from "../fixtures/releases/sql-text.js";
import { eventOf, gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";
import { approvalOf, obedient, replyTo, sessionAt, shop, storeWithoutSignal } from "./accidents.js";
import { freshNamespace, historyText, recordedLog } from "./support.js";

test.each([
  { accident: "its workflows were terminated", dialect: dialects[0] },
  { accident: "Temporal lost its data", dialect: dialects.at(-1) },
])("every kind of work goes on with nobody waiting after $accident", async ({ accident, dialect }) => {
  let isAfter = false;
  const extracting = gate();
  const app = await startApp({
    dialect,
    model: (request) => (!isAfter && request.userText === "stream" ? stalls("Half") : obedient(request)),
    memory() {
      extracting.open();
      return isAfter ? '{"operations":[]}' : stalls("{");
    },
    assistants: (provider) => [shop(provider, 5000), createAssistant({ name: "learner", model: "gpt-4o", provider })],
    everloop: { logLevel: "silent" },
  });
  const client = await app.connect();
  const [streaming, queued, learning] = [
    await app.session(),
    await app.session(),
    await client.startSession("learner", uniqueId()),
  ];
  await Promise.all([streaming.send("stream"), learning.send("I live in Oslo.")]);
  const [decided, undecided, delegating] = await Promise.all([
    sessionAt(client, "call pay", "approval.requested"),
    sessionAt(client, "call pay", "approval.requested"),
    sessionAt(client, "call expert", "approval.requested"),
    extracting,
  ]);
  const [expiring, reminded, closed] = await Promise.all([
    sessionAt(client, "call hurry", "approval.requested"),
    sessionAt(client, "call remind", "turn.finished"),
    sessionAt(client, "call remind", "turn.finished"),
  ]);
  await closed.close();
  await app.client.close();
  const quiet = await Promise.all([streaming, queued, learning].map(({ id }) => client.getSession(id)));
  await quiet[1]?.send("first");
  await quiet[1]?.send("second");
  for (const session of [decided, delegating]) await session.approve(await approvalOf(session));

  const { namespace, plain } = accident.includes("lost")
    ? await freshNamespace()
    : { namespace: "default", plain: await app.temporal() };
  const { sessionId: delegateId } = await eventOf(delegating, "delegate.started");
  const ids = [...quiet, decided, undecided, delegating, expiring, reminded].map(({ id }) => id);
  for (const id of namespace === "default" ? [...ids, delegateId] : [])
    await plain.workflow.getHandle(`session/${id}`).terminate();
  isAfter = true;
  const log = recordedLog();
  await app.startWorker({
    temporal: { address: inject("temporalAddress"), namespace },
    logLevel: "warn",
    onLog: log.onLog,
  });

  const [stream, queue, learn] = quiet as [Session, Session, Session];
  await Promise.all([
    replyTo(stream, "Re: stream"),
    replyTo(queue, "Re: second"),
    eventOf(learn, "memory.updated"),
    replyTo(decided, "paid"),
    replyTo(delegating, "paid"),
    replyTo(expiring, "Nobody decided in time"),
    replyTo(reminded, "Re: ring"),
  ]);
  expect((await queue.getHistory()).map(({ content }) => content)).toEqual([
    "first",
    "Re: first",
    "second",
    "Re: second",
  ]);
  const restarted = log.entries.filter(({ event }) => event === "session.restarted").map(({ sessionId }) => sessionId);
  expect(restarted).toEqual(expect.arrayContaining([stream.id, queue.id, decided.id, delegateId]));
  expect(restarted).not.toContain(undecided.id);
  expect(restarted).not.toContain(closed.id);
});

test("what a sender stored and never signalled is answered in order, and a healthy session is left alone", async () => {
  const [started, finish] = [gate(), gate<string>()];
  const slow = tool("slow", () => {
    started.open();
    return finish;
  });
  const app = await startApp({
    model: obedient,
    assistants(provider) {
      const helper = shop(provider);
      helper.addTool(slow);
      return [helper];
    },
  });
  const { databaseUrl } = app.settings;
  const healthy = await app.session();
  await healthy.send("call slow");
  const [alone, followed, parked] = await Promise.all([
    sessionAt(app.client, "Hi", "turn.finished"),
    sessionAt(app.client, "Hi", "turn.finished"),
    sessionAt(app.client, "call pay", "approval.requested"),
    started,
  ]);
  await storeWithoutSignal(databaseUrl, alone, "lost");
  await storeWithoutSignal(databaseUrl, parked, "stop", "interrupt");
  await storeWithoutSignal(databaseUrl, followed, "first");

  await followed.processMessage("second");
  await Promise.all([replyTo(alone, "Re: lost"), replyTo(parked, "Re: stop")]);

  const asked = (await followed.getHistory()).filter(({ role }) => role === "user").map(({ content }) => content);
  expect(asked).toEqual(["Hi", "first", "second"]);
  expect((await parked.turn("m1").result()).outcome).toBe("cancelled");
  const temporal = await app.temporal();
  expect(await historyText(temporal, `session/${alone.id}`)).toMatch(/^wake$/m);
  expect(await historyText(temporal, `session/${healthy.id}`)).not.toMatch(/^wake$/m);
  finish.open("done");
});

test("a cancel or an interrupt holds while no worker runs, even if Temporal forgets it", async () => {
  let isAfter = false;
  const app = await startApp({ model: (request) => (isAfter ? obedient(request) : stalls("Half")) });
  const client = await app.connect();
  const sessions = await Promise.all([1, 2, 3, 4].map(() => client.startSession("helper", uniqueId())));
  const [streaming, forgotten, interrupted, unopened] = sessions as [Session, Session, Session, Session];
  for (const session of sessions.slice(0, 3)) await eventOf(await session.send("Hi", { id: "m1" }), "text.delta");
  await app.client.close();
  await unopened.send("Hi", { id: "m1" });

  await Promise.all([streaming.cancel(), forgotten.cancel("m1"), unopened.cancel()]);
  const interrupt = await interrupted.send("stop", { mode: "interrupt" });
  const temporal = await app.temporal();
  for (const { id } of [forgotten, interrupted, unopened]) {
    await temporal.workflow.getHandle(`session/${id}`).terminate();
    await client.startSession("helper", id);
  }
  isAfter = true;
  await app.startWorker();

  for (const session of sessions) expect((await session.turn("m1").result()).outcome).toBe("cancelled");
  await interrupt.result();
  expect(app.model.requests.slice(3).map(({ userText }) => userText)).toEqual([expect.stringContaining("stop")]);
});

test("a late list of due reminders does not have a finished interrupt stop the next turn", async () => {
  const points = { closing: gate(), listed: gate(), answering: gate(), delivered: gate() };
  const app = await startApp({
    async model(request) {
      if (request.userText === "next") {
        points.answering.open();
        await points.delivered;
      }
      return obedient(request);
    },
    assistants: (provider) => [shop(provider, 3000)],
    everloop: {
      // The interrupt is still queued when the list is read, and answered before the workflow gets that list.
      activityInterceptors: [
        ({ info: { activityType } }) => ({
          inbound: {
            async execute(input, next) {
              if (activityType === "closeTurn") await points.listed;
              const result = await next(input);
              if (activityType !== "admitDue") return result;
              points.listed.open();
              await points.answering;
              return result;
            },
          },
        }),
      ],
    },
  });
  const session = await sessionAt(app.client, "call remind pay", "approval.requested");
  const next = await session.send("next");
  await session.send("stop", { mode: "interrupt" });

  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);
  await points.answering;
  const hasReminder = async () => (await workflow.query<{ queued: number }>("state")).queued;
  await expect.poll(hasReminder, { timeout: 60_000 }).toBeGreaterThan(0);
  points.delivered.open();

  expect(await next.result()).toMatchObject({ outcome: "completed", response: "Re: next" });
});

test.each(dialects)("on %s one worker sweeps at a time, by index, and misses no change", async (dialect) => {
  const url = freshDatabaseUrl(dialect);
  const [db, plain] = [await openDatabase(url), await openPlainly(url)];
  onTestFinished(async () => void (await Promise.all([db.close(), plain.close()])));
  const later = (ms: number) => vi.spyOn(db, "now").mockReturnValue(new Date(Date.now() + ms));

  expect((await Promise.all(["a", "b", "c"].map((id) => claimSweep(db, id, 60_000)))).filter(Boolean)).toHaveLength(1);
  later(120_000);
  expect([await claimSweep(db, "d", 60_000), await claimSweep(db, "a", 60_000)]).toEqual([true, false]);
  await releaseSweep(db, "d");
  expect(await claimSweep(db, "a", 60_000)).toBe(true);

  for (const id of ["idle", "changed", "streaming"]) await createOrLoadSession(db, { id, assistant: "helper" });
  const due = () => listSessionsToSweep(db, new Date(Date.now() + 600_000), 10);
  const seen = await due();
  await writeSession(db, { sessionId: "changed" }, async (tx) => tx.advance());
  const deltas = [{ type: "text", text: "A token" } as const];
  await publishDeltas(db, [{ sessionId: "streaming", turnId: "t", step: 0, holder: "h", deltas }]);
  await postponeSweeps(
    db,
    seen.map((session) => ({ ...session, sweepAt: null })),
  );
  expect((await due()).map(({ id }) => id)).toEqual(["changed"]);

  if (dialect === "postgresql") await plain.run("SET enable_seqscan = off");
  const query = "SELECT * FROM sessions WHERE sweep_at < '2030-01-01' AND updated_at < '2030-01-01' ORDER BY sweep_at";
  expect(String(await plain.query(`EXPLAIN ${dialect === "sqlite" ? "QUERY PLAN" : ""} ${query}`))).toContain(
    "sessions_sweep",
  );
});
