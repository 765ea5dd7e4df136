import { RawValue } from "@temporalio/common";
import Sqlite from "better-sqlite3";
import { connect, createAssistant, defineTool, LIMITS, startEverloop } from "everloop";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { freePort } from "../../client/temporal/ports.js";
import { eventOf, startApp, tool, uniqueId } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

const code = (expected: string) => expect.objectContaining({ code: expected });

test("bad definitions are refused where they are written", async () => {
  const hello = tool("hello", () => "hi");
  const base = { name: "a", model: "m" };

  expect(() => tool("get weather", () => "")).toThrow(code("INVALID_TOOL"));
  expect(() => defineTool({ ...hello, input: z.string(), jsonSchema: undefined })).toThrow(code("INVALID_TOOL"));
  expect(() => createAssistant({ ...base, tools: [hello, hello] })).toThrow('two tools named "hello"');
  expect(() => createAssistant({ ...base, systemPrompt: "typo" } as never)).toThrow(/systemPrompt/);
  expect(() => createAssistant({ ...base, template: "{% if %}" })).toThrow(code("INVALID_TEMPLATE"));
  expect(() => createAssistant({ ...base, budget: { costPerTurn: 1 } })).toThrow('no price for "m"');
  await expect(startEverloop({ assistants: [base as never] })).rejects.toThrow(code("INVALID_SETTINGS"));
});

test("a template may test for a missing value, but not print one", () => {
  const render = (template: string) =>
    createAssistant({ name: "a", model: "m", template }).systemMessage({ user: { name: "Ann" }, raw: "{{ 1 }}" });

  expect(
    render('\uFEFF{% if vip %}VIP{% endif %}\r\n{{ city | default("Rome") }} {{ nick or user.name }} {{ raw }}'),
  ).toBe("\nRome Ann {{ 1 }}");
  expect(render("{% for n in range(2) %}{{ n }}{{ loop.last }}{% endfor %}{{ x is defined }}").toLowerCase()).toBe(
    "0false1truefalse",
  );
  expect(() => render("{{ user.city }}")).toThrow('no value for "user.city"');
  expect(() => render("{{ city | upper }}")).toThrow('no value for "city"');
  expect(() => render("{% for city in cities %}{% endfor %}")).toThrow('no value for "cities"');
});

test("a missing template variable fails the turn, and the session answers once it is given", async () => {
  const app = await startApp({ assistant: { template: "Hello, {{ name }}!" } });
  const session = await app.session();
  const turn = await session.send("Hi");

  await expect(turn.result()).rejects.toMatchObject({
    code: "INVALID_TEMPLATE",
    message: expect.stringContaining('"name"'),
  });
  await app.client.startSession("helper", session.id, { templateParams: { name: "Ann" } });

  expect((await (await turn.retry()).result()).response).toBe("Hello.");
  expect(app.model.requests[0]?.messages.map(({ content }) => content)).toEqual(["Hello, Ann!", "Hi"]);
});

test("an unknown assistant fails the turn, and does not use up the session's id", async () => {
  const { client } = await startApp();
  const id = uniqueId();

  await expect((await client.startSession("helpr", id)).processMessage("Hi")).rejects.toMatchObject({
    code: "UNKNOWN_ASSISTANT",
    message: expect.stringContaining("use one of: helper"),
  });

  expect((await (await client.startSession("helper", id)).processMessage("Hi")).response).toBe("Hello.");
});

test("bad ids and messages are refused before anything is stored", async () => {
  const app = await startApp();
  const session = await app.session();

  for (const id of ["", " padded", "a\nb", "x".repeat(201), 7 as never]) {
    await expect(app.client.startSession("helper", id)).rejects.toThrow(code("INVALID_SESSION_ID"));
  }
  for (const message of [
    "",
    " \n",
    {},
    [],
    null as never,
    { imageUrl: "missing.png" },
    { imageUrl: import.meta.url },
  ]) {
    await expect(session.send(message)).rejects.toThrow(code("INVALID_MESSAGE"));
  }
  await expect(session.send("x".repeat(LIMITS.contentBytes + 1))).rejects.toThrow(code("TOO_LARGE"));
  await expect(session.send("Hi", { mode: "now" as never })).rejects.toThrow(code("INVALID_ARGUMENT"));
  await expect(session.send("Hi", { userTemplate: "{{ who }}" })).rejects.toThrow(code("INVALID_TEMPLATE"));
  await expect(session.turn("nope").result()).rejects.toThrow(code("TURN_NOT_FOUND"));
  await expect(session.turn("nope").result({ signal: 5 as never })).rejects.toThrow(code("INVALID_ARGUMENT"));
  expect(await session.turns()).toEqual([]);
});

test("malformed signals end in a coded row or are ignored, and the session goes on", async () => {
  const app = await startApp({ dialect: dialects.at(-1) });
  const session = await app.session();
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);
  const undecodable = RawValue.fromPayload({
    metadata: { encoding: Buffer.from("json/plain") },
    data: Buffer.from("{oops"),
  });

  for (const payload of [
    undefined,
    null,
    7,
    [],
    undecodable,
    { stored: { id: "ghost", mode: "queue" } },
    { id: "a\0b", text: "x" },
  ]) {
    for (const signal of ["message", "approval", "unheard-of"]) await workflow.signal(signal, payload);
  }
  await workflow.signal("cancel", { turnId: "a\0b" });
  await workflow.signal("approval", { id: "a\0b", approved: true });
  await workflow.signal("message", { id: "large", text: "x".repeat(LIMITS.inlineBytes) });
  await workflow.signal("message", { id: "bad", text: 5 });
  await eventOf(session, "turn.failed", ({ turnId }) => turnId === "bad");

  await expect(session.turn("bad").result()).rejects.toThrow(code("INVALID_MESSAGE"));
  await expect(session.turn("large").result()).rejects.toThrow(code("TOO_LARGE"));
  expect((await session.processMessage("Hi")).response).toBe("Hello.");
  expect(app.model.requests).toHaveLength(1);
});

test("an unreachable Temporal is a coded error", async () => {
  await using client = await connect({
    databaseUrl: freshDatabaseUrl(),
    temporal: { address: `127.0.0.1:${await freePort()}` },
  });

  await expect(client.startSession("helper", "s")).rejects.toThrow(code("TEMPORAL_UNAVAILABLE"));
  expect(await client.listSessions()).toEqual([]);
});

test("a locked database is a coded error, and the session answers once it is free", async () => {
  const app = await startApp();
  const session = await app.session();
  const shell = new Sqlite(app.settings.databaseUrl.slice("file:".length));
  onTestFinished(() => void shell.close());
  shell.exec("BEGIN IMMEDIATE");

  await expect(session.send("Hi")).rejects.toThrow(code("DATABASE_LOCKED"));
  shell.exec("ROLLBACK");

  expect((await session.processMessage("Hi")).response).toBe("Hello.");
  expect(shell.prepare("SELECT role, content FROM messages").all()).toEqual([
    { role: "user", content: '"Hi"' },
    { role: "assistant", content: '"Hello."' },
  ]);
});
