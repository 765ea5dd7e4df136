import { startScriptedModel } from "everloop/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import { contextWindowOf } from "../../models/context-window.js";
import { clientFor } from "../../models/openai/client.js";
import { endpointOf } from "../../models/openai/endpoint.js";
import { providerSchema } from "../../models/provider-options.js";
import { errorOf, generateAt, generateFrom, serveRaw, tool } from "./support.js";

afterEach(() => vi.unstubAllEnvs());

describe("choosing how to ask", () => {
  test.each([
    [undefined, "openai", "responses"],
    ["https://EU.api.openai.com/v1/", "openai", "responses"],
    ["https://acme.openai.azure.com/openai/v1", "azure", "responses"],
    ["https://acme.openai.azure.com/openai/deployments/d?api-version=1", "azure-deployment", "chat"],
    ["https://openrouter.ai/api/v1", "openrouter", "chat"],
    ["https://generativelanguage.googleapis.com/v1beta/openai/", "gemini", "chat"],
    ["https://api.deepseek.com", "deepseek", "chat"],
    ["https://api.groq.com/openai/v1", "groq", "chat"],
    ["https://api.mistral.ai/v1", "mistral", "chat"],
    ["http://localhost:11434/v1", "ollama", "chat"],
    ["https://api.openai.com.example.com/v1", "compatible", "chat"],
  ])("the address %s is recognised as %s, and called through %s", (baseURL, preset, api) => {
    expect(endpointOf({ baseURL, apiKey: "k" })).toMatchObject({ preset, api });
  });

  test("tools and a reasoning effort reach OpenAI through Responses", async () => {
    const { request, body } = await generateFrom("ok", {
      provider: { preset: "openai", api: undefined },
      tools: [tool("f")],
      params: { reasoning_effort: "high", verbosity: "low", temperature: 1 },
    });
    expect(request.api).toBe("responses");
    expect(body).toMatchObject({
      reasoning: { effort: "high" },
      text: { verbosity: "low" },
      temperature: 1,
      tools: [{ name: "f", strict: false }],
    });
    expect(body).not.toHaveProperty("reasoning_effort");
  });

  test.each([
    [{ preset: "openai", api: "chat" }, "max_completion_tokens"],
    [{ preset: "mistral" }, "max_tokens"],
    [{ api: "responses" }, "max_output_tokens"],
    [{ preset: "mistral", quirks: { maxTokensField: "max_completion_tokens" } }, "max_completion_tokens"],
  ])("%j gets the output limit as %s only", async (provider, field) => {
    for (const params of [{ max_tokens: 9 }, { max_completion_tokens: 9 }]) {
      const { body } = await generateFrom("ok", { provider, params });
      expect(Object.entries(body).filter(([key]) => key.startsWith("max_"))).toEqual([[field, 9]]);
    }
  });

  test("only needed fields are sent", async () => {
    const { body } = await generateFrom("ok", {
      provider: { preset: "mistral" },
      params: { parallel_tool_calls: false, stream: false },
    });
    expect(body).toEqual({ model: "m", stream: true, messages: [{ role: "user", content: "Hello" }] });
  });

  test("a model that does not reason is not asked for encrypted reasoning", async () => {
    expect((await generateFrom("ok", { model: "gpt-4o", provider: { api: "responses" } })).body).not.toHaveProperty(
      "include",
    );
  });

  test.each([
    ["gpt-4o-mini", undefined, 128_000],
    ["openai/GPT-4.1", undefined, 1_000_000],
    ["something-new", undefined, 32_000],
    ["llama3.1", { baseURL: "http://localhost:11434/v1" }, 4096],
  ])("the window of %s at %j is taken to be %i", (model, provider, tokens) => {
    expect(contextWindowOf({ model, provider })).toBe(tokens);
  });

  test.each([
    { baseUrl: "http://a" },
    { baseURL: "localhost:11434" },
    { quirks: { role: "any" } },
    { headers: { a: "b\nc" } },
    { timeouts: { idleMs: 2 ** 40 } },
  ])("the settings %j are refused", (provider) => expect(providerSchema.safeParse(provider).success).toBe(false));
});

describe("keys", () => {
  test("OpenAI with no key is refused before any request", () => {
    expect(() => clientFor()).toThrow(expect.objectContaining({ code: "MISSING_API_KEY", kind: "fatal" }));
  });

  test("the environment's key goes to the environment's server, and to no other", async () => {
    await using home = await startScriptedModel(() => "ok");
    await using other = await startScriptedModel(() => "ok");
    vi.stubEnv("OPENAI_API_KEY", " from-the-environment\r\n");
    vi.stubEnv("OPENAI_BASE_URL", home.baseURL);
    await generateAt({});
    await generateAt(other);
    await generateAt(other, { provider: { apiKey: "its-own" } });
    expect([...home.requests, ...other.requests].map(({ headers }) => headers.authorization)).toEqual([
      "Bearer from-the-environment",
      undefined,
      "Bearer its-own",
    ]);
  });

  test("a server that wants a key and got none says how to set one", async () => {
    await using server = await serveRaw((response) => response.writeHead(401).end());
    expect(await errorOf(generateAt(server))).toMatchObject({
      code: "MISSING_API_KEY",
      message: expect.stringContaining("provider.apiKey"),
    });
  });

  test("an Azure deployment's address can be pasted whole", async () => {
    let seen: unknown;
    await using server = await serveRaw((response, { url, headers }) => {
      seen = [url, headers["api-key"], headers.authorization];
      response.end();
    });
    const baseURL = `${server.provider.baseURL}/chat/completions?api-version=1`;
    await errorOf(generateAt(server, { provider: { baseURL, preset: "azure-deployment", apiKey: "k" } }));
    expect(seen).toEqual(["/v1/chat/completions?api-version=1", "k", undefined]);
  });
});
