import { once } from "node:events";
import { EverloopError, ToolError } from "everloop";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { collect, eventOf, gate, startApp, thenEcho, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

test("the calls of one step run in parallel, and their results keep the order of the calls", async () => {
  const secondRan = gate();
  const tools = [tool("slow", () => secondRan.then(() => "first")), tool("quick", () => secondRan.open() ?? { n: 2 })];
  const app = await startApp({ model: thenEcho(calls(["slow"], ["quick"])), assistant: { tools } });

  expect((await (await app.session()).processMessage("Go")).response).toBe('first | {"n":2}');
});

test("every way in which a call can go wrong reaches the model as a result", async () => {
  const runs = { flaky: 0, broken: 0, firm: 0, endless: 0, once: 0 };
  const aborted = gate<unknown>();
  const tools = [
    tool("typed", () => "ran", { input: z.object({ n: z.number() }) }),
    tool("flaky", (_input, { attempt }) =>
      ++runs.flaky < 2 ? Promise.reject(new Error("blip")) : `attempt ${attempt}`,
    ),
    tool("broken", () => Promise.reject(new Error(`down ${++runs.broken}`))),
    tool("firm", () => Promise.reject(new ToolError(`no such order ${++runs.firm}`))),
    tool("endless", (_input, { signal }) => new Promise(() => aborted.open(++runs.endless && once(signal, "abort"))), {
      timeout: 50,
    }),
    tool("once", () => Promise.reject(new Error(`lost ${++runs.once}`)), { atMostOnce: true }),
    tool("circular", () => globalThis),
  ];
  const script = calls(
    ["typed", { n: "x" }],
    ["typed", '{"n":'],
    ["nope"],
    ["flaky"],
    ["broken"],
    ["firm"],
    ["endless"],
    ["once"],
    ["circular"],
  );
  const app = await startApp({ model: thenEcho(script), assistant: { tools } });

  await (await app.session()).processMessage("Go");

  expect(app.model.requests[1]?.toolResults).toEqual([
    expect.stringMatching(/^Error: The arguments are not valid.*n: .*expected number/),
    expect.stringMatching(/^Error: The arguments were not a JSON object/),
    expect.stringMatching(/^Error: There is no tool named "nope". Use one of: typed, flaky/),
    "attempt 2",
    "Error: The tool failed 3 times: down 3",
    "Error: no such order 1",
    expect.stringMatching(/^Error: The tool timed out after 50 ms/),
    expect.stringMatching(/^Error: The tool failed: lost 1. Its outcome is unknown/),
    expect.stringMatching(/^Error: The tool ran, but its result could not be kept/),
  ]);
  expect(runs).toEqual({ flaky: 2, broken: 3, firm: 1, endless: 1, once: 1 });
  await aborted;
});

test("env is the assistant's values under the session's, and a set is kept only with a result", async () => {
  const count = tool("count", (_input, { env, attempt, userId }) => {
    env.set("count", (env.get<number>("count") ?? 0) + 1);
    if (attempt === 1) throw new Error("blip");
    return [env.get("key"), env.get("city"), env.get("count"), userId].join(" ");
  });
  const app = await startApp({
    model: thenEcho(calls("count")),
    assistant: { tools: [count], env: { key: "k", city: "Rome" } },
  });
  const session = await app.session({ userId: "ann", env: { city: "Oslo" } });

  expect((await session.processMessage("1")).response).toBe("k Oslo 1 ann");
  expect((await session.processMessage("2")).response).toBe("k Oslo 2 ann");
  expect(await session.getEnv()).toEqual({ city: "Oslo", count: 2 });
});

test.each(dialects)("ctx.commit writes with the result or not at all, on %s", async (dialect) => {
  const pay = tool("pay", (_input, { commit, attempt }) => {
    commit((tx) => tx.execute("CREATE TABLE IF NOT EXISTS ledger (note TEXT)"));
    commit((tx) => tx.execute("INSERT INTO ledger VALUES (?)", [`it's attempt ${attempt}`]));
    if (attempt === 1) commit((tx) => void tx.execute("INSERT INTO nowhere VALUES (1)"));
    return "paid";
  });
  const list = tool("list", (_input, { commit }) => commit((tx) => tx.query`SELECT note FROM ledger`));
  const app = await startApp({
    dialect,
    model: [calls("pay"), calls("list"), "Done."],
    assistant: { tools: [pay, list] },
  });

  await (await app.session()).processMessage("Pay");

  expect(app.model.requests[2]?.toolResults).toEqual(["paid", `[{"note":"it's attempt 2"}]`]);
});

test("tools can be added and removed while the worker runs, or chosen per session", async () => {
  const app = await startApp({
    assistant: { tools: ({ env }) => (env.get("admin") ? [tool("reset", () => "ok")] : []) },
  });
  const [plain, admin] = [await app.session(), await app.session({ env: { admin: true } })];

  await plain.processMessage("1");
  app.assistant.addTool(tool("hello", () => "hi"));
  await admin.processMessage("2");
  app.assistant.removeTool("hello");
  await admin.processMessage("3");

  const offered = app.model.requests.map(({ tools }) => tools.map(({ name }) => name));
  expect(offered).toEqual([[], ["reset", "hello"], ["reset"]]);
});

test("progress reaches readers while the tool runs, and before its result", async () => {
  const heard = gate();
  const work = tool("work", async (_input, { progress }) => {
    progress("half");
    await heard;
    for (const text of ["most", "all"]) progress(text);
    return "done";
  });
  const app = await startApp({ model: thenEcho(calls("work")), assistant: { tools: [work] } });
  const turn = await (await app.session()).send("Go");

  await eventOf(turn, "tool.progressed");
  heard.open();

  expect((await collect(turn.events())).filter(({ type }) => type.startsWith("tool."))).toMatchObject([
    { type: "tool.started", tool: "work", attempt: 1 },
    { text: "half" },
    { text: "most" },
    { text: "all" },
    { type: "tool.finished", result: "done", isError: false },
  ]);
});

test("a tool's own error is never taken for its session's or the database's, and misuse of ctx is not retried", async () => {
  const refused = Object.assign(new Error("connect failed"), { code: "ECONNREFUSED" });
  const erased = new EverloopError("SESSION_ERASED", "Another session is gone");
  const tools = [
    tool("other", () => Promise.reject(erased), { maxAttempts: 1 }),
    tool("offline", (_input, { commit }) => commit(() => Promise.reject(refused)), { maxAttempts: 1 }),
    tool("renew", (_input, { commit }) => commit(() => Promise.reject(new ToolError("No such SSL order")))),
    tool("never", (_input, { schedule }) => schedule({ text: "Hi", at: new Date("soon") })),
    tool("key", (_input, { env }) => env.set("a\0b", 1)),
    tool("later", (_input, { schedule }) => schedule({ text: "Hi", at: new Date(Date.now() + 3600_000) })),
  ];
  const app = await startApp({
    model: [calls(["other"], ["offline"], ["renew"], ["never"], ["key"], ["later"]), "Done."],
    assistant: { tools: ({ env }) => (env.get("broken") ? Promise.reject(erased) : tools) },
  });

  const turn = await (await app.session()).send("Go");
  await turn.result();

  const { messageId } = await eventOf(turn, "reminder.scheduled");
  expect(app.model.requests[1]?.toolResults).toEqual([
    "Error: The tool failed: Another session is gone",
    "Error: The tool failed: connect failed",
    "Error: No such SSL order",
    expect.stringMatching(/^Error: The scheduled message is not valid/),
    expect.stringMatching(/^Error: The env key is not valid/),
    messageId,
  ]);
  await expect(app.session({ env: { "a\0b": 1 } })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  const broken = await app.session({ env: { broken: true } });
  await expect(broken.processMessage("Go")).rejects.toMatchObject({ code: "INVALID_ASSISTANT" });
});
