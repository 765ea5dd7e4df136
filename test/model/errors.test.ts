import { calls, fails, startScriptedModel, throttles } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { afterCalls, assemble, errorOf, generateAt, generateFrom, HELLO, serveRaw } from "./support.js";

const failure = (reply, request) => errorOf(generateFrom(reply, request));
const KEYED = { provider: { apiKey: "a-secret-of-some-length" } };

describe("classifying errors", () => {
  test("an empty balance is fatal, and throttling is not, even when it says quota", async () => {
    expect(await failure(fails(429, "Empty.", { code: "insufficient_quota" }))).toMatchObject({
      kind: "fatal",
      code: "PROVIDER_QUOTA",
    });
    const details = [{ retryDelay: "12s" }];
    const body = [
      { error: { code: 429, status: "RESOURCE_EXHAUSTED", message: "You exceeded your current quota.", details } },
    ];
    expect(await failure(fails(429, "", { body }))).toMatchObject({
      kind: "transient",
      code: "RATE_LIMITED",
      retryAfterMs: 12_000,
    });
  });

  test.each([
    [{ "retry-after": "7" }, 7000],
    [{ "retry-after": "259200" }, 120_000],
    [{ "retry-after": "Fri, 01 Jan 2100 00:00:00 GMT" }, 120_000],
    [{ "retry-after": "Sat, 01 Jan 2000 00:00:00 GMT" }, 0],
    [{ "retry-after": "7", "retry-after-ms": "6500" }, 6500],
    [{ "retry-after": "soon" }, undefined],
    [{}, undefined],
  ])("the headers %j ask for a wait of %s ms", async (headers, ms) => {
    expect((await failure(fails(429, "Wait.", { headers }))).retryAfterMs).toBe(ms);
  });

  test("the client does not retry by itself", async () => {
    await using server = await startScriptedModel([throttles(), "ok"]);
    await errorOf(generateAt(server));
    expect(server.requests).toHaveLength(1);
  });

  test.each([
    "This model's maximum context length is 4096 tokens.",
    "the request exceeds the available context size, try increasing it",
    "prompt is too long: 210000 tokens > 200000 maximum",
    "Your input exceeds the context window of this model.",
    "The input token count (9) exceeds the maximum number of tokens allowed (8).",
    "Please reduce the length of the messages or completion.",
    "Prompt contains 9 tokens, too large for model with 8 maximum context length",
  ])("%j is an overflow, unless it comes with 429", async (message) => {
    expect(await failure(fails(400, "", { body: { error: { code: 400, message } } }))).toMatchObject({
      kind: "overflow",
    });
    expect(await failure(fails(429, message))).toMatchObject({ code: "RATE_LIMITED" });
  });

  test("a call that the server rejects is the model's mistake, in a 400 or in the stream", async () => {
    const error = { code: "tool_use_failed", message: "missing 'name'", failed_generation: "{}" };
    const expected = { kind: "mistake", providerMessage: expect.stringContaining("missing 'name'") };
    expect(await failure(fails(400, "", { body: { error } }))).toMatchObject(expected);
    expect(await errorOf(assemble([{ error }]))).toMatchObject(expected);
  });

  test.each([
    [400, [{ error: { code: 400, message: "unknown field" } }]],
    [400, { object: "error", message: "unknown field" }],
    [422, { detail: [{ msg: "unknown field" }] }],
    [422, { object: "error", message: { detail: [{ msg: "unknown field" }] } }],
    [400, { error: "unknown field" }],
    [400, { error: { message: "Provider returned error", metadata: { raw: "unknown field" } } }],
    [400, "unknown field"],
    [200, { error: { code: 400, message: "unknown field" } }],
    [200, [{ error: { code: 400, message: "unknown field" } }]],
    [200, { code: 400, message: "unknown field" }],
  ])("the provider's words survive a %i with the body %j", async (status, body) => {
    expect(await failure(fails(status, "", { body }))).toMatchObject({
      code: "PROVIDER_BAD_REQUEST",
      message: expect.stringContaining("unknown field"),
    });
  });

  test.each([
    [401, "Wrong key", undefined, "fatal", "PROVIDER_AUTH"],
    [400, "API key not valid. Please pass a valid API key.", undefined, "fatal", "PROVIDER_AUTH"],
    [402, "Insufficient Balance", undefined, "fatal", "PROVIDER_QUOTA"],
    [404, "No such model", "model_not_found", "fatal", "MODEL_NOT_FOUND"],
    [400, "Invalid model: mistral-huge", undefined, "fatal", "MODEL_NOT_FOUND"],
    [400, "Too many", "context_length_exceeded", "overflow", "CONTEXT_OVERFLOW"],
    [413, "Request too large", undefined, "overflow", "CONTEXT_OVERFLOW"],
    [400, "The prompt was filtered", "content_filter", "filtered", "PROVIDER_BAD_REQUEST"],
    [408, "Timeout", undefined, "transient", "PROVIDER_UNAVAILABLE"],
    [500, "no user query found in messages", undefined, "transient", "PROVIDER_UNAVAILABLE"],
    [529, "Overloaded", undefined, "transient", "PROVIDER_UNAVAILABLE"],
  ])("%i %j is quoted and classified", async (status, words, label, kind, code) => {
    expect(await failure(fails(status, words, { code: label }), KEYED)).toMatchObject({
      kind,
      code,
      message: expect.stringContaining(words),
    });
  });

  test("a server that is down is named, and can be retried", async () => {
    const server = await startScriptedModel([]);
    await server.close();
    expect(await errorOf(generateAt(server))).toMatchObject({
      kind: "transient",
      message: expect.stringMatching(/127\.0\.0\.1.*ECONNREFUSED/),
    });
  });

  test("a web page in place of the API points at the base URL", async () => {
    await using server = await serveRaw((response) =>
      response.setHeader("content-type", "text/html").end("<html></html>"),
    );
    expect(await errorOf(generateAt(server))).toMatchObject({
      kind: "fatal",
      message: expect.stringContaining("base URL"),
    });
  });

  test("keys that a provider echoes are hidden", async () => {
    const provider = { ...KEYED.provider, headers: { "x-gateway": "Bearer gateway-secret" } };
    const error = await failure(fails(401, "Bad: a-secret-of-some-length, gateway-secret, sk-proj-****abcd."), {
      provider,
    });
    expect(error.providerMessage).toBe("Bad: [hidden], [hidden], [hidden].");
    expect(error.message + error.stack + error.cause).not.toMatch(/secret|abcd/);
  });
});

describe("a rejection that shows how to ask", () => {
  test("is followed at once, and remembered for that model", async () => {
    await using server = await startScriptedModel(({ messages }) =>
      messages.at(-1).role === "system"
        ? fails(500, "Jinja Exception: System message must be at the beginning.")
        : "ok",
    );
    const request = { model: "strict-template", messages: [...HELLO, { role: "system", content: "Be brief." }] };
    await generateAt(server, request);
    await generateAt(server, request);
    expect(server.requests.map(({ messages }) => messages[1].role)).toEqual(["system", "user", "user"]);
  });

  test("has earlier replies sent as typed items to llama.cpp's Responses", async () => {
    await using server = await startScriptedModel(({ body }) =>
      body.input[1].type ? "ok" : fails(400, "Cannot determine type of 'item'"),
    );
    const messages = [...HELLO, { role: "assistant", content: "Hi" }, ...HELLO];
    await generateAt(server, { messages, provider: { api: "responses" } });
    expect(server.requests[1].body.input[1].content).toEqual([{ type: "output_text", text: "Hi" }]);
  });

  test("does not override what the assistant set", async () => {
    await using server = await startScriptedModel(() => fails(400, "Unknown field stream_options"));
    await errorOf(generateAt(server, { provider: { quirks: { streamOptions: true } } }));
    expect(server.requests).toHaveLength(1);
  });

  test("keeps a session going whose reasoning can no longer be decrypted", async () => {
    const stale = fails(400, "The encrypted content for item rs_1 could not be verified.");
    await using server = await startScriptedModel([calls("f", {}, { reasoning: "hm" }), stale, "ok"], {
      api: "responses",
    });
    const generation = await generateAt(server, { messages: afterCalls(await generateAt(server)) });
    expect(generation).toMatchObject({ text: "ok", warnings: [expect.stringContaining("reasoning")] });
    expect(server.requests[2].body.input.map(({ type }) => type)).not.toContain("reasoning");
  });
});
