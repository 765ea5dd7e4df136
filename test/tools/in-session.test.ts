import { asTool, createAssistant } from "everloop";
import { calls } from "everloop/testing";
import {
  agentTools,
  askUser,
  chartTool,
  codeTool,
  commandTool,
  forget,
  hello,
  recall,
  remember,
  reminderTools,
  todoTools,
} from "everloop/tools";
import { describe, expect, test } from "vitest";
import { collect, eventOf, startApp } from "../support/app.js";
import { dialects } from "../support/database.js";
import { expectAllToEnd, isRunning, pidsIn } from "./processes.js";
import { asking, obedient, use } from "./session-calls.js";
import { stubbornFamily } from "./stubborn-family.js";

describe.each(dialects)("on %s", (dialect) => {
  test("a to-do list is shared by a user's sessions, hidden from other users, and erased with its session", async () => {
    const app = await startApp({ dialect, model: obedient, assistant: { tools: todoTools } });
    const [first, second, stranger] = await Promise.all([
      app.session({ userId: "ann" }),
      app.session({ userId: "ann" }),
      app.session({ userId: "bob" }),
    ]);
    const titles = async (input = {}) =>
      (await use(second, "list_todos", input)).map(({ title }: { title: string }) => title);

    const milk = await use(first, "add_todo", { title: "Milk'); --", project: "Shop" });
    const tax = await use(first, "add_todo", { title: "税金\0" });
    await use(second, "add_todo", { title: "Call" });
    expect(await titles()).toEqual(["Milk'); --", "税金\uFFFD", "Call"]);

    expect(await use(stranger, "list_todos")).toEqual([]);
    expect(await use(stranger, "remove_todo", { id: milk.id })).toMatch(/No item has the id/);
    expect(await use(second, "update_todo", { id: milk.id, status: "done" })).toEqual({ ...milk, status: "done" });
    expect(await use(second, "remove_todo", { id: tax.id })).toEqual({ removed: tax });
    expect(await titles()).toEqual(["Call"]);
    expect(await titles({ status: "all", project: "shop" })).toEqual(["Milk'); --"]);

    await first.erase();
    expect(await titles({ status: "all" })).toEqual(["Call"]);
  });

  test("reminders are listed in the user's zone, and the model or the caller can cancel them", async () => {
    const app = await startApp({ dialect, model: obedient, assistant: { tools: reminderTools } });
    const session = await app.session({ env: { timeZone: "Asia/Tokyo" } });
    const nextYear = new Date().getFullYear() + 1;

    const far = await use(session, "set_reminder", { text: "Renew", at: `${nextYear}-12-01T09:00` });
    const near = await use(session, "set_reminder", { text: "Call", after: { months: 2 } });
    expect(far.time).toBe(`${nextYear}-12-01T09:00:00+09:00`);
    expect(await use(session, "list_reminders")).toEqual([near, far]);
    expect(await use(session, "set_reminder", { text: "Late", at: "2020-01-01" })).toMatch(/not in the future/);

    await use(session, "cancel_reminder", { id: near.id });
    await session.cancel(far.id);
    expect(await session.turn(far.id).result()).toMatchObject({ outcome: "cancelled" });
    expect(await use(session, "list_reminders")).toEqual([]);
    expect(await use(session, "cancel_reminder", { id: near.id })).toMatch(/No reminder/);
  });
});

test("a fact that one session remembers, another can recall and forget", async () => {
  const app = await startApp({ model: obedient, assistant: { tools: [remember, recall, forget] } });
  const [first, second] = await Promise.all([app.session({ userId: "ann" }), app.session({ userId: "ann" })]);

  const { id } = await use(first, "remember", { fact: "The user prefers metric units." });

  expect(await use(second, "recall", { query: "units" })).toMatchObject([
    { id, content: "The user prefers metric units." },
  ]);
  expect(await use(second, "forget", { id })).toBe("Forgotten.");
  expect(await first.memory.list()).toEqual([]);
  expect(await use(second, "forget", { id })).toMatch(/No memory/);
});

test("a delegate is told at once that it cannot set a reminder", async () => {
  const app = await startApp({
    model: obedient,
    assistants(provider) {
      const common = { model: "gpt-4o", provider, memory: false } as const;
      const aide = createAssistant({ ...common, name: "aide", tools: reminderTools });
      return [createAssistant({ ...common, name: "lead", tools: [asTool(aide)] })];
    },
  });
  const task = asking(["set_reminder", { text: "Call", after: { days: 1 } }]);
  const turn = await (await app.session()).send(asking(["aide", { task }]));

  expect((await turn.result()).response).toContain("cannot schedule a message");
  expect(JSON.stringify(await collect(turn.events()))).not.toContain("tool.retried");
});

test("a question to the user is the turn's reply, and the next message answers it", async () => {
  const app = await startApp({
    model: [calls("ask_user", { question: "Which seat?", choices: ["Aisle", "Window"] }), "Booked."],
    assistant: { tools: [askUser] },
  });
  const session = await app.session();

  expect(await session.processMessage("Book it")).toMatchObject({
    outcome: "completed",
    response: "Which seat?\n1. Aisle\n2. Window",
  });
  expect(await session.processMessage("2")).toMatchObject({ response: "Booked." });
  expect(app.model.rejected).toEqual([]);
});

test("a chart is kept in the history, and its SVG never reaches the model", async () => {
  const app = await startApp({ model: obedient, assistant: { tools: [chartTool()] } });
  const session = await app.session();

  const told = await use(session, "create_chart", {
    type: "pie",
    title: "Share",
    x: ["a"],
    series: [{ name: "", values: [1] }],
  });

  expect(told).toContain('Drew the pie chart "Share".');
  expect(JSON.stringify(await session.getHistory())).toContain("data:image/svg+xml;base64,");
  expect(JSON.stringify(app.model.requests[1]?.body)).not.toContain("base64");
});

test("an endless loop and a memory bomb come back as tool errors, while other sessions go on", async () => {
  const tools = [hello, { ...codeTool({ timeout: "1 hour" }), name: "patient" }, codeTool({ timeout: 300 })];
  const app = await startApp({ model: obedient, assistant: { tools } });
  const [stuck, other] = await Promise.all([app.session(), app.session()]);
  const spinning = await stuck.send(asking(["patient", { code: "for (;;) {}" }]));
  await eventOf(spinning, "tool.started");

  expect(await use(other, "run_javascript", { code: "for (;;) {}" })).toMatch(/time limit of 300 ms/);
  expect(await use(other, "patient", { code: "const all = []; for (;;) all.push(new Uint8Array(1e6))" })).toMatch(
    /memory limit of 64 MB/,
  );
  expect(await use(other, "hello", { name: "Ann" })).toBe("Hello, Ann!");

  expect(await spinning.info()).toMatchObject({ status: "running" });
  await spinning.cancel();
  expect(await use(stuck, "patient", { code: "6 * 7" })).toMatchObject({ result: "42" });
});

test("cancelling a turn ends its command's whole process group", async () => {
  const agent = commandTool({ name: "agent", description: "", command: process.execPath, args: stubbornFamily() });
  const app = await startApp({ model: obedient, assistant: { tools: [agent] } });
  const turn = await (await app.session()).send(asking(["agent", { task: "go" }]));
  const pids = pidsIn((await eventOf(turn, "tool.progressed")).text);
  expect(pids.filter(isRunning)).toEqual(pids);

  await turn.cancel();

  expect(await turn.result()).toMatchObject({ outcome: "cancelled" });
  await expectAllToEnd(pids);
});

test("an agent's plan becomes subtasks, which a later session completes", async () => {
  const plan = JSON.stringify([{ title: "Design", details: "Two tables" }, { title: "Build" }]);
  const args = (preset: string) =>
    preset === "decompose_problem" ? ["-p", JSON.stringify(plan)] : ["-e", "process.stdin.pipe(process.stdout)"];
  const app = await startApp({
    model: obedient,
    assistant: { tools: agentTools({ command: process.execPath, args }) },
  });
  const [first, later] = await Promise.all([app.session({ userId: "ann" }), app.session({ userId: "ann" })]);

  const [design, build] = await use(first, "decompose_problem", { problem: "A blog", project: "Blog" });
  const prompt = await use(later, "write_code", { task: "Write the schema", subtaskId: design.id });

  expect(prompt).toMatch(/^Write complete.*# Task\nWrite the schema\n\n# Planned as\nDesign\nTwo tables$/s);
  expect(await use(later, "list_subtasks", { status: "all" })).toEqual([
    { ...design, status: "done", note: prompt },
    build,
  ]);
  expect(await use(later, "research", { task: "Why?", subtaskId: "nope" })).toMatch(/No item has the id "nope"/);
  expect(await use(later, "review_code", { task: "a.ts" })).toMatch(/^Review the code/);
});
