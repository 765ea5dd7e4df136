import { createAnthropic } from "@ai-sdk/anthropic";
import { fails, says, startScriptedModel } from "everloop/testing";
import { expect, inject, test } from "vitest";
import { CACHE_SETTINGS, measureCache } from "../../bench/speed/cache-work.js";
import { eventOf, startApp, uniqueId } from "../support/app.js";
import { freshDatabaseUrl } from "../support/database.js";
import { generateAt } from "./support.js";

// The benchmark also runs OpenRouter's form of Anthropic's rule.
test.concurrent.each(Object.entries(CACHE_SETTINGS).slice(0, 3))(
  "over 30 turns with tools and memory, at least 85 in 100 prompt tokens are read from the cache: %s",
  async (_name, setting) => {
    const temporal = { address: inject("temporalAddress") };
    const figures = await measureCache(setting, { temporal, databaseUrl: freshDatabaseUrl(), taskQueue: uniqueId() });

    expect(figures.recalls).toBeGreaterThan(15);
    expect(figures.read).toBeGreaterThanOrEqual(85);
  },
  120_000,
);

const user = (content) => ({ role: "user", content });
const SYSTEM = { role: "system", content: "Be brief. ".repeat(500) };
const OPENAI = { model: "gpt-6-luna", provider: { api: "responses" } };
const CLAUDE = { model: "anthropic/claude-sonnet-5", provider: { preset: "openrouter" } };

test.each([
  ["breakpoints", OPENAI],
  ["breakpoints", { model: "gpt-6-luna" }],
  ["anthropic", CLAUDE],
])(
  "under the rule %s, changing memories miss the cache without breakpoints, and hit with them: %j",
  async (cache, target) => {
    async function secondTurn(quirks) {
      await using server = await startScriptedModel(() => "ok", { cache });
      const ask = (messages, turnStarts) =>
        generateAt(server, { ...target, provider: { ...target.provider, quirks }, messages, turnStarts });
      await ask([SYSTEM, user("memory A"), user("one")], [1, 1]);
      return (
        await ask([SYSTEM, user("one"), { role: "assistant", content: "ok" }, user("memory B"), user("two")], [1, 3])
      ).usage;
    }

    expect((await secondTurn({ cache: "none" })).cachedTokens).toBeUndefined();
    expect(await secondTurn({})).toMatchObject({ cachedTokens: 1253, cacheWriteTokens: expect.any(Number) });
  },
);

test("a hook's own breakpoint is sent with its settings, in place of the others", async () => {
  await using server = await startScriptedModel(() => "ok");
  const cache_control = { type: "ephemeral", ttl: "1h" };
  const messages = [SYSTEM, user([{ type: "text", text: "A contract", cache_control }]), user("Hi")];

  await generateAt(server, { messages });
  await generateAt(server, {
    messages,
    model: createAnthropic({ baseURL: server.baseURL, apiKey: "k" })("claude-sonnet-5"),
  });

  for (const { body } of server.requests) {
    expect(JSON.stringify(body).match(/"cache_control"/g)).toHaveLength(1);
    expect(body.messages.flatMap(({ content }) => content)).toContainEqual({
      type: "text",
      text: "A contract",
      cache_control,
    });
  }
});

test("a server that rejects breakpoints gets none from then on", async () => {
  await using server = await startScriptedModel(({ body }) =>
    JSON.stringify(body).includes("prompt_cache") ? fails(400, "Unknown parameter: 'prompt_cache_breakpoint'.") : "ok",
  );
  const ask = () => generateAt(server, { ...OPENAI, messages: [SYSTEM, user("Hi")] });

  expect((await ask()).warnings).toEqual([expect.stringContaining("breakpoints")]);
  expect([(await ask()).warnings, server.requests.length]).toEqual([[], 3]);
});

test("Claude behind Anthropic's compatible endpoint is pointed to the native API", async () => {
  await using server = await startScriptedModel(() => "ok");
  const { warnings } = await generateAt(server, { model: "claude-sonnet-5", provider: { preset: "anthropic" } });

  expect(warnings).toEqual([expect.stringContaining("@ai-sdk/anthropic")]);
});

test("cache writes and memory updates are priced", async () => {
  const usage = { promptTokens: 1000, cachedTokens: 600, cacheWriteTokens: 300, completionTokens: 10 };
  const prices = {
    "gpt-4o": { input: 1e6, cachedInput: 1e5, cacheWrite: 2e6, output: 5e6 },
    small: { input: 1e6, output: 0 },
  };
  const app = await startApp({
    model: [says("Hi.", { usage })],
    memory: says('{"operations":[]}', { usage }),
    assistant: { budget: { prices }, memory: { model: "small" } },
  });
  const session = await app.session();

  expect((await session.processMessage("I like tea.")).usage).toMatchObject({ ...usage, cost: 100 + 60 + 600 + 50 });
  expect((await eventOf(session, "memory.updated")).usage.cost).toBe(700 + 300 * 1.25);
  expect((await session.info()).memoryUsage).toMatchObject({ cacheWriteTokens: 300, cost: 1075 });
});
