import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { defineTool, estimateTokens } from "everloop";
import { calls, says } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { collect, eventOf, gate, startApp, streamedText } from "../support/app.js";
import { dialects, temporaryFolder } from "../support/database.js";

const getWeather = defineTool({
  name: "get_weather",
  description: "Current weather in a city.",
  input: z.object({ city: z.string() }),
  run: ({ city }) => `Weather in ${city}: Sunny, 20°C`,
});
const usage = { promptTokens: 10, completionTokens: 2 };

test.each(dialects)("the loop goes on until the model asks for no more tools, on %s", async (dialect) => {
  const app = await startApp({
    dialect,
    model: [
      calls("get_weather", { city: "Paris" }, { usage }),
      calls("get_weather", { city: "Lyon" }, { usage }),
      says("Both are sunny.", { usage }),
      says("Bye.", { usage }),
    ],
    assistant: {
      template: "Hello, {{name}}! I’m your {{role}} assistant.",
      systemMessage: "The template wins over this.",
      templateParams: { name: "Alice", role: "travel" },
      guardrail: "Don’t discuss politics.",
      params: { temperature: 0.7 },
      tools: [getWeather],
    },
  });
  const session = await app.session();
  const reported: unknown[] = [];

  const result = await session.processMessage("Plan a trip", { id: "m1", onUsage: (total) => reported.push(total) });

  const total = { promptTokens: 30, completionTokens: 6, totalTokens: 36 };
  expect(result).toEqual({ id: "m1", outcome: "completed", response: "Both are sunny.", sources: [], usage: total });
  expect(reported).toEqual([total]);
  expect(app.model.requests[0]?.messages[0]).toEqual({
    role: "system",
    content: "Hello, Alice! I’m your travel assistant. Don’t discuss politics.",
  });
  expect(app.model.requests[0]?.body.temperature).toBe(0.7);
  expect(app.model.requests[2]?.toolResults).toEqual(["Weather in Paris: Sunny, 20°C", "Weather in Lyon: Sunny, 20°C"]);
  const roles = (await session.getHistory()).map(({ role }) => role);
  expect(roles).toEqual(["user", "assistant", "tool", "assistant", "tool", "assistant"]);
  expect((await session.turn("m1").steps())[1]).toMatchObject({ kind: "tool", input: { city: "Paris" }, attempts: 1 });

  await session.processMessage("Thanks", { id: "m2" });
  expect(await session.state()).toEqual({
    status: "idle",
    queued: 0,
    turn: null,
    pendingApprovals: [],
    pendingCalls: [],
    usage: { promptTokens: 40, completionTokens: 8, totalTokens: 48 },
    lastTurn: { id: "m2", outcome: "completed", response: "Bye." },
  });
});

test("messages are answered one at a time, in order, once per id", async () => {
  const app = await startApp({ model: ({ userText }) => `Re: ${userText}` });
  const session = await app.session();

  const turns = await Promise.all(["a", "b", "a", "c"].map((text) => session.send(text, { id: text })));
  const results = await Promise.all(turns.map((turn) => turn.result()));

  expect(results.map(({ response }) => response)).toEqual(["Re: a", "Re: b", "Re: a", "Re: c"]);
  expect((await session.processMessage("b", { id: "b" })).response).toBe("Re: b");
  await expect(session.send("other", { id: "a" })).rejects.toMatchObject({ code: "MESSAGE_CONFLICT" });
  expect(app.model.requests.map(({ userText }) => userText)).toEqual(["a", "b", "c"]);
});

test.each(dialects)("text streams to another client, which can resume from any cursor, on %s", async (dialect) => {
  const [second, third] = [gate(), gate()];
  const app = await startApp({ dialect, model: [says(["One ", second, "two ", third, "three."])] });
  const { id } = await app.session();
  const session = await (await app.connect()).getSession(id);

  const live = [];
  for await (const event of (await session.send("Count")).events()) {
    live.push(event);
    if (event.type === "text.delta") (event.text === "One " ? second : third).open();
  }

  expect(live.map(({ type }) => type)).toEqual([
    ...["message.received", "turn.started", "text.delta", "text.delta", "text.delta"],
    ...["model.finished", "turn.finished"],
  ]);
  for (const [index, { cursor, turnId }] of live.entries()) {
    const rest = await collect(session.turn(turnId).events({ after: cursor }));
    expect(streamedText([...live.slice(0, index + 1), ...rest])).toBe("One two three.");
  }
  let heard = "";
  await session.processMessage("Count", { id: live[0]?.turnId, onText: (text) => (heard += text) });
  expect(heard).toBe("One two three.");
});

test.each(dialects)("sessions that stream together each get their own reasoning and text, on %s", async (dialect) => {
  const finish = gate();
  const app = await startApp({
    dialect,
    model: ({ userText }) => says([userText, finish, "."], { reasoning: `About ${userText}` }),
  });
  const names = ["Ann", "Bob", "Cy"];
  const turns = await Promise.all(names.map(async (name) => (await app.session()).send(name)));

  const first = await Promise.all(turns.map((turn) => eventOf(turn, "text.delta")));
  finish.open();

  expect(first.map(({ text }) => text)).toEqual(names);
  for (const [index, turn] of turns.entries()) {
    const events = await collect(turn.events());
    const reasoning = events.flatMap((event) => (event.type === "reasoning.delta" ? event.text : [])).join("");
    expect([reasoning, streamedText(events)]).toEqual([`About ${names[index]}`, `${names[index]}.`]);
  }
});

test("a message can carry a template, context for one turn, and an image from a file", async () => {
  const app = await startApp();
  const session = await app.session();
  const png = Buffer.from("89504e470d0a1a0a0000000d", "hex");
  const file = join(temporaryFolder(), "Foto ü.JPG");
  writeFileSync(file, png);

  await session.processMessage(
    { text: "What is {{ 7 * 7 }}?", imageUrl: file },
    { userTemplate: "From {{name}}: {{message}}", templateParams: { name: "Alice" }, context: "She is in Rome." },
  );
  await session.processMessage("Next");

  const sent = {
    role: "user",
    content: [
      { type: "text", text: "From Alice: What is {{ 7 * 7 }}?" },
      { type: "image_url", image_url: { url: `data:image/png;base64,${png.toString("base64")}` } },
    ],
  };
  expect((await session.getHistory())[0]).toEqual(sent);
  expect(JSON.stringify(app.model.requests[0]?.messages)).toContain("She is in Rome.");
  expect(JSON.stringify(app.model.requests[1]?.messages)).not.toContain("She is in Rome.");
});

test("a reply that misses the schema goes back to the model, a bounded number of times", async () => {
  const app = await startApp({
    model: ['{"degrees":"warm"}', '```json\n{"degrees":20}\n```', "no", "no", "no", '{"degrees":5}', "Fine."],
  });
  const session = await app.session();
  const schema = z.object({ degrees: z.number(), unit: z.string().default("C") });

  expect((await session.processMessage("Weather?", { schema })).output).toEqual({ degrees: 20, unit: "C" });
  expect(app.model.requests[1]?.userText).toContain("degrees");
  const missing = await session.send("Again?", { schema });
  await expect(missing.result()).rejects.toMatchObject({ code: "INVALID_OUTPUT" });
  expect((await (await missing.retry()).result()).output.degrees).toBe(5);
  expect(app.model.requests[5]?.messages.at(-1)?.role).toBe("user");
  expect((await session.processMessage("Never mind")).response).toBe("Fine.");
});

test("maxSteps ends a turn that would never end, and leaves a valid transcript", async () => {
  const app = await startApp({
    model: ({ userText }) => (userText === "Loop" ? calls("get_weather", { city: "Paris" }) : "Stopped."),
    assistant: { tools: [getWeather], maxSteps: 3 },
  });
  const session = await app.session();

  expect((await session.processMessage("Loop")).outcome).toBe("step_limit");
  expect(app.model.requests).toHaveLength(3);
  expect((await session.processMessage("Stop")).response).toBe("Stopped.");
});

test("a budget ends a turn by its tokens, and a session by its cost", async () => {
  const app = await startApp({
    model: () => calls("get_weather", { city: "Paris" }, { usage }),
    assistant: {
      tools: [getWeather],
      budget: { tokensPerTurn: 20, costPerSession: 80, prices: { "gpt-4o": { input: 1e6, output: 10e6 } } },
    },
  });
  const session = await app.session();

  expect(await session.processMessage("1")).toMatchObject({
    outcome: "budget_exceeded",
    usage: { totalTokens: 24, cost: 60 },
  });
  expect(await session.processMessage("2")).toMatchObject({ outcome: "budget_exceeded", usage: { cost: 30 } });
  expect(await session.processMessage("3")).toMatchObject({ outcome: "budget_exceeded", usage: { totalTokens: 0 } });
  expect(app.model.requests).toHaveLength(3);
});

test("a signal stops only the waiting, and the turn can be picked up later", async () => {
  const reply = gate();
  const app = await startApp({ model: [says("Late.", { after: reply })] });
  const session = await app.session();
  const turn = await session.send("Hi");
  const stop = new AbortController();

  const waiting = turn.result({ signal: stop.signal });
  await eventOf(turn, "turn.started");
  expect(await session.state()).toMatchObject({ status: "running", turn: { id: turn.id, step: 0 } });
  stop.abort(new Error("Enough"));

  await expect(waiting).rejects.toThrow("Enough");
  reply.open();
  expect((await session.turn(turn.id).result()).response).toBe("Late.");
});

test("estimateTokens counts with the model's tokenizer", () => {
  expect(estimateTokens("Hello, world!", "gpt-4o")).toBe(4);
  expect(estimateTokens("お誕生日おめでとう", "gpt-4")).toBe(9);
  expect(estimateTokens("お誕生日おめでとう", "gpt-4o")).toBe(8);
});
