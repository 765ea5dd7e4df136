import { createAssistant, defineTool } from "everloop";
import { calls, fails, refuses, says, startScriptedModel, streams, truncates } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { collect, eventOf, gate, startApp, streamedText } from "../support/app.js";
import { APIS, finish, fragment } from "./support.js";

const IMAGE = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };

/** A tool that notes the inputs that it ran with. */
function recordingTool(name = "look_up", result = "found") {
  const inputs = [];
  const input = z.object({ ids: z.array(z.number()).optional() });
  const run = (given) => {
    inputs.push(given);
    return result;
  };
  return [defineTool({ name, description: "Looks things up.", input, run }), inputs];
}

describe.each(APIS)("on %s", (api) => {
  test("reasoning streams as its own event and stays out of the reply", async () => {
    const heard = gate();
    const usage = { promptTokens: 50, completionTokens: 20, cachedTokens: 30, reasoningTokens: 15 };
    const app = await startApp({ api, model: [says([heard, "Four."], { reasoning: "2 + 2", usage })] });
    const session = await app.session();
    const turn = await session.send("Sum?");
    expect((await eventOf(turn, "reasoning.delta")).text).toBe("2 + 2");
    heard.open();
    expect(await turn.result()).toMatchObject({ response: "Four.", usage });
    expect((await session.getHistory()).at(-1)).toEqual({ role: "assistant", content: "Four." });
  });

  test("structured output works with tools, optional fields and a loose schema", async () => {
    const [tool, inputs] = recordingTool();
    const model = [
      calls("look_up"),
      calls("final_answer", { city: "Oslo", note: null }),
      '```json\n{"weather":"wet"}\n```',
    ];
    const session = await (await startApp({ api, model, assistant: { tools: [tool] } })).session();
    const turn = await session.send("Where?", { schema: z.object({ city: z.string(), note: z.string().optional() }) });
    const { output, response } = await turn.result();
    expect([output, inputs.length]).toEqual([{ city: "Oslo" }, 1]);
    expect(streamedText(await collect(turn.events()))).toBe(response);
    const schema = { type: "object", properties: { weather: { type: "string" } } };
    expect((await session.processMessage("Weather?", { schema })).output).toEqual({ weather: "wet" });
  });

  test("a tool's image reaches the model", async () => {
    const [tool] = recordingTool("look_up", [{ type: "text", text: "a chart" }, IMAGE]);
    const app = await startApp({ api, model: [calls("look_up"), "I see it."], assistant: { tools: [tool] } });
    await (await app.session()).processMessage("Show me");
    expect(app.model.requests[1]).toMatchObject({ userText: "Show me", toolResults: ["a chart"] });
    expect(app.model.requests[1].messages.at(-1).content).toContainEqual(IMAGE);
  });

  test("each request starts with the bytes of the one before, and memories and context stay near the end", async () => {
    const tools = [recordingTool("b")[0], recordingTool("a")[0]];
    const app = await startApp({
      api,
      model: ({ step }) => (step === 0 ? calls(["a"], ["b"], { reasoning: "hm" }) : says("Done.", { reasoning: "so" })),
      assistant: { systemMessage: "Be brief.", tools, memory: true },
    });
    const session = await app.session();
    await session.processMessage("Hello");
    await session.memory.add("The user's parrot is called Kiwi.");
    await session.processMessage("What is my parrot called?", { context: "Today is Friday." });
    await session.processMessage("Thanks");

    const bodies = app.model.requests.map(({ body }) => JSON.stringify(body));
    const open = (body) => body.slice(0, -"]}".length);
    const expectToExtend = (later, earlier) => expect(later.slice(0, open(earlier).length)).toBe(open(earlier));
    expect(bodies).toHaveLength(6);
    for (const step of [1, 3, 5]) expectToExtend(bodies[step], bodies[step - 1]);
    for (const later of bodies.slice(2)) expectToExtend(later, bodies[1]);
    expect(bodies[2].slice(bodies[1].length)).toMatch(/Kiwi.*Friday.*my parrot called/);
  });
});

test("a session changes provider between turns, and each provider sees only its own reasoning", async () => {
  const script =
    (name) =>
    ({ step }) =>
      step === 0 ? calls("look_up", {}, { reasoning: `${name} thinks` }) : `${name} answers`;
  await using first = await startScriptedModel(script("first"), { api: "responses" });
  await using second = await startScriptedModel(script("second"));
  const providers = [
    first.provider,
    { ...second.provider, preset: "deepseek" },
    { ...second.provider, preset: "mistral" },
    first.provider,
  ];
  const helperOn = (provider) => [
    createAssistant({ name: "helper", model: "m", provider, memory: false, tools: [recordingTool()[0]] }),
  ];
  const app = await startApp({ assistants: () => helperOn(first.provider) });
  const { id } = await app.session();
  let worker = app.client;
  for (const provider of providers) {
    await worker.close();
    worker = await app.startWorker({ assistants: helperOn(provider) });
    expect((await (await worker.getSession(id)).processMessage("Look")).outcome).toBe("completed");
  }
  const [toFirst, toDeepSeek, toMistral] = [first.requests[3], second.requests[1], second.requests[3]].map(({ body }) =>
    JSON.stringify(body),
  );
  expect(toFirst.match(/\w+ thinks/g)).toEqual(["first thinks", "first thinks"]);
  expect(toFirst).toContain("second answers");
  expect(toDeepSeek.match(/\w+ thinks/g)).toEqual(["second thinks"]);
  expect(toMistral).not.toContain("thinks");
});

test("bad arguments never run the tool, the model learns why, and later turns work", async () => {
  const [tool, inputs] = recordingTool();
  const model = [calls(["look_up", '{"ids":[1'], ["look_up", { ids: "[1,2]" }]), "Sorry.", "Still here."];
  const app = await startApp({ model, assistant: { tools: [tool] } });
  const session = await app.session();
  await session.processMessage("Look");
  expect(app.model.requests[1].toolResults).toEqual([
    expect.stringContaining('{"ids":[1'),
    expect.stringMatching(/ids.*expected array/),
  ]);
  expect([(await session.processMessage("Hi")).response, inputs]).toEqual(["Still here.", []]);
});

test("a call that was cut off never runs, and the turn ends as truncated when it keeps happening", async () => {
  const [tool, inputs] = recordingTool();
  const cut = truncates("Looking", { call: ["look_up", '{"ids":[1'] });
  const app = await startApp({
    model: [cut, calls("look_up", { ids: [2] }), "Found.", cut, cut, cut, truncates("Once upon")],
    assistant: { tools: [tool] },
  });
  const session = await app.session();
  expect((await session.processMessage("Look")).response).toBe("Found.");
  expect(await session.processMessage("Again")).toMatchObject({ outcome: "truncated", response: "Looking" });
  expect(await session.processMessage("A story")).toMatchObject({ outcome: "truncated", response: "Once upon" });
  expect((await session.getHistory()).at(-1).content).toBe("Once upon");
  expect(inputs).toEqual([{ ids: [2] }]);
});

test("calls that all have one id each run, and each get their result", async () => {
  const [tool, inputs] = recordingTool();
  const twice = streams(
    [0, 1].map((index) => fragment({ index, id: "a" }, "look_up", `{"ids":[${index}]}`)).concat(finish("tool_calls")),
  );
  const app = await startApp({ model: [twice, "One.", twice, "Two."], assistant: { tools: [tool] } });
  const session = await app.session();
  await session.processMessage("Look");
  await session.processMessage("Again");
  const ids = (await session.getHistory()).flatMap((message) => message.tool_call_id ?? []);
  expect([inputs.length, new Set(ids).size]).toEqual([4, 4]);
});

test("compaction keeps calls with their results, and a cancelled call gets one", async () => {
  const hang = defineTool({
    name: "hang",
    description: "Waits.",
    input: z.object({}),
    run: (_, { signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve)),
  });
  const app = await startApp({
    model: ({ userText, step }) =>
      userText === "Hang" ? calls("hang") : step < 8 ? calls(["look_up"], ["look_up"]) : "Done.",
    assistant: { tools: [hang, recordingTool("look_up", "word ".repeat(100))[0]], contextTokens: 1500, maxSteps: 10 },
  });
  const session = await app.session();
  await eventOf(await session.send("Hang"), "tool.started");
  await session.cancel();
  const turn = await session.send("Look");
  await turn.result();
  await eventOf(turn, "context.compacted");
  const sent = app.model.requests.flatMap(({ messages }) => messages).filter(({ role }) => role === "tool");
  expect(sent[0].content).toMatch(/cancel/i);
  expect(sent.slice(1).filter(({ content }) => !/cancel|word/i.test(content))).toEqual([]);
  expect(app.model.rejected).toEqual([]);
});

test("NUL and half characters from user, model and tool are stored clean", async () => {
  const bad = "a\0b\ud83d";
  const app = await startApp({
    model: [calls("look_up"), bad],
    assistant: { tools: [recordingTool("look_up", bad)[0]] },
  });
  const session = await app.session();
  await session.processMessage(bad);
  expect((await session.getHistory()).flatMap(({ content }) => content ?? [])).toEqual(Array(3).fill("a\uFFFDb\uFFFD"));
});

test("a refusal or a filtered request ends the turn as refused, with no retry", async () => {
  const app = await startApp({ model: [refuses("No."), fails(400, "Filtered", { code: "content_filter" }), "Hello."] });
  const session = await app.session();
  expect(await session.processMessage("Hi", { schema: z.object({ a: z.string() }) })).toMatchObject({
    outcome: "refused",
    response: "No.",
  });
  expect((await session.processMessage("Something rude")).outcome).toBe("refused");
  expect((await session.processMessage("Hi")).response).toBe("Hello.");
  expect(JSON.stringify(app.model.requests[2].body)).not.toContain("rude");
});

test("a server that seems to drop messages raises a warning, and missing usage is marked", async () => {
  const app = await startApp({
    model: [says("ok", { usage: { promptTokens: 100, completionTokens: 1 } }), says("ok", { usage: false })],
  });
  const session = await app.session();
  expect((await eventOf(await session.send("word ".repeat(4000)), "warning.raised")).message).toContain(
    "contextTokens",
  );
  expect((await session.processMessage("Hi")).usage.estimated).toBe(true);
});

test("tool names are checked when they are registered", () => {
  const invalid = expect.objectContaining({ code: "INVALID_TOOL" });
  for (const name of ["x".repeat(65), "a.b", ""]) expect(() => recordingTool(name)).toThrow(invalid);
  const tools = [recordingTool()[0], recordingTool()[0]];
  expect(() => createAssistant({ name: "helper", model: "m", tools })).toThrow(invalid);
});
