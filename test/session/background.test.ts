import { asTool, createAssistant } from "everloop";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { eventOf, gate, rollOver, startApp, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const resultsIn = (messages) => messages.flatMap(({ content }) => /has ended\..*\n(.*)/.exec(content)?.[1] ?? []);
const finished = (session, id) => eventOf(session, "background.finished", (event) => event.call.id === id);
const replied = (session, text) => eventOf(session, "turn.finished", ({ response }) => response === text);

/** "call <tool> <arguments>" makes that call, and its result is the reply. Otherwise the reply lists all results so far. */
function script({ userText, step, toolResults, messages }) {
  const [, name, json = "{}"] = /^call (\w+) ?(.+)?$/.exec(userText) ?? [];
  if (name) return step === 0 ? calls(name, JSON.parse(json)) : toolResults.join();
  return `Results: ${resultsIn(messages).join()}`;
}

test.for(dialects)(
  "the conversation goes on while a background call waits for staff, and its result arrives once, on %s",
  async (dialect) => {
    const seen = [];
    const run = (_input, { sessionId, turnId, callId, secrets, env }) => {
      seen.push({ sessionId, turnId, callId, secrets, plan: env.get("plan") });
      env.set("refunded", true);
      return "Refunded";
    };
    const app = await startApp({
      dialect,
      model: script,
      assistant: { tools: [tool("refund", run, { background: true, approver: "operator" })] },
    });
    const client = await app.connect();
    const session = await client.getSession((await app.session({ env: { plan: "pro" } })).id);

    const { response } = await session.processMessage("call refund", { id: "first", secrets: { pin: "1" } });
    const { id } = (await eventOf(session, "approval.requested")).approval;
    expect(response).toContain(id);
    expect((await session.processMessage("call list_background_calls")).response).toBe(
      JSON.stringify([{ id, tool: "refund" }]),
    );
    expect(await session.state()).toMatchObject({ status: "idle", pendingApprovals: [{ id, background: true }] });
    await rollOver(await app.temporal(), session.id);
    await app.client.close();
    await session.approve(id);
    await app.startWorker();

    await replied(session, "Results: Refunded");
    expect((await session.processMessage("Anything else?")).response).toBe("Results: Refunded");
    expect(seen).toEqual([{ sessionId: session.id, turnId: "first", callId: id, secrets: { pin: "1" }, plan: "pro" }]);
    expect([await session.getEnv(), await session.backgroundCalls()]).toEqual([{ plan: "pro", refunded: true }, []]);
  },
);

test("results that wait together join the running turn, or share one, also a delegate's", async () => {
  const [holding, release] = [gate(), gate()];
  const app = await startApp({
    model: async (request) => {
      if (request.userText === "Task") return "Researched";
      if (request.userText === "Think") await (holding.open() ?? release);
      return script(request);
    },
    assistants: (provider) => {
      const common = { model: "m", provider, memory: false };
      const research = asTool(createAssistant({ name: "research", ...common }), {
        background: true,
        needsApproval: true,
      });
      const tools = [
        research,
        tool("pay", undefined, { external: true, background: true }),
        tool("hold", undefined, { external: true }),
      ];
      return [createAssistant({ name: "lead", ...common, tools })];
    },
  });
  const session = await app.session();
  for (const text of ['call research {"task":"Task"}', "call pay", "call pay"]) await session.processMessage(text);
  const [research, pay, payAgain] = (await session.backgroundCalls()).map(({ id }) => id);
  const complete = async (id, result) => {
    await eventOf(session, "call.requested", ({ call }) => call.id === id);
    await app.client.completeCall(id, { result });
  };

  await session.send("Think");
  await holding;
  await session.approve((await eventOf(session, "approval.requested")).approval.id);
  await finished(session, research);
  await complete(pay, "Paid");
  await finished(session, pay);
  const before = app.model.requests.length;
  release.open();
  await replied(session, "Results: Researched,Paid");
  expect(app.model.requests).toHaveLength(before + 1);

  const running = await session.send("call hold");
  const { call } = await eventOf(running, "call.requested");
  await complete(payAgain, "Paid again");
  await finished(session, payAgain);
  await complete(call.id, "Held");
  expect((await running.result()).response).toBe("Results: Researched,Paid,Paid again");
});

test("a background call outlives a cancelled turn, and ends when the model, the application, close or erase ends it", async () => {
  const tools = [
    tool("pay", undefined, { external: true, background: true }),
    tool("hold", undefined, { external: true }),
  ];
  const app = await startApp({
    model: (request) =>
      request.userText === "Pay and hold" ? calls(["pay"], ["pay"], ["pay"], ["hold"]) : script(request),
    assistant: { tools, stepsPerActivity: 25 },
  });
  const session = await app.session();
  const turn = await session.send("Pay and hold");
  await expect.poll(async () => (await session.info()).pendingCalls, { timeout: 60_000 }).toHaveLength(4);
  await turn.cancel();
  await turn.result();
  const [byModel, byApp, byClose] = await session.backgroundCalls();
  const late = async ({ id }) => (await app.client.completeCall(id, { result: 1 })).status;

  expect((await session.processMessage(`call cancel_background_call {"id":"${byModel.id}"}`)).response).toMatch(
    /^Cancelled/,
  );
  await (await app.temporal()).workflow.getHandle(`session/${byModel.sessionId}`).result();
  const own = await app.client.getSession(byApp.sessionId);
  await own.cancel();
  await eventOf(session, "turn.finished", ({ response }) => /^Results: Error: The turn was cancelled/.test(response));
  await expect(own.processMessage("Hi")).rejects.toThrow("only runs a background call");
  await session.close();

  expect(await Promise.all([byModel, byApp, byClose].map(late))).toEqual(["withdrawn", "withdrawn", "withdrawn"]);
  expect(resultsIn(await session.getHistory())).toHaveLength(1);
  await session.erase();
  await expect(app.client.getSession(byClose.sessionId)).rejects.toMatchObject({ code: "SESSION_NOT_FOUND" });
  await expect(late(byClose)).rejects.toMatchObject({ code: "CALL_NOT_FOUND" });
});
