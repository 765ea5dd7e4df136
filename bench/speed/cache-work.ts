// A support conversation with tools and memory, against each provider's cache rule. The tests run it too.
import { createAnthropic } from "@ai-sdk/anthropic";
import { type AssistantOptions, createAssistant, defineTool, type EverloopOptions, startEverloop } from "everloop";
import { type CacheRule, calls, type ScriptedModel, type ScriptedRequest, startScriptedModel } from "everloop/testing";
import { z } from "zod";

export const CACHE_TURNS = 30;

/** Shares are in percent of the prompt tokens. */
export interface CacheFigures {
  promptTokens: number;
  read: number;
  written: number;
  /** With the requests that extract memories, which are too short for any cache. */
  readWithUpdates: number;
  /** How many different lists of memories were recalled. If it were 1, the cache would have had an easy time. */
  recalls: number;
}

type Setting = [rule: CacheRule, target: (server: ScriptedModel) => Pick<AssistantOptions, "model" | "provider">];

export const CACHE_SETTINGS: Record<string, Setting> = {
  "Prefix, Chat Completions": ["prefix", ({ baseURL }) => ({ model: "deepseek-v4-flash", provider: { baseURL } })],
  "OpenAI's breakpoints, Responses": [
    "breakpoints",
    ({ baseURL }) => ({ model: "gpt-6-luna", provider: { baseURL, preset: "openai" } }),
  ],
  "Anthropic's, @ai-sdk/anthropic": [
    "anthropic",
    ({ baseURL }) => ({ model: createAnthropic({ baseURL, apiKey: "none" })("claude-sonnet-5") }),
  ],
  "Anthropic's, OpenRouter": [
    "anthropic",
    ({ baseURL }) => ({ model: "anthropic/claude-sonnet-5", provider: { baseURL, preset: "openrouter" } }),
  ],
};

const GOODS = ["kettle", "lamp", "tent", "bicycle", "printer", "sofa", "camera"];
const textOf = (sentence: string, length: number): string => sentence.padEnd(length, ` ${sentence}`);

function answer({ step, userText }: ScriptedRequest): ReturnType<typeof calls> | string {
  const order = /\d+/.exec(userText)?.[0];
  return step === 0 ? calls("find_order", { order }) : textOf(`Order ${order} is on its way.`, 400);
}

function extract({ userText }: ScriptedRequest): string {
  const quote = /I ordered a \w+ as order \d+/.exec(JSON.parse(userText).userMessage)?.[0] ?? "";
  return JSON.stringify({ operations: [{ action: "add", id: null, content: quote.replace("I", "User"), quote }] });
}

/** A system message of 2,000 characters, and in each turn one result of 800, a reply of 400, and a new fact. */
export async function measureCache(
  [cache, target]: Setting,
  options: Omit<EverloopOptions, "assistants">,
): Promise<CacheFigures> {
  await using server = await startScriptedModel(answer, { cache, memory: extract });
  const findOrder = defineTool({
    name: "find_order",
    description: "Finds an order by its number.",
    input: z.object({ order: z.string() }),
    run: ({ order }) => textOf(`Order ${order} left the warehouse.`, 800),
  });
  const systemMessage = textOf("You help the customers of a shop.", 2000);
  const assistant = createAssistant({ name: "shop", ...target(server), systemMessage, tools: [findOrder] });
  await using app = await startEverloop({ ...options, assistants: [assistant], embeddings: false });
  const session = await app.startSession(assistant, crypto.randomUUID(), { userId: crypto.randomUUID() });
  let updateTokens = 0;
  let cursor = 0;
  for (let turn = 0; turn < CACHE_TURNS; turn++) {
    await session.processMessage(`I ordered a ${GOODS[turn % GOODS.length]} as order ${100 + turn}. Where is it?`);
    for await (const event of session.events({ after: cursor })) {
      cursor = event.cursor;
      if (event.type === "memory.failed") throw new Error(event.error.message);
      if (event.type !== "memory.updated") continue;
      updateTokens += event.usage.promptTokens;
      break;
    }
  }
  const { promptTokens, cachedTokens = 0, cacheWriteTokens = 0 } = (await session.state()).usage;
  const recalled = server.requests.flatMap(({ messages }) => messages.map(({ content }) => String(content)));
  return {
    promptTokens,
    read: (100 * cachedTokens) / promptTokens,
    written: (100 * cacheWriteTokens) / promptTokens,
    readWithUpdates: (100 * cachedTokens) / (promptTokens + updateTokens),
    recalls: new Set(recalled.filter((text) => text.includes("<memory>"))).size,
  };
}
