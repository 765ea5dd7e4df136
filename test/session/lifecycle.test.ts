import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { calls, stalls } from "everloop/testing";
import { expect, test } from "vitest";
import { eventOf, gate, rollOver, startApp, thenEcho, tool, uniqueId } from "../support/app.js";

test("startSession creates or loads, and refuses another assistant or user", async () => {
  const { client } = await startApp();
  const id = uniqueId('Ünï/../"会話" 1');
  await (await client.startSession("helper", id, { userId: "ann" })).processMessage("Hi");

  const loaded = await client.startSession("helper", id);

  expect([loaded.userId, (await loaded.getHistory()).length]).toEqual(["ann", 2]);
  await expect(client.startSession("other", id)).rejects.toMatchObject({ code: "SESSION_CONFLICT" });
  await expect(client.startSession("helper", id, { userId: "bob" })).rejects.toMatchObject({
    code: "SESSION_CONFLICT",
  });
  await expect(client.getSession("missing")).rejects.toMatchObject({ code: "SESSION_NOT_FOUND" });
  await loaded.erase();
});

test("sessions are listed in pages", async () => {
  const app = await startApp();
  const ids = [(await app.session()).id, (await app.session()).id, (await app.session({ userId: "ann" })).id];

  const first = await app.client.listSessions({ limit: 2 });
  const rest = await app.client.listSessions({ limit: 2, after: first.at(-1)?.id });

  expect([...first, ...rest].map(({ id }) => id)).toEqual(ids.toSorted());
  expect(await app.client.listSessions({ userId: "ann" })).toMatchObject([{ id: ids[2], status: "idle" }]);
});

test("close settles the waiters and ends the workflow, and the next message goes on from the data", async () => {
  const app = await startApp({ model: ["First.", stalls(), "Back."] });
  const session = await app.session();
  await session.processMessage("One");
  const open = [await session.send("Two"), await session.send("Three")];
  await app.model.waitForRequest(2);

  await session.close();

  for (const turn of open) await expect(turn.result()).rejects.toMatchObject({ code: "SESSION_CLOSED" });
  const { status } = await (await app.temporal()).workflow.getHandle(`session/${session.id}`).describe();
  expect(status.name).not.toBe("RUNNING");
  expect((await session.processMessage("Four")).response).toBe("Back.");
  expect(app.model.requests[2]?.messages.map(({ content }) => content)).toContain("First.");
});

test("a waiter restarts a terminated workflow, which finishes the open turn and the queue", async () => {
  let runs = 0;
  const look = tool("look", () => `look ${++runs}`);
  const app = await startApp({ model: [calls("look"), stalls("Hm"), "Done.", "Next."], assistant: { tools: [look] } });
  const session = await app.session();
  const [open, queued] = [await session.send("One"), await session.send("Two")];
  await app.model.waitForRequest(2);

  await (await app.temporal()).workflow.getHandle(`session/${session.id}`).terminate();

  expect([(await open.result()).response, (await queued.result()).response, runs]).toEqual(["Done.", "Next.", 1]);
});

test("erase leaves no row, no byte and no run, and a late tool cannot write into the id's next session", async () => {
  const [finish, returned] = [gate(), gate()];
  const keys: string[] = [];
  const leak = tool("leak", async (_input, { idempotencyKey, env }) => {
    if (keys.push(idempotencyKey) > 1) return "fresh";
    await finish;
    env.set("leaked", true);
    returned.open();
    return "stale";
  });
  const app = await startApp({ model: thenEcho(calls("leak")), assistant: { tools: [leak] } });
  const session = await app.session({ env: { note: "zanzibar" } });
  const temporal = await app.temporal();
  const { runId } = await temporal.workflow.getHandle(`session/${session.id}`).describe();
  await rollOver(temporal, session.id);
  const turn = await session.send("The password is zanzibar", { id: "m" });
  await eventOf(turn, "tool.started");
  const settled = expect(turn.result()).rejects.toMatchObject({ code: "SESSION_ERASED" });

  await session.erase();

  await settled;
  await expect(session.send("Hi")).rejects.toMatchObject({ code: "SESSION_ERASED" });
  const folder = dirname(app.settings.databaseUrl.slice("file:".length));
  for (const file of readdirSync(folder).filter((name) => !name.endsWith("-shm"))) {
    expect(readFileSync(join(folder, file), "latin1")).not.toContain("zanzibar");
  }
  const firstRun = () =>
    temporal.workflow
      .getHandle(`session/${session.id}`, runId)
      .fetchHistory()
      .catch((error) => error.code);
  await expect.poll(firstRun, { timeout: 100_000 }).toBe(5);

  const next = await app.client.startSession("helper", session.id);
  const answer = next.processMessage("Again", { id: "m" });
  finish.open();
  await returned;
  expect([(await answer).response, await next.getEnv(), new Set(keys).size]).toEqual(["fresh", {}, 2]);
});

test("closing the client ends its waits with a code", async () => {
  const app = await startApp({ model: [stalls()] });
  const client = await app.connect();
  const turn = await (await client.startSession("helper", uniqueId())).send("Hi");
  const ended = expect(turn.result()).rejects.toMatchObject({ code: "CLIENT_CLOSED" });

  await client.close();

  await ended;
});

test("a queue whose workflow was terminated keeps its order when only some of it is signalled again", async () => {
  const app = await startApp();
  await app.client.close();
  const session = await (await app.connect()).startSession("helper", uniqueId());
  for (const id of ["a", "b", "c"]) await session.send(id, { id });
  await (await app.temporal()).workflow.getHandle(`session/${session.id}`).terminate();

  await session.send("a", { id: "a" });
  const last = await session.send("d");
  await app.startWorker();

  await last.result();
  expect(app.model.requests.map(({ userText }) => userText)).toEqual(["a", "b", "c", "d"]);
});
