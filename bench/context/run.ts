// The tokens that stubs save in one long turn, and that tool search saves in each request. Only counts, no times.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAnthropic } from "@ai-sdk/anthropic";
import { type AssistantOptions, createAssistant, defineTool, estimateTokens, startEverloop } from "everloop";
import { calls, type ScriptedRequest, startScriptedModel } from "everloop/testing";
import { z } from "zod";
import { businessTools } from "./business-tools.js";

const STEPS = 300;
const WINDOW = 128_000;
const RESULT_LENGTH = 6000;
const SUMMARY_LENGTH = 6000;
/** Anthropic's prices, as multiples of that of an uncached token. */
const PRICE = { read: 0.1, written: 1.25 };

const home = mkdtempSync(join(tmpdir(), "everloop-bench-"));
const textOf = (start: string, length: number): string =>
  start.padEnd(length, " The market was calm for most of the day.");

const fetchPage = defineTool({
  name: "fetch_page",
  description: "Fetch a page of the archive.",
  input: z.object({ page: z.int() }),
  run: ({ page }) => textOf(`Page ${page}.`, RESULT_LENGTH),
});

async function runTurn(options: Omit<AssistantOptions, "name">): Promise<Record<string, number | undefined>> {
  const assistant = createAssistant({ name: "reader", memory: false, ...options });
  await using app = await startEverloop({ home, assistants: [assistant] });
  const session = await app.startSession(assistant, crypto.randomUUID());
  const { promptTokens, cachedTokens, cacheWriteTokens } = (await session.processMessage("Read the archive.")).usage;
  return { promptTokens, cachedTokens, cacheWriteTokens };
}

/** With `reopenEvery`, the model also opens the newest stub at every so many pages. */
async function measureTurn(leanContext: boolean, reopenEvery = Infinity): Promise<Record<string, number>> {
  let [page, reopenedAt, breaks, summaries] = [0, 0, 0, 0];
  let before: string[] = [];
  const answer = ({ messages }: ScriptedRequest): ReturnType<typeof calls> | string => {
    const texts = messages.map(({ content }) => JSON.stringify(content));
    if (before.some((text, index) => text !== texts[index])) breaks++;
    before = texts;
    const id = texts.map((text) => /read_result with id (\d+)/.exec(text)?.[1]).findLast(Boolean);
    if (id && page - reopenedAt >= reopenEvery) {
      reopenedAt = page;
      return calls("read_result", { id });
    }
    return ++page <= STEPS ? calls("fetch_page", { page }) : "I have read it.";
  };
  const summary = (): string => textOf(`Summary ${++summaries}.`, SUMMARY_LENGTH);
  await using server = await startScriptedModel(answer, { cache: "anthropic", summary, keepRequests: false });
  const {
    promptTokens = 0,
    cachedTokens = 0,
    cacheWriteTokens = 0,
  } = await runTurn({
    model: createAnthropic({ baseURL: server.baseURL, apiKey: "none" })("claude-sonnet-5"),
    systemMessage: textOf("You research.", 2000),
    tools: [fetchPage],
    params: { max_tokens: 4000 },
    contextTokens: WINDOW,
    maxSteps: STEPS * 2,
    stepsPerActivity: 25,
    leanContext,
  });
  const uncached = promptTokens - cachedTokens - cacheWriteTokens;
  const billed = Math.round(uncached + cachedTokens * PRICE.read + cacheWriteTokens * PRICE.written);
  return { promptTokens, billed, summaries, cacheBreaks: breaks };
}

async function measureToolList(toolSearch: boolean): Promise<{ tools: number; tokens: number }> {
  await using server = await startScriptedModel(["Hello."]);
  await runTurn({ model: "gpt-6-luna", provider: server.provider, tools: businessTools(), toolSearch });
  const { tools, body } = await server.waitForRequest();
  return { tools: tools.length, tokens: estimateTokens(JSON.stringify(body.tools)) };
}

try {
  console.table({
    "Summaries only": await measureTurn(false),
    Stubs: await measureTurn(true),
    "Stubs, one in ten opened": await measureTurn(true, 10),
  });
  console.table({ "All tools": await measureToolList(false), "Tool search": await measureToolList(true) });
} finally {
  rmSync(home, { recursive: true, force: true });
}
