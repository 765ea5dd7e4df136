import { readFileSync } from "node:fs";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createAssistant, hostedTool } from "everloop";
import { calls, fails, says, startScriptedModel } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { tapAssistant } from "../../dist/testing/crash/worker/tap-assistant.js";
import { collect, eventOf, startApp, streamedText, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import { errorOf, generateAt, generateFrom } from "./support.js";

const KEY = "plain-words-as-a-key";
const anthropicAt = ({ baseURL }) => createAnthropic({ baseURL, apiKey: KEY });
const unreachable = anthropicAt({ baseURL: "http://127.0.0.1:1" });
const TIDES = { url: "https://example.com/tides", title: "Tides" };
const SEARCH = { query: "tides", sources: [TIDES, TIDES, { url: "javascript:alert(1)", title: "Trap" }] };
const ofType = (events, type) => events.filter((event) => event.type === type);

test("a turn falls back from OpenAI to Claude between two steps, and Claude's key is kept nowhere", async () => {
  const logged = [];
  const priced = { input: 1e6, output: 0 };
  const usage = { promptTokens: 10, completionTokens: 1 };
  const app = await startApp({
    api: "responses",
    model: [
      calls("look", {}, { reasoning: "Hm.", usage }),
      fails(503),
      fails(503),
      fails(529, `Busy, ${KEY}`),
      says("Found.", { usage }),
    ],
    everloop: {
      logLevel: "debug",
      onLog: (entry) => logged.push(entry),
      rateLimits: { "claude-sonnet-5": { concurrentRequests: 1 } },
    },
    assistants: (provider) => [
      createAssistant({
        name: "helper",
        model: "gpt-6-luna",
        provider,
        tools: [tool("look", () => "a boat")],
        fallbacks: [anthropicAt(provider)("claude-sonnet-5")],
        memory: { model: anthropicAt(provider)("claude-haiku-4-5") },
        retry: { maxAttempts: 2, initialDelay: 1 },
        budget: { costPerTurn: 100, prices: { "gpt-6-luna": priced, "claude-sonnet-5": priced } },
      }),
    ],
  });
  const session = await app.session();

  const turn = await session.send("What is there?");
  expect(await turn.result()).toMatchObject({ response: "Found.", usage: { cost: 20 }, sources: [] });
  await eventOf(session, "memory.updated");

  const events = await turn.pastEvents();
  expect(ofType(events, "model.finished").map(({ model }) => model)).toEqual(["gpt-6-luna", "claude-sonnet-5"]);
  expect(app.model.requests.at(-1)).toMatchObject({
    api: "messages",
    toolResults: ["a boat"],
    headers: { "x-api-key": KEY },
  });
  expect([app.model.backgroundRequests[0].model, app.model.rejected]).toEqual(["claude-haiku-4-5", []]);
  const history = await (await app.temporal()).workflow.getHandle(`session/${session.id}`).fetchHistory();
  const file = app.settings.databaseUrl.replace(/^file:/, "");
  const kept = [
    JSON.stringify([events, logged, history]),
    readFileSync(file, "latin1"),
    readFileSync(`${file}-wal`, "latin1"),
  ];
  expect(kept[0]).toContain("Busy, [hidden]");
  expect(kept.join()).not.toContain(KEY);
});

test.each(dialects)("a hosted search shows as events, and its sources stay with the turn, on %s", async (dialect) => {
  const app = await startApp({
    dialect,
    api: "responses",
    model: [calls("look", {}, { reasoning: "Hm.", search: SEARCH, text: "Let me see." }), "At noon.", "Yes."],
    assistant: { tools: [hostedTool({ type: "web_search", search_context_size: "low" }), tool("look", () => "ok")] },
  });
  const session = await app.session();

  const turn = await session.send("When is high tide?");

  expect((await turn.result()).sources).toEqual([TIDES]);
  expect((await turn.pastEvents()).filter(({ hosted }) => hosted)).toMatchObject([
    { type: "tool.started", tool: "web_search", input: { query: "tides" } },
    { type: "tool.finished", tool: "web_search", isError: false },
  ]);
  expect(app.model.requests[0].body.tools.at(-1)).toEqual({ type: "web_search", search_context_size: "low" });
  expect(app.model.requests[1].body.input.map(({ type }) => type)).toContain("web_search_call");
  const copies = [
    await session.fork(uniqueId()),
    await app.client.importSession(await collect(session.export()), { id: uniqueId() }),
  ];
  for (const copy of copies) expect((await copy.turn(turn.id).result()).sources).toEqual([TIDES]);
  expect([(await session.processMessage("Sure?")).sources, app.model.rejected]).toEqual([[], []]);
});

describe("a Model of one's own", () => {
  test("streams, calls tools, is retried by its status, and gets its echo back", async () => {
    const requests = [];
    const model = {
      name: "mine",
      async generate(request) {
        if (requests.push(request) === 1) throw Object.assign(new Error("Slow down"), { status: 429 });
        if (requests.length === 2)
          return { finish: "stop", calls: [{ id: "", name: "look", arguments: "" }], echo: { seal: 1 } };
        request.onDelta({ type: "text", text: `It is ${request.messages.at(-1).content}\0` });
        return { finish: "stop" };
      },
    };
    const app = await startApp({
      assistant: {
        model,
        provider: undefined,
        providerOptions: { mine: { a: 1 } },
        tools: [tool("look", () => "a boat")],
      },
    });

    const turn = await (await app.session()).send("Look");
    const events = await collect(turn.events());

    expect(await turn.result()).toMatchObject({ response: "It is a boat\uFFFD", usage: { estimated: true } });
    expect([streamedText(events), ofType(events, "model.retried")[0].error.code]).toEqual([
      "It is a boat\uFFFD",
      "RATE_LIMITED",
    ]);
    expect(requests[2]).toMatchObject({ providerOptions: { mine: { a: 1 } }, messages: { 1: { echo: { seal: 1 } } } });
  });

  test("is told what is wrong with its reply, and cannot hang", async () => {
    const ask = (generate) =>
      errorOf(generateAt({}, { model: { name: "mine", generate }, provider: { timeouts: { firstChunkMs: 20 } } }));

    expect(await ask(async () => ({ finish: "stop", text: "Hi" }))).toMatchObject({
      code: "INVALID_ASSISTANT",
      message: expect.stringContaining("text"),
    });
    expect(await ask(() => new Promise(() => {}))).toMatchObject({
      kind: "transient",
      message: expect.stringContaining("firstChunkMs"),
    });
  });
});

describe("what cannot be sent", () => {
  const claude = unreachable("claude-sonnet-5");

  test.each([
    [{ model: { specificationVersion: "v2", modelId: "m", doStream() {} } }, "Upgrade its provider package"],
    [{ model: unreachable }, "an AI SDK language model such as"],
    [{ model: "m", fallbacks: [{ model: "n", provder: {} }] }, "provder"],
    [{ model: "m", providerOptions: { openai: {} } }, "use params"],
    [{ model: claude, provider: { apiKey: KEY } }, "provider.apiKey"],
    [{ model: claude, budget: { costPerTurn: 1 } }, 'no price for "claude-sonnet-5"'],
  ])("is refused when the assistant is made: %#", (options, words) => {
    expect(() => createAssistant({ name: "a", ...options })).toThrow(words);
  });

  test.each([
    { type: "computer_use_preview" },
    { type: "mcp", server_url: "https://example.com" },
    unreachable.tools.bash_20250124({}),
    {},
  ])("is refused as a hosted tool: %#", (description) => {
    expect(() => hostedTool(description)).toThrow(expect.objectContaining({ code: "INVALID_TOOL" }));
  });

  test.each([
    [{ hostedTools: [{ type: "web_search" }] }, "Chat Completions has none"],
    [{ params: { tools: [{ type: "web_search" }] } }, "hostedTool"],
    [{ params: { n: 3 } }, "params.n"],
  ])("is warned about: %j", async (request, words) => {
    expect((await generateFrom("ok", request)).warnings).toEqual([expect.stringContaining(words)]);
  });

  test("a package's own hosted tool keeps its options, and one whose options would be lost is left out", async () => {
    const app = await startApp({
      assistants: (provider) => {
        const tools = [
          hostedTool(unreachable.tools.webSearch_20250305({ allowedDomains: ["example.com"] })),
          hostedTool({ type: "code_interpreter", container: { type: "auto" } }),
        ];
        return [
          createAssistant({ name: "helper", model: anthropicAt(provider)("claude-sonnet-5"), tools, memory: false }),
        ];
      },
    });

    const turn = await (await app.session()).send("Hi");

    expect((await eventOf(turn, "warning.raised")).message).toContain("(container)");
    expect(app.model.requests[0].body.tools).toEqual([
      { type: "web_search_20250305", name: "web_search", allowed_domains: ["example.com"] },
    ]);
  });
});

test("the crash kit puts the scripted model in place of every model object", async () => {
  await using server = await startScriptedModel([]);
  const assistant = createAssistant({
    name: "a",
    model: unreachable("one"),
    fallbacks: [unreachable("two")],
    memory: { model: unreachable("three") },
  });

  tapAssistant(assistant, server.provider);

  expect([...assistant.targets, assistant.memory]).toMatchObject(
    ["one", "two", "three"].map((model) => ({ model, provider: server.provider })),
  );
});
