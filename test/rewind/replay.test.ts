import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type AssistantOptions, asTool, createAssistant, handoffTool, type Tool } from "everloop";
import { calls, fails, replay, type ScriptedModel, type ScriptedRequest, stalls } from "everloop/testing";
import { workspaceTools } from "everloop/tools";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { interview, strategies } from "../fixtures/loops/interview.js";
import { collect, eventOf, gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects, temporaryFolder } from "../support/database.js";
import { extract, obey, tell } from "./support.js";

const order = z.object({ order: z.int(), express: z.boolean() });
const item = z.object({ item: z.string() });
const systemOf = ({ messages }: ScriptedRequest) => (messages[0]?.role === "system" ? `${messages[0].content}` : "");

/** Call ids are minted anew. */
const sent = (requests: ScriptedRequest[]) =>
  requests.map(({ body }) => JSON.stringify(body).replace(/"(id|tool_call_id|prompt_cache_key)":"[^"]*"/g, "")).sort();

function helper({ provider }: ScriptedModel, options: Partial<AssistantOptions> = {}) {
  const retry = { initialDelay: 1, maxAttempts: 2 };
  return createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, retry, ...options });
}

test("a replay of 200 stored turns finds exactly those that a planted change alters, and runs no tool", async () => {
  let runs = 0;
  const tools = [tool("ship", ({ order }) => `Parcel ${order}-${++runs}`, { input: order })];
  const budget = { prices: { "gpt-4o": { input: 2, output: 8 } } };
  const app = await startApp({
    assistant: { tools, budget, stepsPerActivity: 2, systemMessage: "Ship orders." },
    model(request) {
      const [order, system] = [Number(request.userText), systemOf(request)];
      const express = system.includes("Hurry") && order % 7 === 0;
      if (request.step === 0) return calls("ship", { order, express });
      return system.includes("Hurry") && order % 31 === 0 ? "Gone." : `Sent: ${request.toolResults}`;
    },
  });
  const sessions = await Promise.all(Array.from({ length: 8 }, () => app.session()));
  await Promise.all(
    sessions.map(async (session, index) => {
      for (let order = index * 25 + 1; order <= index * 25 + 25; order++)
        await session.processMessage(`${order}`, { id: `t${order}` });
    }),
  );
  const progress: number[] = [];

  const changed = helper(app.model, { tools, budget, systemMessage: "Ship orders. Hurry with every seventh." });
  const { ok, turns, usage } = await replay(sessions, changed, { onProgress: ({ done }) => progress.push(done) });

  const all = Array.from({ length: 200 }, (_none, index) => index + 1);
  expect(turns.map(({ id, same, divergence }) => [id, same, divergence?.kind, divergence?.step])).toEqual(
    all.map((n) => [
      `t${n}`,
      ...(n % 7 === 0 ? [false, "calls", 0] : n % 31 === 0 ? [false, "reply", 1] : [true, undefined, undefined]),
    ]),
  );
  expect({ ok, runs, progress }).toEqual({ ok: false, runs: 200, progress: [0, ...all] });
  expect(turns[6]).toMatchObject({
    divergence: { before: 'calls ship {"order":7,"express":false}', after: 'calls ship {"order":7,"express":true}' },
    response: expect.stringContaining("no result is recorded"),
    before: { response: expect.stringMatching(/^Sent: Parcel 7-/) },
  });
  const [paid] = await app.client.usage();
  expect(usage.before).toMatchObject({ totalTokens: paid?.totalTokens, cost: expect.closeTo(paid?.cost as number) });
  expect(usage.after.cost).toBeGreaterThan(usage.before.cost as number);
});

describe.each(dialects)("on %s", (dialect) => {
  test("an unchanged assistant is sent what it was sent before, and nothing is written", async () => {
    const [ran, heard, held] = [[] as string[], [] as string[], gate()];
    const noting = (name: string, run: Parameters<typeof tool>[1], options = {}) =>
      tool(name, (input, ctx) => ran.push(name) && run(input, ctx), options);
    const secret = noting("secret", () => "Opened.");
    const app = await startApp({
      dialect,
      model: obey,
      memory: extract,
      everloop: { onEvent: { "turn.finished": ({ turnId }) => void heard.push(turnId) } },
      assistants(provider) {
        const base = { model: "gpt-4o", provider };
        const billing = createAssistant({
          ...base,
          name: "billing",
          systemMessage: "Bill.",
          tools: [handoffTool("helper", { name: "back" })],
        });
        const usual: Tool[] = [
          noting("unlock", (_input, { env }) => env.set("open", true)),
          noting("mail", () => "Sent."),
          noting("ask", (_input, { endTurn }) => endTurn("Which one?")),
          noting("hold", () => held),
          noting("pay", () => "Paid.", { needsApproval: true }),
          noting("large", () => "word ".repeat(40_000)),
          asTool(createAssistant({ ...base, name: "agent" })),
          handoffTool(billing, { name: "pass" }),
          ...workspaceTools,
        ];
        const tools: AssistantOptions["tools"] = ({ env }) => (env.get("open") ? [...usual, secret] : usual);
        const hooks: AssistantOptions["hooks"] = {
          beforeTurn: ({ message }) => ({ message: `${message}`.replace("!", "!!") }),
        };
        return [
          createAssistant({ ...base, name: "helper", template: "Be {{ tone }}.", tools, hooks, contextTokens: 20_000 }),
          billing,
        ];
      },
    });
    await tell(await app.session({ userId: "ada", templateParams: { tone: "kind" } }), "I live in Paris");
    const session = await app.session({ userId: "ada", templateParams: { tone: "dry" } });
    await session.rewind(await tell(session, "mail {}"));
    const from = app.model.requests.length;
    await tell(session, "Hello!");
    await tell(session, "unlock {}\nsecret {}");
    await tell(session, "ask {}");
    await tell(session, 'agent {"task":"Delegated"}');
    await tell(session, 'large {}\nread_result {"id":16,"search":"nothing"}');
    await tell(session, "I live in Oslo");
    await tell(session, "pass {}");
    await tell(session, "back {}\npass {}\nback {}");
    await session.processMessage("Weather?", { context: "It rains." });
    const denied = await session.send("pay {}");
    await session.deny((await eventOf(denied, "approval.requested")).approval.id, "Too dear");
    const steered = await session.send("hold {}");
    await eventOf(steered, "tool.started");
    await session.send("And hurry", { mode: "steer" });
    held.open();
    await eventOf(session, "memory.updated", ({ turnId }) => turnId === steered.id);
    await expect.poll(() => heard).toContain(steered.id);
    const original = app.model.requests.slice(from).filter(({ userText }) => userText !== "Delegated");
    const everything = async () => [
      (await collect(app.client.user("ada").export())).slice(1),
      (await session.info()).cursor,
      [...ran],
      [...heard],
    ];
    const [stored, count] = [await everything(), app.model.requests.length];
    const billing = helper(app.model, {
      name: "billing",
      memory: true,
      systemMessage: "Bill.",
      tools: [handoffTool("helper", { name: "back" })],
    });

    const result = await replay(session, [app.assistant, billing], { concurrency: 2 });

    expect(result.turns.flatMap(({ failures }) => failures)).toEqual([]);
    expect(result).toMatchObject({ ok: true, turns: { length: 11 }, skipped: [] });
    expect(sent(app.model.requests.slice(count))).toEqual(sent(original));
    expect(sent(original).join()).toMatch(/User lives in Paris.*still stands|still stands.*User lives in Paris/);
    expect(await everything()).toEqual(stored);

    const exported = await replay(session.export(), [app.assistant, billing], { assistant: "billing" });
    expect(exported.turns).toMatchObject([{ message: "back {}\npass {}\nback {}", same: true, withoutMemories: true }]);
    expect((await replay(session, [app.assistant], { limit: 1 })).skipped).toMatchObject([
      { reason: 'no assistant is named "billing"' },
    ]);
  });
});

test("a turn starts from the summary and the loop that it had", async () => {
  const app = await startApp({
    model: ({ userText, tools }) =>
      !JSON.stringify(tools).includes("accept")
        ? `Re: ${userText.slice(0, 9)}`
        : userText.includes("Rome")
          ? calls("accept", { goal: "Rome" })
          : calls("clarify", { question: "Where to?" }),
    assistants: (provider) => [
      createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, contextTokens: 1500 }),
      createAssistant({ name: "planner", model: "gpt-4o", provider, memory: false, loop: interview, strategies }),
    ],
  });
  const [long, looping] = [await app.session(), await app.client.startSession("planner", uniqueId())];
  for (let index = 0; index < 8; index++) await long.processMessage(`${index} ${"walrus ".repeat(150)}`);
  await eventOf(long, "context.compacted");
  for (const text of ["A trip", "Somewhere", "Rome"]) await looping.processMessage(text);
  const original = app.model.requests.splice(0);

  const planner = helper(app.model, { name: "planner", loop: interview, strategies });
  const { ok, turns } = await replay([long, looping], [app.assistant, planner]);

  expect({ ok, count: turns.length }).toEqual({ ok: true, count: 11 });
  expect(sent(app.model.requests)).toEqual(sent(original));
});

test("an export is a regression test, with a selection, checks, a judge and results for new calls", async () => {
  const look = tool("look", ({ item }) => `${item} in stock`, { input: item });
  let outages = 0;
  const app = await startApp({
    assistant: { tools: [look] },
    model(request) {
      const { userText, step, toolResults, model } = request;
      if (model === "judge")
        return JSON.stringify({ reason: "So it seems.", rating: /"message":"(\w+)/.exec(userText)?.[1] });
      if (model === "down" || (model === "flaky" && outages++ === 0)) return fails(503);
      if (userText === "stall") return stalls("So far");
      if (step === 0) return calls("look", { item: model === "other" ? "nails" : userText });
      return model === "wordy" ? `Well, ${toolResults}.` : toolResults.join();
    },
  });
  const session = await app.session();
  for (const id of ["same", "better", "worse"]) await session.processMessage(id, { id });
  await session.turn("better").feedback({ score: -1 });
  await session.turn("worse").feedback({ comment: "Hm." });
  const cancelled = await session.send("stall");
  await eventOf(cancelled, "text.delta");
  await cancelled.cancel();
  await cancelled.result();
  const lines = await collect(session.export());
  const file = join(temporaryFolder(), "session.jsonl");
  writeFileSync(file, Buffer.from(`\ufeff${lines.join("\r\n")}\r\n`, "utf16le"));
  const on = (model: string, options = {}) => helper(app.model, { name: "next", model, tools: [look], ...options });
  const ids = async (options: object) => (await replay(lines, on("gpt-4o"), options)).turns.map(({ id }) => id);
  const first = async (...[assistant, options]: [ReturnType<typeof on>, object?]) =>
    (await replay(file, assistant, { turnIds: ["same"], ...options })).turns[0];

  expect(await replay([file, pathToFileURL(file), lines.join("\n")], on("flaky"))).toMatchObject({
    ok: true,
    turns: { length: 9, 0: { sessionId: session.id, id: "same", same: true, response: "same in stock" } },
    skipped: { length: 3, 0: { id: cancelled.id, reason: "it was cancelled" } },
  });
  const { createdAt } = await session.turn("better").info();
  expect(await ids({ feedback: true })).toEqual(["better", "worse"]);
  expect(await ids({ feedback: { maxScore: 0 } })).toEqual(["better"]);
  expect([await ids({ until: createdAt }), await ids({ since: createdAt, limit: 1 })]).toEqual([["same"], ["worse"]]);
  expect(await replay(lines, on("gpt-4o"), { assistant: "nobody" })).toMatchObject({ ok: false, turns: [] });

  const judged = await replay(file, on("wordy"), { judge: "judge" });
  expect(judged.turns).toMatchObject([
    { same: true, failures: [] },
    { same: false, failures: [], verdict: { rating: "better" } },
    {
      same: false,
      failures: [expect.stringContaining("Well, worse"), "The judge finds the reply worse: So it seems."],
    },
  ]);
  expect(judged.usage.spent.totalTokens).toBeGreaterThan(judged.usage.after.totalTokens);
  expect(await first(on("wordy"), { judge: "down", compare: "calls" })).toMatchObject({
    failures: [expect.stringContaining("no verdict")],
  });
  const checks = {
    polite: () => true,
    brief: () => false,
    exact: (turn: { response: string }) => expect(turn.response).toBe(""),
  };
  expect(await first(on("wordy"), { compare: "calls", checks })).toMatchObject({
    same: true,
    failures: ['The check "brief" failed.', expect.stringMatching(/"exact" failed: expected 'Well/)],
  });
  expect(await first(on("other"), { answer: () => ({ left: 3 }), allowChanges: true })).toMatchObject({
    same: false,
    response: '{"left":3}',
    failures: [],
  });
  expect(await first(on("down"), { allowChanges: true })).toMatchObject({
    divergence: { kind: "outcome" },
    failures: [expect.stringContaining("PROVIDER_UNAVAILABLE")],
  });

  const stricter = tool("look", () => "", { input: z.object({ item: z.int() }) });
  for (const change of [{ tools: [] }, { tools: [stricter] }, { hooks: { beforeTool: () => ({ block: "No." }) } }])
    expect(await first(on("gpt-4o", change), { compare: "calls" })).toMatchObject({
      divergence: { kind: "refused", step: 0 },
    });

  const requests = app.model.requests.length;
  writeFileSync(file, lines.slice(0, -1).join("\n"));
  await expect(replay([session, file], on("gpt-4o"))).rejects.toThrow(/session\.jsonl: .*cut off/);
  await expect(replay(`${file}x`, on("gpt-4o"))).rejects.toThrow(/jsonlx cannot be read/);
  await expect(replay(app.client.user(session.userId).export(), on("gpt-4o"))).rejects.toThrow("export of a user");
  await expect(replay({} as never, on("gpt-4o"))).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  await expect(replay(session, on("gpt-4o"), { since: "yesterday" })).rejects.toThrow(/since.*Use a day/);
  expect(app.model.requests).toHaveLength(requests);
  const stop = new AbortController();
  const onProgress = ({ done }: { done: number }) => done === 1 && stop.abort(new Error("Enough"));
  await expect(replay(session, on("gpt-4o"), { signal: stop.signal, concurrency: 1, onProgress })).rejects.toThrow(
    "Enough",
  );
  expect(app.model.requests).toHaveLength(requests + 2);
});
