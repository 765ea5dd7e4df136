// Calls that wait and hand-overs, each together with another feature.
import { asTool, createAssistant, handoffTool, type OutboxEvent } from "everloop";
import { calls, says } from "everloop/testing";
import { expect, test } from "vitest";
import { reminding } from "../fixtures/loops/reminding.js";
import { inbox } from "../outbox/support.js";
import { eventOf, gate, startApp, thenEcho, tool, uniqueId } from "../support/app.js";

const external = (name: string, options = {}, run?) => tool(name, run, { external: true, ...options });
const callOf = async (source, name: string) =>
  (await eventOf(source, "call.requested", ({ call }) => call.tool === name)).call;
const resultsIn = (messages) => messages.flatMap(({ content }) => /has ended\..*\n(.*)/.exec(content)?.[1] ?? []);
const replied = (session, text) => eventOf(session, "turn.finished", ({ response }) => response === text);
const finished = (session, id) => eventOf(session, "background.finished", (event) => event.call.id === id);
const builder =
  (provider) =>
  (name, options = {}) =>
    createAssistant({ name, model: "m", provider, memory: false, ...options });

test("work that is under way gives its result, though a hook would now block the call or its tool is gone", async () => {
  let isClosed = false;
  const [screened, closing] = [[], gate()];
  const hooks = {
    beforeTool: () => (isClosed ? { block: "We are closed." } : undefined),
    afterTool: ({ tool, input }) => void screened.push([tool, input]),
  };
  const app = await startApp({
    model: (request) =>
      request.userText === "Look"
        ? says("Found", { after: closing })
        : thenEcho(calls(["pay"], ["ship"], ["scout", { task: "Look" }]))(request),
    assistants: (provider) => {
      const assistant = builder(provider);
      return [assistant("shop", { hooks, tools: [external("pay"), external("ship"), asTool(assistant("scout"))] })];
    },
  });
  const turn = await (await app.session()).send("Go");
  await eventOf(turn, "delegate.started");
  const waiting = [await callOf(turn, "pay"), await callOf(turn, "ship")];

  isClosed = true;
  closing.open();
  await eventOf(turn, "tool.finished", (event) => event.tool === "scout");
  app.assistant.removeTool("ship");
  for (const { id, tool } of waiting) await app.client.completeCall(id, { result: `${tool} done` });

  expect((await turn.result()).response).toBe("pay done | ship done | Found");
  expect(screened).toContainEqual(["scout", { task: "Look" }]);
});

test("a run that failed is repeated after its completion, so that its writes are made", async () => {
  const pay = external("pay", {}, async (_input, { attempt, callId, env }) => {
    env.set("reference", callId);
    await app.client.completeCall(callId, { result: "Paid" });
    if (attempt === 1) throw new Error("The line dropped");
  });
  const app = await startApp({ model: thenEcho(calls("pay")), assistant: { tools: [pay] } });
  const session = await app.session();

  expect((await session.processMessage("Pay")).response).toBe("Paid");
  expect(await session.getEnv()).toEqual({ reference: (await callOf(session, "pay")).id });
});

test("after a cancel, a completion or a decision is told that it is too late, also with no worker up", async () => {
  const app = await startApp({
    model: ({ userText }) => (userText === "Look" ? calls("dig") : calls(["pay"], ["scout", { task: "Look" }])),
    assistants: (provider) => {
      const assistant = builder(provider);
      const scout = assistant("scout", { tools: [tool("dig", () => "Dug", { needsApproval: true })] });
      return [assistant("shop", { tools: [external("pay"), asTool(scout)] })];
    },
  });
  const client = await app.connect();
  const session = await client.getSession((await app.session()).id);
  const turn = await session.send("Go");
  const [call, { approval }] = [await callOf(turn, "pay"), await eventOf(turn, "approval.requested")];
  await app.client.close();

  await turn.cancel();

  expect(await client.completeCall(call.id, { result: 1 })).toEqual({ accepted: false, status: "withdrawn" });
  expect(await session.approve(approval.id)).toEqual({ approved: false, status: "withdrawn" });
});

test("background calls stay with a conversation that is handed over, in fused and local steps, and subscribers hear it all", async () => {
  const heard = inbox<OutboxEvent>();
  const types = [
    "background.started",
    "call.requested",
    "assistant.changed",
    "call.settled",
    "background.finished",
    "session.paused",
    "reply.sent",
    "session.resumed",
  ];
  const app = await startApp({
    model: ({ userText, step, toolResults, messages }) => {
      if (userText === "Go")
        return (
          [calls(["pay"], ["pay"]), calls("transfer_to_billing"), calls("list_background_calls")][step] ??
          `${JSON.parse(toolResults[3]).length} calls`
        );
      if (userText === "Hold" && step === 0) return calls("hold");
      return `Results: ${resultsIn(messages)}`;
    },
    assistants: (provider) => {
      const assistant = builder(provider);
      const billing = assistant("billing", { tools: [external("hold", { local: true })], stepsPerActivity: 25 });
      const pay = external("pay", { background: true, local: true, atMostOnce: true });
      return [assistant("triage", { tools: [pay, handoffTool(billing)], stepsPerActivity: 25 })];
    },
    everloop: { onEvent: Object.fromEntries(types.map((type) => [type, heard.add])) },
  });
  const session = await app.session();
  expect((await session.processMessage("Go")).response).toBe("2 calls");
  const holding = await session.send("Hold");
  const hold = await callOf(holding, "hold");
  for (const { id } of await session.backgroundCalls()) {
    await eventOf(session, "call.requested", ({ call }) => call.id === id);
    await app.client.completeCall(id, { result: "Paid" }, { by: "bank" });
    await finished(session, id);
  }
  await app.client.completeCall(hold.id, { result: "Held" });
  expect((await holding.result()).response).toBe("Results: Paid,Paid");

  await session.pause({ by: "desk 4" });
  await session.reply("Hello.", { by: "desk 4" });
  await session.resume();
  await heard.first(1, ({ type }) => type === "session.resumed");
  expect(new Set(heard.items.map(({ type, sessionId }) => sessionId === session.id && type))).toEqual(new Set(types));
  expect(heard.items).toEqual(
    expect.arrayContaining(
      [
        { type: "background.started", delegate: expect.stringMatching(/^background-/) },
        { type: "assistant.changed", from: "triage", to: "billing" },
        { type: "call.settled", status: "completed", by: "bank" },
        { type: "reply.sent", text: "Hello.", by: "desk 4" },
      ].map((event) => expect.objectContaining(event)),
    ),
  );
});

test("a result is kept when its turn is cancelled before it opens, and closing a background call tells the model", async () => {
  const app = await startApp({
    model: ({ userText, step, messages }) =>
      userText === "Go" && step === 0 ? calls("pay") : `Results: ${resultsIn(messages)}`,
    assistant: { tools: [external("pay", { background: true })], hooks: { beforeTurn: () => {} } },
  });
  const client = await app.connect();
  const session = await client.getSession((await app.session()).id);
  await session.processMessage("Go");
  await callOf(session, "pay");
  await app.client.close();

  const [call] = await session.backgroundCalls();
  await (await client.getSession(call.sessionId)).close();
  await session.cancel();
  const turn = await session.send("Well?");
  await app.startWorker();

  expect((await turn.result()).response).toMatch(/^Results: Error: The turn was cancelled/);
});

test("a hand-over during the last step takes effect as the turn ends, and a copy keeps the earlier budgets", async () => {
  const handedOver = gate();
  const app = await startApp({
    model: () => says("Hello.", { after: handedOver, usage: { promptTokens: 1, completionTokens: 1 } }),
    assistants: (provider) => {
      const assistant = builder(provider);
      const budget = { costPerSession: 5, prices: { m: { input: 1, output: 1 } } };
      return [assistant("triage", { budget }), assistant("billing", { model: "dear" })];
    },
  });
  const session = await app.session();
  const turn = await session.send("Hi");
  await app.model.waitForRequest(1);
  await session.handOff("billing");
  handedOver.open();
  await turn.result();
  expect((await session.info()).assistant).toBe("billing");

  const copies = [await session.fork(uniqueId()), await app.client.importSession(session.export(), { id: uniqueId() })];
  for (const { id } of [session, ...copies]) {
    const again = (await app.client.startSession("triage", id)).processMessage("More");
    await expect(again).rejects.toThrow('"billing" has no price for "dear"');
  }
});

test("a loop's question stays open while a result arrives and a person speaks", async () => {
  const app = await startApp({
    model: [calls("pay"), "Started.", ({ messages }) => `Results: ${resultsIn(messages)}`],
    assistant: { loop: reminding, tools: [external("pay", { background: true })] },
  });
  const session = await app.session();
  expect((await session.processMessage("Hi")).response).toBe("What is your name?");
  await app.client.completeCall((await callOf(session, "pay")).id, { result: "Paid" });
  await replied(session, "Results: Paid");
  await session.pause();
  expect((await session.processMessage("Anyone?")).outcome).toBe("paused");
  await session.reply("Please tell it your name.");
  await session.resume();

  expect((await session.processMessage("Ada")).response).toBe("Hello, Ada.");
});
