import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { assemble, errorOf } from "./support.js";

const data = process.env.EVERLOOP_TEST_DATA;
if (!data) console.warn("The recorded provider streams were skipped: EVERLOOP_TEST_DATA is not set.");

function play(name) {
  const lines = readFileSync(join(data, "wire", "recorded", `${name}.jsonl`), "utf8")
    .trim()
    .split("\n");
  return assemble(
    lines.map((line) => JSON.parse(line)),
    { provider: { api: name.startsWith("responses") ? "responses" : "chat" } },
  );
}

const used = (promptTokens, completionTokens, more) => ({
  promptTokens,
  completionTokens,
  totalTokens: promptTokens + completionTokens,
  ...more,
});
const said = (text, finish = "stop") => ({ finish, text, calls: [] });
const called = (...calls) => ({ finish: "tool_calls", text: null, calls });
const SAN_FRANCISCO = called(["weather", { location: "San Francisco" }]);
const FLORENCE = called(["weather", { location: "Florence, Italy" }]);
const ARITHMETIC = called(["add", { a: 2, b: 3 }], ["multiply", { a: 2, b: 3 }]);
const REASONS = /reasoning|qwen3/;

// biome-ignore format: one recording a line
const REPLIES = [
  ["alibaba-tool-empty-id", SAN_FRANCISCO, used(295, 22)],
  ["anthropic-gateway-index-1", { ...called(["read_file", { path: "a.txt" }]), text: "Reading it." }, expect.objectContaining({ estimated: true })],
  ["azure-filter-text", said("Capital of Denmark."), used(15, 78, { reasoningTokens: 64 })],
  ["azure-tool-call", FLORENCE, used(145, 154, { reasoningTokens: 128 })],
  ["deepseek-reasoning-tool", SAN_FRANCISCO, used(339, 83, { cachedTokens: 320, reasoningTokens: 39 })],
  ["gpustack-qwen3-text", said("\n\n1, 2, 3."), used(15, 171, { reasoningTokens: 160 })],
  ["groq-tool-call", called(["weather", {}]), used(210, 15)],
  ["llamacpp-reasoning-tool", FLORENCE, used(139, 41)],
  ["mistral-incremental-tool", called(["webSearchTool", { query: "current Berlin weather" }]), used(171, 14, { cachedTokens: 128 })],
  ["mistral-reasoning-array", said("2 + 2 = 4"), used(10, 46)],
  ["mistral-tool-no-index", SAN_FRANCISCO, used(124, 22)],
  ["ollama-reasoning-tool", called(["weather", { latitude: "52.5200", longitude: "13.4050" }]), used(169, 55)],
  ["openai-length", said('{"', "length"), used(79, 1)],
  ["openai-parallel-tools", called(["GetWeatherArgs", { city: "Edinburgh", country: "GB", units: "c" }], ["get_stock_price", { ticker: "AAPL", exchange: "NASDAQ" }]), used(149, 60)],
  ["openai-refusal", said(expect.stringMatching(/^I'm sorry.*request\.$/), "refusal"), used(79, 11)],
  ["openai-structured", said('{"city":"San Francisco","temperature":61,"units":"f"}'), used(79, 14)],
  ["openai-text", said(expect.stringMatching(/^I'm unable .{135} weather app\.$/)), used(14, 30)],
  ["openai-tool-call", called(["get_weather", { city: "New York City" }]), used(44, 16)],
  ["openrouter-claude-parallel-tools", ARITHMETIC, used(685, 120)],
  ["openrouter-gemini-parallel-tools", ARITHMETIC, used(157, 32)],
  ["openrouter-reasoning-details", said("2 + 2 = 4"), used(43, 36, { reasoningTokens: 13 })],
  ["responses-azure-text", said("Hello"), used(11, 11)],
  ["responses-openai-parallel-tools", ARITHMETIC, used(104, 51)],
  ["responses-openai-reasoning-tool", called(["calculator", { a: 12, b: 7, op: "add" }]), used(134, 28)],
  // xAI leaves reasoning out of its completion tokens.
  ["xai-reasoning-tool", SAN_FRANCISCO, used(291, 26 + 196, { cachedTokens: 290, reasoningTokens: 196 })],
];

describe.skipIf(!data)("recorded provider streams", () => {
  test.each(REPLIES)("%s gives its text, calls and usage", async (name, expected, expectedUsage) => {
    const { finish, text, calls, usage, streamed } = await play(name);
    expect({ finish, text, calls }).toEqual(expected);
    expect(usage).toEqual(expectedUsage);
    expect(streamed.text).toBe(text ?? "");
    expect(streamed.reasoning !== "").toBe(REASONS.test(name));
  });

  test.each([
    ["groq-tool-use-failed", "mistake", "MODEL_MISTAKE", "did not match schema"],
    ["openrouter-stream-error", "fatal", "PROVIDER_BAD_REQUEST", "Token limit reached"],
    ["responses-openai-quota-error", "fatal", "PROVIDER_QUOTA", "exceeded your current quota"],
  ])("%s gives its error", async (name, kind, code, words) => {
    expect(await errorOf(play(name))).toMatchObject({ kind, code, message: expect.stringContaining(words) });
  });
});
