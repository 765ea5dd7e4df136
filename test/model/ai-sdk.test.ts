import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createAnthropic as createAnthropic4 } from "ai-sdk-anthropic-4";
import {
  calls,
  cutsOff,
  fails,
  refuses,
  says,
  stalls,
  startScriptedModel,
  streams,
  throttles,
  truncates,
} from "everloop/testing";
import { describe, expect, test, vi } from "vitest";
import { accepts } from "../../models/accepts.js";
import { SIGNATURE, startGemini } from "./gemini-server.js";
import { afterCalls, calling, errorOf, generateAt, HELLO, result, storedCall, tool } from "./support.js";

const KEY = "plain-words-as-a-key";
const THINKING = { anthropic: { thinking: { type: "enabled", budgetTokens: 1024 } } };
const image = (url) => ({ type: "image_url", image_url: { url } });
const PNG = image("data:image/png;base64,AAAA");
const PDF = { type: "file", file: { filename: "a.pdf", file_data: "data:application/pdf;base64,JVBERg==" } };
const ANSWER = { type: "object", properties: { n: { type: "number" }, note: { type: "string" } }, required: ["n"] };
const SEARCH = { query: "tides", sources: [{ url: "https://example.com/tides", title: "Tides" }] };
const START = { type: "message_start", message: { id: "m", usage: { input_tokens: 7 } } };

describe.each([
  ["v3", createAnthropic],
  ["v4", createAnthropic4],
])("Claude through the specification %s", (version, create) => {
  async function claude(script, name = "claude-sonnet-4-5") {
    const server = await startScriptedModel(script);
    const provider = create({ baseURL: server.baseURL, apiKey: KEY });
    const model = provider(name);
    expect(model.specificationVersion).toBe(version);
    return { ...server, model, tools: provider.tools, ask: (request) => generateAt({}, { model, ...request }) };
  }

  test("streams, calls tools, counts, and gets its signed reasoning back", async () => {
    const usage = { promptTokens: 100, cachedTokens: 60, cacheWriteTokens: 30, completionTokens: 9 };
    await using server = await claude([
      calls(["f", { a: 1 }], ["f"], { reasoning: "Hm.", text: "One moment.", usage }),
      "Done.",
    ]);
    const request = { tools: [tool("f")], providerOptions: THINKING };

    const first = await server.ask(request);
    const second = await server.ask({
      ...request,
      messages: [...afterCalls(first), { role: "system", content: "Hurry." }],
    });

    expect(first).toMatchObject({
      streamed: { reasoning: "Hm.", text: "One moment." },
      calls: [
        ["f", { a: 1 }],
        ["f", {}],
      ],
      usage,
    });
    expect([second.text, second.warnings, server.rejected]).toEqual(["Done.", [], []]);
    expect(server.requests[1].body.messages[1].content.map(({ type }) => type)).toEqual([
      "thinking",
      "text",
      "tool_use",
      "tool_use",
    ]);
  });

  test("takes over another provider's turn, though it is set to think", async () => {
    await using server = await claude(["Done."]);
    const foreign = {
      ...calling(storedCall("functions.f:0")),
      replay: { provider: "other", data: { echo: { parts: [{ type: "reasoning" }] } } },
    };

    const { text, warnings } = await server.ask({
      messages: [...HELLO, foreign, result("functions.f:0")],
      tools: [tool("f")],
      providerOptions: THINKING,
    });

    expect([text, warnings]).toEqual(["Done.", [expect.stringContaining("without thinking")]]);
  });

  test("goes on without reasoning whose signature is refused", async () => {
    await using server = await claude([says("Yes.", { reasoning: "Hm." }), "Again."]);
    const { message } = await server.ask();
    const spoiled = JSON.parse(JSON.stringify(message).replace("Hm.", "No."));

    const { text, warnings } = await server.ask({ messages: [...HELLO, spoiled, ...HELLO] });

    expect([text, warnings]).toEqual(["Again.", [expect.stringContaining("earlier reasoning")]]);
  });

  test("is shown images and PDFs, from the user and from tools", async () => {
    await using server = await claude(["Seen."]);
    const link = image("https://example.com/a.png");
    const content = [{ type: "text", text: "Look" }, PNG, link, PDF];

    await server.ask({
      messages: [{ role: "user", content }, calling(storedCall("a")), result("a", [PNG])],
      tools: [tool("f")],
    });

    const { messages } = server.requests[0];
    expect(messages[0].content).toEqual(content);
    expect(messages.at(-1).content).toContainEqual(PNG);
    const audio = { type: "file", file: { filename: "a.mp3", file_data: "data:audio/mpeg;base64,AAAA" } };
    expect([PNG, link, PDF, audio].map((part) => accepts(server, part))).toEqual([true, true, true, false]);
  });

  test.each([
    ["claude-sonnet-4-5", '{"n":1,"note":null}'],
    ["claude-3-haiku-20240307", calls("json", { n: 1 })],
  ])("%s answers in a given shape, beside tools", async (name, reply) => {
    await using server = await claude([reply], name);

    expect(await server.ask({ outputSchema: ANSWER, tools: [tool("f")] })).toMatchObject({
      text: '{"n":1}',
      streamed: { text: '{"n":1}' },
      calls: [],
    });
    expect(JSON.stringify(server.requests[0].body)).toContain('"note"');
  });

  test.each([
    [throttles({ retryAfterSeconds: 7 }), { kind: "transient", code: "RATE_LIMITED", retryAfterMs: 7000 }],
    [fails(529, "Overloaded"), { kind: "transient", code: "PROVIDER_UNAVAILABLE" }],
    [
      streams([START, { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }]),
      { kind: "transient" },
    ],
    [cutsOff("Half"), { kind: "transient", code: "PROVIDER_UNAVAILABLE" }],
    [cutsOff("Half", { reset: true }), { kind: "transient" }],
    [stalls("Half"), { kind: "transient", message: expect.stringContaining("idleMs") }],
    [fails(400, "prompt is too long: 210000 tokens > 200000 maximum"), { kind: "overflow" }],
    [fails(400, "Your credit balance is too low to access the Anthropic API."), { code: "PROVIDER_QUOTA" }],
    [fails(404, "model: claude-9"), { code: "MODEL_NOT_FOUND" }],
    [
      fails(401, `invalid x-api-key ${KEY}`),
      { code: "PROVIDER_AUTH", message: expect.stringContaining("x-api-key [hidden]") },
    ],
  ])("failures fall into the same classes as any provider's: %#", async (reply, expected) => {
    await using server = await claude([reply]);
    const provider = { timeouts: { idleMs: reply.ending === "stall" ? 50 : 60_000 } };

    expect(await errorOf(server.ask({ provider }))).toMatchObject(expected);
  });

  test("a missing key is named, and a broken one is not shown", async () => {
    await using server = await startScriptedModel([]);
    vi.stubEnv("ANTHROPIC_API_KEY", undefined);
    const ask = (apiKey) =>
      errorOf(generateAt({}, { model: create({ baseURL: server.baseURL, apiKey })("claude-sonnet-5") }));

    expect(await ask(undefined)).toMatchObject({
      code: "MISSING_API_KEY",
      message: expect.stringContaining("ANTHROPIC_API_KEY"),
    });
    expect(await ask(`${KEY}\nsecond-line`)).toMatchObject({
      kind: "fatal",
      message: expect.not.stringContaining(KEY),
    });
  });

  test("a refusal, the output limit and a cancel end a reply", async () => {
    await using server = await claude([refuses("No."), truncates("So", { call: ["f", '{"a":"b'] }), stalls("Half")]);
    const cancel = new AbortController();

    expect((await server.ask()).finish).toBe("refusal");
    expect(await server.ask({ tools: [tool("f")] })).toMatchObject({ finish: "length", cutCall: true, text: "So" });
    expect(await errorOf(server.ask({ signal: cancel.signal, onDelta: () => cancel.abort("Cancelled") }))).toBe(
      "Cancelled",
    );
    await server.requests[2].closed;
  });

  test("params are translated, and one that cannot be is warned about once", async () => {
    await using server = await claude(() => "ok");
    const params = { max_tokens: 50, temperature: 0.2, stop: "END", seed: 1, logit_bias: {} };

    expect((await server.ask({ params })).warnings).toEqual([
      expect.stringContaining("params.logit_bias"),
      expect.stringContaining("seed"),
    ]);
    expect((await server.ask({ params })).warnings).toEqual([]);
    expect(server.requests[0].body).toMatchObject({ max_tokens: 50, temperature: 0.2, stop_sequences: ["END"] });
  });

  test("searches the web, cites, and gets its sealed results back", async () => {
    await using server = await claude([says("At noon.", { search: SEARCH }), "Yes."]);
    const hostedTools = [{ type: "web_search" }];

    const first = await server.ask({ hostedTools });
    await server.ask({ hostedTools, messages: [...HELLO, first.message, ...HELLO] });

    expect(first).toMatchObject({
      finish: "stop",
      sources: SEARCH.sources,
      hostedCalls: [{ tool: "web_search", input: { query: "tides" } }],
    });
    expect(server.requests[0].body.tools).toEqual([{ type: "web_search_20250305", name: "web_search" }]);
    expect(server.requests[1].body.messages[1].content.map(({ type }) => type)).toEqual([
      "server_tool_use",
      "web_search_tool_result",
      "text",
    ]);
  });

  test("a search that the provider paused is sent back, and goes on", async () => {
    const paused = streams([
      START,
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Looking." } },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "pause_turn" }, usage: { output_tokens: 2 } },
      { type: "message_stop" },
    ]);
    await using server = await claude([
      paused,
      says("At noon.", { search: SEARCH, usage: { promptTokens: 10, completionTokens: 3 } }),
    ]);

    expect(await server.ask({ hostedTools: [{ type: "web_search" }] })).toMatchObject({
      text: "Looking.\n\nAt noon.",
      usage: { totalTokens: 22 },
    });
    expect(server.requests[1].messages.at(-1)).toEqual({ role: "assistant", content: "Looking." });
  });
});

describe("Gemini", () => {
  async function gemini(replies) {
    const server = await startGemini(replies);
    const model = createGoogleGenerativeAI({ baseURL: server.baseURL, apiKey: KEY })("gemini-3-flash");
    return { ...server, ask: (request) => generateAt({}, { model, ...request }) };
  }

  test("gets its signature back with parallel calls, sees an image, and answers in a given shape", async () => {
    const call = (name, args) => ({ functionCall: { name, args } });
    await using server = await gemini([
      [{ text: "Hm.", thought: true }, { ...call("f", { a: 1 }), thoughtSignature: SIGNATURE }, call("f", { a: 2 })],
      [call("final_answer", { n: 3 })],
    ]);
    const request = { tools: [tool("f")], outputSchema: ANSWER };

    const first = await server.ask(request);
    const second = await server.ask({
      ...request,
      messages: [...afterCalls(first), { role: "system", content: "Hurry." }, { role: "user", content: [PNG] }],
    });

    expect(first).toMatchObject({
      streamed: { reasoning: "Hm." },
      usage: { promptTokens: 20, cachedTokens: 8, completionTokens: 8, reasoningTokens: 3 },
    });
    expect([second.text, server.faults]).toEqual(['{"n":3}', []]);
    expect(server.bodies[1].contents[1].parts.find((part) => part.functionCall).thoughtSignature).toBe(SIGNATURE);
    expect(server.bodies[1].contents.at(-1).parts).toEqual([{ inlineData: { mimeType: "image/png", data: "AAAA" } }]);
  });

  test("takes over another provider's calls, and grounds its answer in a search", async () => {
    const groundingMetadata = { groundingChunks: [{ web: { uri: "https://example.com/tides", title: "Tides" } }] };
    await using server = await gemini([{ parts: [{ text: "At noon." }], groundingMetadata }]);

    const { sources } = await server.ask({
      messages: [...HELLO, calling(storedCall("a")), result("a")],
      hostedTools: [{ type: "web_search" }],
    });

    expect([sources, server.faults, server.bodies[0].tools]).toEqual([SEARCH.sources, [], [{ googleSearch: {} }]]);
  });

  test("its throttling, its filter and its bad key are told apart", async () => {
    await using server = await gemini([
      {
        status: 429,
        error: { code: 429, status: "RESOURCE_EXHAUSTED", message: "Quota exceeded.", details: [{ retryDelay: "9s" }] },
      },
      { parts: [], finishReason: "SAFETY" },
      { status: 400, error: { code: 400, status: "INVALID_ARGUMENT", message: `API key not valid: ${KEY}` } },
    ]);

    expect(await errorOf(server.ask())).toMatchObject({ code: "RATE_LIMITED", retryAfterMs: 9000 });
    expect((await server.ask()).finish).toBe("refusal");
    expect(await errorOf(server.ask())).toMatchObject({
      code: "PROVIDER_AUTH",
      message: expect.not.stringContaining(KEY),
    });
  });
});
