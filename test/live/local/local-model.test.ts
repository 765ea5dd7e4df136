// The model is tiny, so these hold it to the protocol and Everloop to its promises, and ask for no wit.
import { join } from "node:path";
import { createAnthropic } from "@ai-sdk/anthropic";
import { expect, inject, test, vi } from "vitest";
import { z } from "zod";
import { findTranscriptFault } from "../../../conversation/transcript.js";
import { askForWindow } from "../../../models/openai/server-facts.js";
import { start } from "../../cli/command.js";
import { contents } from "../../memory/support.js";
import { collect, eventOf, startApp, startKillableApp, streamedText } from "../../support/app.js";
import { temporaryFolder } from "../../support/database.js";
import { searchFlights } from "./assistant.js";

const model = "smollm2";
const LLAMA_CPP = { model, provider: { baseURL: inject("llamaCppUrl") } };
const OLLAMA = { model, provider: { baseURL: inject("ollamaUrl"), preset: "ollama" } };
const onResponses = ({ provider }) => ({ model, provider: { ...provider, api: "responses" } });

const ON_LLAMA_CPP = {
  "llama.cpp, Chat": LLAMA_CPP,
  "llama.cpp, Responses": onResponses(LLAMA_CPP),
  "llama.cpp, @ai-sdk/anthropic": {
    model: createAnthropic({ ...LLAMA_CPP.provider, apiKey: "none" })(model),
    provider: undefined,
  },
};
const ON_OLLAMA = { "Ollama, Chat": OLLAMA, "Ollama, Responses": onResponses(OLLAMA) };
const ROUTES = { ...ON_LLAMA_CPP, ...ON_OLLAMA };
const WITH_SCHEMAS = {
  ...ROUTES,
  // There it ignores a response format, so the schema goes as a tool.
  "llama.cpp, Responses": onResponses({ provider: { ...LLAMA_CPP.provider, quirks: { responseFormat: "never" } } }),
};

async function sessionOn(route, { params, ...options } = {}) {
  const assistant = {
    systemMessage: "You are a helpful assistant.",
    ...route,
    ...options,
    params: { temperature: 0, max_tokens: 60, ...params },
    retry: { maxAttempts: 1 },
  };
  return (await startApp({ assistant })).session();
}

async function ask(session, text, options) {
  const turn = await session.send(text, options);
  const result = await turn.result();
  const events = await collect(turn.events());
  return { ...result, events, of: (type) => events.filter((event) => event.type === type) };
}

const notes = (length: number) =>
  Array.from({ length }, (_, n) => ({
    role: n % 2 ? "assistant" : "user",
    content: `Note ${n}: the shed roof needs ${n + 10} new tiles, and the gutter on that side has to be cleared before the rain comes back.`,
  }));

test.each(Object.entries(ROUTES))(
  "%s: replies stream with the server's usage, and end as truncated at the limit",
  async (_name, route) => {
    const session = await sessionOn(route, { params: { max_tokens: 24 } });

    const short = await ask(session, "Name the capital of France.");
    expect(short.response).toMatch(/\w/);
    expect(short.outcome).toBe(short.usage.completionTokens < 24 ? "completed" : "truncated");
    expect(streamedText(short.events)).toBe(short.response);
    expect(short.usage.estimated).toBeUndefined();

    const long = await ask(session, "Write a long story about that city.");
    expect(long).toMatchObject({ outcome: "truncated", usage: { completionTokens: 24 } });
    expect(long.usage.promptTokens).toBeGreaterThan(short.usage.totalTokens);
    expect(long.of("text.delta").length).toBeGreaterThan(1);
    expect(streamedText(long.events)).toBe(long.response);
  },
);

test.each(Object.entries(WITH_SCHEMAS))("%s: a reply follows a schema with an optional field", async (_name, route) => {
  const size = z.enum(["big", "small"]).optional();
  const schema = z.strictObject({ city: z.enum(["Paris", "Rome"]), isCapital: z.boolean(), size });

  const { output, response, of } = await ask(await sessionOn(route), "Describe the capital of France in JSON.", {
    schema,
  });

  expect(schema.parse(JSON.parse(response))).toEqual(output);
  expect(of("model.finished")).toHaveLength(1);
});

test.each(Object.entries(ON_LLAMA_CPP))("%s: a tool is called, and its result goes back", async (_name, route) => {
  const inputs: object[] = [];
  const session = await sessionOn(route, { tools: [searchFlights((input) => inputs.push(input))], maxSteps: 3 });

  const { outcome, of } = await ask(session, "Plan a trip to Paris");

  expect([outcome, ...inputs]).toEqual(["completed", { city: expect.any(String) }]);
  const [calling, answering] = of("model.finished").map(({ usage }) => usage);
  expect(answering.promptTokens).toBeGreaterThan(calling.totalTokens + 10);
  // The server finds the earlier request in its cache only if that was sent again unchanged.
  expect(answering.cachedTokens).toBeGreaterThanOrEqual(calling.promptTokens - 1);
  expect(findTranscriptFault(await session.getHistory())).toBeUndefined();
});

test("after a kill in mid-stream no tool runs again, and readers end up with the stored reply", async () => {
  vi.stubEnv("EVERLOOP_TEST_LIVE_URL", inject("llamaCppUrl"));
  const app = await startKillableApp({ module: new URL("./assistant.ts", import.meta.url) });
  const session = await app.session();
  const turn = await session.send("Plan a trip to Paris");
  const reading = collect(turn.events());

  await eventOf(turn, "text.delta", ({ step }) => step === 1);
  await app.worker.crashAndRestart();

  const [{ response }, events] = [await turn.result(), await reading];
  expect(events.filter(({ type }) => type === "text.reset")).toMatchObject([{ step: 1 }]);
  expect(events.filter(({ type }) => type === "model.finished").map(({ step }) => step)).toEqual([0, 1]);
  expect(streamedText(events.filter(({ step }) => step === 1))).toBe(response);
  expect(app.probe.seen("search_flights")).toHaveLength(1);
  expect((await session.getHistory()).map(({ role }) => role).join()).toBe("user,assistant,tool,assistant");
});

test("a cancel in mid-stream frees the server's only slot for the next message", async () => {
  const session = await sessionOn(LLAMA_CPP, { params: { ignore_eos: true, max_tokens: 1500 } });
  const turn = await session.send("Write a long story.");
  await eventOf(turn, "text.delta");
  await session.cancel();
  expect((await turn.result()).outcome).toBe("cancelled");

  const readSlot = async () => (await (await fetch(new URL("/slots", inject("llamaCppUrl")))).json())[0];
  await expect.poll(async () => (await readSlot()).is_processing, { timeout: 300_000, interval: 200 }).toBe(false);
  expect((await readSlot()).next_token[0].n_decoded).toBeLessThan(120);
});

test("a real overflow of a window that was stated wrongly is followed by a compaction and an answer", async () => {
  // Without a nudge towards its end token, this model writes until it is cut off, and such a summary is not used.
  const params = { max_tokens: 16, logit_bias: { 2: 8 } };
  const session = await sessionOn(LLAMA_CPP, { contextTokens: 32_000, params });
  const history = notes(64);
  await session.setHistory(history);

  const { response, of } = await ask(session, "What does the roof need?");

  expect(response).toMatch(/\w/);
  expect(of("context.compacted")).toContainEqual(expect.objectContaining({ fallback: false }));
  expect(of("model.finished")[0].usage.promptTokens).toBeLessThan(2048);
  expect((await session.getHistory()).slice(0, -2)).toEqual(history);
});

test("a weak model's extraction stores nothing that the user did not say, and holds up no turn", async ({
  annotate,
}) => {
  const known = ["User lives in Paris", "User has a cat"];
  const messages = [
    "I am allergic to peanuts.",
    "What is the capital of Peru?",
    "I moved to Berlin last week.",
    "Thanks!",
    "My sister Mia is a pilot.",
    "Tell me a joke.",
  ];
  const session = await sessionOn(LLAMA_CPP, { memory: true, params: { max_tokens: 8 } });
  for (const fact of known) await session.memory.add(fact);

  const updates: object[] = [];
  for (const message of messages) {
    const { id } = await session.processMessage(message);
    for await (const event of session.events()) {
      if (event.turnId !== id || !/^memory\.(updated|failed)/.test(event.type)) continue;
      updates.push({ ...event, usage: undefined });
      break;
    }
  }

  const facts = contents(await session.memory.list({ filter: { kind: "fact" } }));
  await annotate(JSON.stringify({ updates, facts }, null, 1));
  const said = /allerg|peanut|capital|peru|move|berlin|week|thank|sister|mia|pilot|tell|joke/i;
  expect(facts.filter((fact) => !known.includes(fact) && !said.test(fact))).toEqual([]);
  expect(contents(await session.memory.list())).toEqual(expect.arrayContaining(messages));
});

test("each server tells the window that it runs with", async () => {
  await (await sessionOn(OLLAMA, { params: { max_tokens: 1 } })).processMessage("Hi");
  expect(await Promise.all([LLAMA_CPP, OLLAMA].map(({ provider }) => askForWindow(model, provider)))).toEqual([
    2048, 256,
  ]);
});

test("Ollama's silent overflow raises a warning, and its refusals fail at once with a cause", async () => {
  const session = await sessionOn(OLLAMA, { contextTokens: 32_000, params: { max_tokens: 4 } });
  await session.setHistory(notes(80));
  expect((await ask(session, "And now?")).of("warning.raised")).toMatchObject([
    { message: expect.stringContaining("contextTokens") },
  ]);

  const misspelt = await sessionOn({ ...OLLAMA, model: "smolm2" });
  await expect(misspelt.processMessage("Hi")).rejects.toMatchObject({ code: "MODEL_NOT_FOUND" });
  const withTools = await sessionOn(OLLAMA, { tools: [searchFlights(() => {})] });
  await expect(withTools.processMessage("Hi")).rejects.toThrow(/does not support tools/);
});

test("npm start, with no key, kills its worker in a tool that the model called, and finishes on another", async ({
  annotate,
}) => {
  const env = {
    EVERLOOP_HOME: temporaryFolder(),
    OPENAI_BASE_URL: inject("llamaCppUrl"),
    OPENAI_API_KEY: "",
    EVERLOOP_MODEL: model,
  };

  const { status, stdout, stderr } = await start("npm", ["start"], { cwd: join(import.meta.dirname, "../../.."), env })
    .ended;

  await annotate(stdout + stderr);
  expect(stdout).toContain(`The model is ${model}`);
  expect(stdout).toMatch(/Killed worker \d+ with SIGKILL, in the middle of search_flights/);
  expect(stdout).toContain("The turn ended on the new worker: completed");
  const [before, after] = stderr.match(/idempotency key \S+/g) ?? [];
  expect(after).toBe(before ?? "a key");
  expect(status).toBe(0);
});
