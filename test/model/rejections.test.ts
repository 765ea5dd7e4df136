import { fails, startScriptedModel, streams } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { checkModel } from "../../cli/model-checks.js";
import { chooseProvider } from "../../memory/embedding-provider.js";
import { contextWindowOf, learnContextWindow } from "../../models/context-window.js";
import { errorOf, generateAt, generateFrom, serveRaw, tool } from "./support.js";

const RESPONSES = { provider: { api: "responses" } };
const failedStream = (code, message = "No.") =>
  streams([{ type: "response.failed", response: { error: { code, message } } }]);
const TOO_LARGE = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 36278.";

/** Answers each path with its JSON, and notes the requests. */
async function serveJson(answers) {
  const requests = [];
  const server = await serveRaw((response, request) => {
    requests.push(request);
    const answer = answers[request.url];
    response.writeHead(answer ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(answer ?? {}));
  });
  return { ...server, requests };
}

describe("what a rejection means", () => {
  test.each([
    fails(429, TOO_LARGE, { code: "rate_limit_exceeded" }),
    failedStream("rate_limit_exceeded", TOO_LARGE),
    fails(400, "the prompt is longer than the context length currently available"),
    fails(400, "prompt too long; exceeded max context length by 9 tokens"),
    fails(400, "the model's context length is only 8192 tokens"),
    fails(400, "The input (9000 tokens) is longer than the model's context length"),
    fails(400, "", {
      body: {
        error: { message: "Provider returned error", metadata: { raw: "exceeds the maximum allowed input length" } },
      },
    }),
  ])("a request that is too long is an overflow, in any words: %#", async (reply) => {
    expect((await errorOf(generateFrom(reply, RESPONSES))).kind).toBe("overflow");
  });

  test.each([
    ["Please try again in 41.054s.", 41_054],
    ["Please try again in 1m2.5s. Visit our site.", 62_500],
    ["Please try again in 20ms.", 20],
    ["Please retry after 41 seconds.", 41_000],
    ["Please try again in 7h.", 120_000],
    ["Please try again in a moment.", undefined],
  ])("the wait in %j is %j ms", async (words, retryAfterMs) => {
    const error = await errorOf(generateFrom(failedStream("rate_limit_exceeded", words), RESPONSES));

    expect([error.code, error.retryAfterMs]).toEqual(["RATE_LIMITED", retryAfterMs]);
  });

  test.each([
    ["bio_policy", "filtered", "PROVIDER_BAD_REQUEST"],
    ["image_content_policy_violation", "filtered", "PROVIDER_BAD_REQUEST"],
    ["data_residency_mismatch", "fatal", "PROVIDER_BAD_REQUEST"],
    ["image_too_large", "fatal", "PROVIDER_BAD_REQUEST"],
    ["failed_to_download_image", "fatal", "PROVIDER_BAD_REQUEST"],
    ["invalid_prompt", "fatal", "PROVIDER_BAD_REQUEST"],
    ["credit_balance_exhausted", "fatal", "PROVIDER_QUOTA"],
    ["vector_store_timeout", "transient", "PROVIDER_UNAVAILABLE"],
  ])("%s inside a stream is %s", async (label, kind, code) => {
    const error = await errorOf(generateFrom(failedStream(label), RESPONSES));

    expect(error).toMatchObject({ kind, code, providerMessage: expect.stringContaining(label) });
  });
});

describe("a request is put another way", () => {
  test("sampling params that a model refuses are left out from then on, with one warning each", async () => {
    await using server = await startScriptedModel(({ body }) => {
      if ("seed" in body) return fails(400, "Unknown parameter: 'seed'.");
      const refused = body.reasoning?.effort !== "none" && ["temperature", "top_p"].find((name) => name in body);
      return refused ? fails(400, `Unsupported parameter: '${refused}' is not supported with this model.`) : "ok";
    });
    const params = { temperature: 0.7, top_p: 0.9, seed: 1, max_tokens: 99 };
    const ask = (more) => generateAt(server, { ...RESPONSES, params: { ...params, ...more } });

    expect((await ask()).warnings.map((warning) => /params\.(\w+)/.exec(warning)[1])).toEqual([
      "seed",
      "temperature",
      "top_p",
    ]);
    expect([(await ask({ seed: 2 })).warnings, server.requests.length]).toEqual([[], 5]);
    expect(server.requests[4].body.max_output_tokens).toBe(99);
    await ask({ reasoning_effort: "none" });
    expect(server.requests.at(-1).body.temperature).toBe(0.7);
  });

  test("one value that is out of range does not cost another assistant its own", async () => {
    await using server = await startScriptedModel(({ body }) =>
      body.temperature > 2 ? fails(400, "temperature must be at most 2") : "ok",
    );

    await generateAt(server, { params: { temperature: 7 } });
    await generateAt(server, { params: { temperature: 0.7 } });

    expect(server.requests.map(({ body }) => body.temperature)).toEqual([7, undefined, 0.7]);
  });

  const NO_TOOLS = fails(400, "", { body: { error: { param: "reasoning_effort", code: null } } });

  test("tools that Chat Completions refuses go to Responses, from then on", async () => {
    await using server = await startScriptedModel(({ api }) => (api === "chat" ? NO_TOOLS : "ok"));
    const ask = (provider) =>
      generateAt({}, { tools: [tool("f")], provider: { baseURL: server.baseURL, ...provider } });

    await ask();
    await ask();
    expect(server.requests.map(({ api }) => api)).toEqual(["chat", "responses", "responses"]);
    expect((await errorOf(ask({ api: "chat" }))).message).toContain('api: "responses"');
  });

  test("an Azure deployment goes to the versionless address, and without one the error names the setting", async () => {
    const asked = [];
    await using server = await serveRaw((response, { url, headers }) => {
      asked.push([url, headers["api-key"]]);
      response
        .writeHead(url.includes("chat") ? 400 : 404)
        .end(JSON.stringify(url.includes("chat") ? NO_TOOLS.body : {}));
    });
    const baseURL = server.provider.baseURL.replace("/v1", "/openai/deployments/mine?api-version=1");

    const error = await errorOf(
      generateAt({}, { tools: [tool("f")], provider: { baseURL, preset: "azure-deployment", apiKey: "k" } }),
    );

    expect(asked[1]).toEqual(["/openai/v1/responses", "k"]);
    expect(error).toMatchObject({ code: "PROVIDER_BAD_REQUEST", message: expect.stringContaining('api: "responses"') });
  });

  const Tree = z.array(z.object({ name: z.string(), children: z.lazy(() => Tree) }));

  test.each([
    [z.object({ size: z.enum(['13" laptop', "two\nlines"]) }), { size: '13" laptop' }, false],
    [Tree, [{ name: "a", children: [] }], true],
  ])("a schema goes in a form that strict mode accepts, or without it: %#", async (schema, value, strict) => {
    const reply = JSON.stringify(Array.isArray(value) ? { value } : value);
    const { text, body, warnings } = await generateFrom(reply, { outputSchema: z.toJSONSchema(schema) });

    expect([JSON.parse(text), body.response_format.json_schema.strict, warnings]).toEqual([value, strict, []]);
  });

  test("a schema that is refused all the same goes again without strict", async () => {
    await using server = await startScriptedModel([
      fails(400, "Invalid schema for response_format 'output': too deep."),
      '{"n":1}',
    ]);

    await generateAt(server, { outputSchema: z.toJSONSchema(z.object({ n: z.number() })) });

    expect(server.requests.map(({ body }) => body.response_format.json_schema.strict)).toEqual([true, false]);
  });
});

describe("what a server tells", () => {
  const listing = (entry) => ({ "/v1/models": { data: [{ id: "m", ...entry }] } });
  const LOADED = { "/api/ps": { models: [{ name: "m:latest", context_length: 65_536 }] } };

  test.each([
    ["vLLM", listing({ max_model_len: 65_536 })],
    ["OpenRouter", listing({ context_length: 65_536 })],
    [
      "llama.cpp",
      {
        ...listing({ id: "x.gguf", owned_by: "llamacpp" }),
        "/props": { default_generation_settings: { n_ctx: 65_536 } },
      },
    ],
    ["Ollama", { ...listing({ id: "m:latest", owned_by: "library" }), ...LOADED }],
  ])("%s gives its window, and is asked once", async (_name, answers) => {
    await using server = await serveJson(answers);
    const target = { model: "m", provider: server.provider };

    await Promise.all([learnContextWindow(target), learnContextWindow(target)]);

    expect([contextWindowOf(target), contextWindowOf(target, 1000)]).toEqual([65_536, 1000]);
    expect(server.requests).toHaveLength(Object.keys(answers).length);
  });

  test("a server is not asked about a model that has one window everywhere", async () => {
    await using server = await serveJson({});

    await learnContextWindow({ model: "openai/gpt-4o-mini", provider: server.provider });

    expect(server.requests).toEqual([]);
  });

  test.each([
    ["qwen3-32b", undefined, 128_000],
    ["mistral-small-latest", undefined, 128_000],
    ["deepseek-v4-flash", undefined, 1_000_000],
    ["our-deployment", "azure", 128_000],
    ["m", undefined, 32_000],
  ])("where it tells nothing, %s goes by the table", async (model, preset, tokens) => {
    await using server = await serveJson({});
    const target = { model, provider: { ...server.provider, preset } };

    await learnContextWindow(target);

    expect(contextWindowOf(target)).toBe(tokens);
  });

  test.each([
    [{ shutdown_date: "2099-01-14" }, "warning", "shuts down on 2099-01-14"],
    [{ shutdown_date: 1_700_000_000 }, "failed", "shut down on 2023-11-14"],
    [{ shutdown_date: null }, "ok", "listed"],
    [{ id: "other" }, "warning", "does not list it"],
  ])("doctor, on request, reads %j as %s", async (entry, status, words) => {
    await using server = await serveJson(listing(entry));
    const target = { model: "m", provider: server.provider };

    expect([(await checkModel(target, false))[0], server.requests]).toEqual(["ok", []]);
    expect(await checkModel(target, true)).toEqual([status, expect.stringContaining(words)]);
  });

  test.each(["", "/embeddings"])("embeddings keep a deployment's query string and key header (%s)", async (end) => {
    await using server = await serveJson({
      "/v1/deployments/emb/embeddings?api-version=V": { data: [{ index: 0, embedding: [1, 2] }] },
    });
    const baseURL = `${server.provider.baseURL}/deployments/emb${end}?api-version=V`;
    const { embed } = chooseProvider({ baseURL, apiKey: "k", preset: "azure-deployment" }, {});

    expect(await embed(["a"], { signal: new AbortController().signal })).toEqual([[1, 2]]);
    expect(server.requests[0].headers).toMatchObject({ "api-key": "k" });
  });
});
