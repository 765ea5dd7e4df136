import { asTool, createAssistant, handoffTool, type Session, ToolError } from "everloop";
import type { ScriptedRequest } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { collect, eventOf, gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import { extract, lastPrompt, obey, said, tell } from "./support.js";

const item = z.object({ item: z.string() });
const facts = async ({ memory }: Session) =>
  (await memory.list({ filter: { kind: "fact" } })).map(({ content }) => content);

describe.each(dialects)("on %s", (dialect) => {
  test("a rewind restores env, reminders, the assistant and memory, and keeps the turns readable and paid for", async () => {
    const set = tool("set", ({ item }, { env }) => env.set("item", item), { input: item, sideEffects: false });
    const remind = tool(
      "remind",
      ({ item }, ctx) => {
        ctx.unschedule(ctx.env.get("reminder") ?? "none");
        ctx.env.set("reminder", ctx.schedule({ text: item, at: new Date(Date.now() + 3_600_000) }));
      },
      { input: item, sideEffects: false },
    );
    const app = await startApp({
      dialect,
      model: obey,
      memory: extract,
      assistants(provider) {
        const billing = createAssistant({ name: "billing", model: "gpt-4o", provider });
        const tools = [set, remind, handoffTool(billing, { name: "pass" })];
        return [createAssistant({ name: "helper", model: "gpt-4o", provider, tools }), billing];
      },
    });
    const session = await app.session({ userId: "ada" });
    await tell(session, "I live in Paris");
    const kept = await tell(session, 'set {"item":"a"}\nremind {"item":"first"}');
    const [env, history] = [await session.getEnv(), await session.historyPage()];
    const dropped = await tell(session, "My card is 4111");
    await tell(session, 'set {"item":"b"}\nremind {"item":"second"}');
    await tell(session, "I live in Oslo");
    await tell(session, "I am homeless");
    await tell(session, "pass {}");
    const { usage } = await session.info();
    const fork = await session.fork(uniqueId(), { afterTurn: kept });

    expect(await session.rewind(dropped)).toEqual({ acted: [] });

    expect([await session.getEnv(), await fork.getEnv()]).toEqual([env, env]);
    expect([await session.historyPage(), await fork.historyPage()]).toEqual([history, history]);
    expect(await session.info()).toMatchObject({ assistant: "helper", usage, lastTurn: { id: kept } });
    expect(fork.assistant).toBe("helper");
    const turns = await session.turns();
    expect(turns.filter(({ status }) => status === "scheduled")).toMatchObject([{ message: "first" }]);
    expect(await session.turn(dropped).info()).toMatchObject({ takenBack: true, message: "My card is 4111" });
    expect(await facts(session)).toEqual(["User lives in Paris"]);
    expect(await session.memory.search("card 4111")).toEqual([]);
    expect((await eventOf(session, "history.edited")).takenBack).toHaveLength(6);

    await tell(session, "What is my card?");
    expect(lastPrompt(app.model)).not.toMatch(/4111|Oslo/);
    // Their positions now belong to other messages.
    expect(await session.turn(dropped).steps()).toMatchObject([{ content: "Re: My card is 4111" }]);
    await session.rewind(dropped);
    expect((await said(session)).at(-1)).toBe("Re: What is my card?");
    await tell(await app.session({ userId: "ada" }), "Do I live in Paris?");
    expect(lastPrompt(app.model)).toContain('\\"said\\":\\"I live in Paris');
  });

  test("calls are undone newest first, also a delegate's, before the next turn; the model hears of those that stand", async () => {
    const log: unknown[] = [];
    const undone = gate();
    const book = tool("book", ({ item }) => ({ ref: `R-${item}` }), {
      input: item.extend({ on: z.coerce.date().default(new Date(0)) }),
      async compensate({ item, on }, result, { attempt, idempotencyKey, secrets, commit }) {
        if (item === "flaky" && attempt === 1) throw new Error(log.push(idempotencyKey) && "Try again");
        if (item === "final") throw new ToolError("No refunds.");
        await undone;
        log.push(item === "flaky" ? idempotencyKey : [item, on.getTime(), result, secrets.token]);
        commit((tx) => tx.execute`DELETE FROM tasks`);
      },
    });
    const mail = tool("mail", () => "Sent.", { input: item });
    const declined = tool("declined", () => Promise.reject(new ToolError("No.")));
    const app = await startApp({
      dialect,
      model: obey,
      assistants(provider) {
        const agent = createAssistant({ name: "agent", model: "gpt-4o", provider, tools: [book] });
        const tools = [book, mail, declined, asTool(agent)];
        return [createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, tools })];
      },
    });
    const session = await app.session();
    await session.processMessage('book {"item":"kept"}');
    await session.processMessage('book {"item":"hotel"}\nmail {"item":"news"}\ndeclined {}', { id: "t" });
    await session.processMessage(`agent ${JSON.stringify({ task: 'book {"item":"car"}' })}`);
    await session.processMessage('book {"item":"flaky"}\nbook {"item":"final"}');
    const { acted: expected } = await session.previewRewind("t");
    const requests = app.model.requests.length;

    const edited = await session.edit("t", "Never mind", { secrets: { token: "sesame-1234" } });
    const interrupt = await session.send("Hurry", { mode: "interrupt" });
    await eventOf(session, "tool.rewound");
    expect(app.model.requests).toHaveLength(requests);
    undone.open();
    await Promise.all([edited.result(), interrupt.result()]);

    const undo = (item: string) => [item, 0, { ref: `R-${item}` }, "sesame-1234"];
    expect(log).toEqual([log[1], log[0], undo("car"), undo("hotel")]);
    const { acted } = await session.rewind("t");
    expect(acted).toMatchObject([
      { tool: "book", input: { item: "final" }, compensated: false, error: "No refunds." },
      { input: { item: "flaky" }, compensated: true },
      { input: { item: "car" }, compensated: true },
      { tool: "mail", input: { item: "news" }, compensated: false },
      { input: { item: "hotel" }, compensated: true },
    ]);
    expect(expected).toEqual(acted.map(({ tool, input }) => ({ tool, input, undoable: tool === "book" })));
    const note = app.model.requests.at(-1)?.messages[4]?.content;
    expect(note).toMatch(/still stands:\n- book .*final.*\n- mail \{"item":"news"\}$/);
    expect(JSON.stringify(await session.getHistory())).not.toMatch(/news|final/);

    // The original still has that booking.
    const fork = await session.fork(uniqueId());
    const [first] = await fork.turns();
    expect(await fork.rewind(first?.id as string)).toMatchObject({
      acted: [{ input: { item: "kept" }, compensated: false }],
    });
    await fork.processMessage("Hi");
    expect(app.model.requests.at(-1)?.messages).toMatchObject([
      { content: expect.stringMatching(/news.*kept/s) },
      { content: "Hi" },
    ]);
  });

  test("a fork and its original hear only their own later turns, and setHistory keeps what stays", async () => {
    const app = await startApp({ dialect, model: obey, memory: extract, assistant: { memory: true } });
    const session = await app.session({ userId: "ada" });
    const first = await tell(session, "I live in Paris");
    await tell(session, "My card is 4111");
    await tell(session, "I live in Oslo");
    const fork = await session.fork(uniqueId(), { afterTurn: first });
    await tell(fork, "My card is 5500");
    expect(lastPrompt(app.model)).toContain("User lives in Paris");
    expect(lastPrompt(app.model)).not.toMatch(/4111|Oslo|said/);
    await tell(fork, "I live in Rome");
    await tell(session, "What is my card, and where do I live?");
    expect(lastPrompt(app.model)).toContain("User lives in Oslo");
    expect(lastPrompt(app.model)).not.toMatch(/5500|Rome|User lives in Paris/);

    const before = await session.historyPage();
    const rest = before.filter(({ message }) => !String(message.content).includes("4111"));
    await session.setHistory(rest.map(({ message }) => message));
    expect(await session.historyPage()).toEqual(rest);
    await tell(session, "What is my card?");
    expect(lastPrompt(app.model)).not.toContain("4111");

    await session.setHistory([{ role: "system", content: "Be brief." }, ...(await session.getHistory())]);
    const identity = ({ turnId, createdAt, source }: (typeof rest)[number]) => ({ turnId, createdAt, source });
    expect((await session.historyPage()).slice(1, -2).map(identity)).toEqual(rest.map(identity));
    expect(await session.turn(first).steps()).toMatchObject([{ content: "Re: I live in Paris" }]);
    await session.rewind(rest[2]?.turnId as string);
    expect(await said(session)).toEqual(["Be brief.", "I live in Paris", "Re: I live in Paris"]);
  });
});

test("edit and regenerate stop what runs or waits, keep the message's options, and are safe to repeat", async () => {
  const pay = tool("pay", () => "Paid.", { needsApproval: true });
  const hooks = {
    beforeTurn: ({ message }) => ({ message: message === "Count" ? "Count!" : `${message}`.replace("!", "!!") }),
  };
  let count = 0;
  const model = (request: ScriptedRequest) => (request.userText === "Count!" ? `{"n":${++count}}` : obey(request));
  const app = await startApp({ model, assistant: { tools: [pay], hooks } });
  const session = await app.session();
  const schema = z.object({ n: z.number() });
  const counted = await session.send("Count", { schema, context: "It is Monday." });
  const waiting = await session.send("pay {}");
  const queued = await session.send("Later");
  await eventOf(waiting, "approval.requested");

  const stalled = await session.edit(waiting.id, "stall");
  expect((await session.edit(waiting.id, "stall")).id).toBe(stalled.id);
  await eventOf(stalled, "text.delta");
  expect([(await waiting.result()).outcome, (await queued.result()).outcome]).toEqual(["cancelled", "cancelled"]);
  expect((await session.state()).pendingApprovals).toEqual([]);
  await expect(session.edit(waiting.id, "Other")).rejects.toMatchObject({ code: "TURN_TAKEN_BACK" });
  await expect(session.edit(stalled.id, "Other", { id: counted.id })).rejects.toMatchObject({
    code: "MESSAGE_CONFLICT",
  });
  await expect(session.rewind("nothing")).rejects.toMatchObject({ code: "TURN_NOT_FOUND" });

  const again = await counted.regenerate();
  expect((await again.result()).output).toEqual({ n: 2 });
  expect((await counted.regenerate()).id).toBe(again.id);
  expect(app.model.requests.at(-1)?.body).toEqual(app.model.requests[0]?.body);
  expect(await said(session)).toEqual(["Count!", '{"n":2}']);
  expect(await counted.info()).toMatchObject({ replacedBy: again.id, response: '{"n":1}' });

  await again.feedback({ score: 1, comment: "Right.", by: "ada" });
  await expect(again.feedback({})).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  const copy = await app.client.importSession(await collect(session.export()), { id: uniqueId() });
  expect(await copy.turns()).toMatchObject([{ id: again.id, feedback: { score: 1, comment: "Right.", by: "ada" } }]);
});

test("a rewind stops its turns' background calls, and the result of an earlier one still arrives", async () => {
  const finish = { kept: gate(), dropped: gate() };
  const slow = tool("slow", async ({ item }) => (await finish[item as "kept"]) ?? `${item} result`, {
    input: item,
    background: true,
  });
  const app = await startApp({ model: obey, assistant: { tools: [slow] } });
  const session = await app.session();
  await session.processMessage('slow {"item":"kept"}');
  await session.processMessage('slow {"item":"dropped"}', { id: "t" });
  await eventOf(session, "delegate.progressed", ({ turnId, event }) => turnId === "t" && event.type === "tool.started");
  finish.kept.open();
  await eventOf(session, "turn.finished", ({ response }) => response.includes("kept result"));
  const { cursor } = await session.info();

  expect(await session.rewind("t")).toEqual({
    acted: [{ tool: "slow", input: { item: "dropped" }, compensated: false }],
  });
  finish.dropped.open();

  await eventOf(session, "turn.finished", (event) => event.cursor > cursor);
  expect(await session.backgroundCalls()).toEqual([]);
  expect(lastPrompt(app.model)).toMatch(/may not have taken effect.*kept result/);
  expect((await said(session)).filter((text) => /^(?!Re:).*result\b/s.test(String(text))).slice(1)).toHaveLength(1);
});
