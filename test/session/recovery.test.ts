import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { calls, stalls } from "everloop/testing";
import { expect, inject, test } from "vitest";
import { collect, eventOf, startApp, startKillableApp, streamedText, thenEcho, uniqueId } from "../support/app.js";

const module = new URL("../fixtures/apps/trip.ts", import.meta.url);

test("after a kill in the second of three tools and another mid-stream, no finished step runs again", async () => {
  const app = await startKillableApp({
    module,
    model: [calls("weather"), calls("flights"), calls("hotels"), stalls("Your trip is "), "All booked."],
  });
  const session = await app.session();
  app.probe.hold("flights");
  const turn = await session.send("Plan a trip to Paris");
  const events = collect(turn.events());

  await app.probe.waitFor("flights");
  await app.worker.crashAndRestart();
  await eventOf(turn, "text.delta");
  await app.worker.crashAndRestart();

  expect((await turn.result()).response).toBe("All booked.");
  expect(streamedText(await events)).toBe("All booked.");
  expect(app.model.requests.map(({ step }) => step)).toEqual([0, 1, 2, 3, 3]);
  expect(["weather", "flights", "hotels"].map((name) => app.probe.seen(name).length)).toEqual([1, 2, 1]);
  expect(app.probe.seen("flights")[1]).toEqual(app.probe.seen("flights")[0]);
  expect(await session.getEnv()).toEqual({ weather: 1, flights: 1, hotels: 1 });
});

test("after a kill an atMostOnce tool never runs again: it is reconciled, or its outcome is unknown", async () => {
  const app = await startKillableApp({ module, model: thenEcho(calls(["charge"], ["book"])) });
  for (const name of ["charge", "book"]) app.probe.hold(name);
  const turn = await (await app.session()).send("Buy it");

  await Promise.all([app.probe.waitFor("charge"), app.probe.waitFor("book")]);
  await app.worker.crashAndRestart();

  expect((await turn.result()).response).toMatch(/^Error: .*outcome is unknown.* \| book found at the airline$/);
  expect([app.probe.seen("charge").length, app.probe.seen("book").length]).toEqual([1, 1]);
});

test("messages sent while no worker runs are answered in order when one starts", async () => {
  const app = await startKillableApp({ module, started: false, model: ({ userText }) => `Re: ${userText}` });
  const session = await app.session();
  await session.send("a");
  await (await app.temporal()).workflow.getHandle(`session/${session.id}`).signal("message", { text: "b" });
  const last = await session.send("c");
  expect(await session.state()).toMatchObject({ stale: true, status: "idle", queued: 2 });

  await app.worker.start();

  await last.result();
  expect((await session.getHistory()).map(({ content }) => content)).toEqual([
    "a",
    "Re: a",
    "b",
    "Re: b",
    "c",
    "Re: c",
  ]);
});

test("Temporal's own CLI starts a session, signals a message and reads the reply", async () => {
  const app = await startApp({ model: ["é".repeat(1500)] });
  const target = ["--address", inject("temporalAddress"), "--workflow-id", `session/${uniqueId()}`];
  const temporal = (...args: string[]) => promisify(execFile)(inject("temporalBin"), ["workflow", ...args, ...target]);
  const state = async () =>
    JSON.parse((await temporal("query", "--name", "state", "--output", "json")).stdout).queryResult[0];

  await temporal(
    "start",
    "--type",
    "session",
    "--task-queue",
    app.settings.taskQueue,
    "--input",
    '{"assistant":"helper"}',
  );
  await temporal("signal", "--name", "message", "--input", '{"text":"Hi","id":"m1"}');

  await expect.poll(state, { timeout: 100_000 }).toMatchObject({
    status: "idle",
    queued: 0,
    turn: null,
    lastTurn: { id: "m1", outcome: "completed", response: "é".repeat(1024), responseCut: true },
  });
  const history = (await temporal("show", "--output", "json")).stdout;
  expect(history).toContain("callModel");
  expect(history).toContain(Buffer.from('"model, step 0"').toString("base64"));
});
