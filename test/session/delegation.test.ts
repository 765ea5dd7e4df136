import { type AssistantOptions, asTool, createAssistant, type Tool } from "everloop";
import { calls, fails, type Reply, type ScriptedRequest, says, stalls } from "everloop/testing";
import { expect, test } from "vitest";
import { eventOf, gate, rollOver, startApp, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const usage = { promptTokens: 9, completionTokens: 1 };

function startTeam(
  child: (request: ScriptedRequest) => Reply,
  tools: Tool[] = [],
  lead: Partial<AssistantOptions> = {},
  dialect = dialects[0] as (typeof dialects)[number],
) {
  return startApp({
    dialect,
    model: (request) => {
      if (request.model === "small") return child(request);
      if (request.step > 0) return says(request.toolResults.join(" | "), { usage });
      const [first = ["researcher"], ...rest] = request.userText
        .split(",")
        .map((task): [string, object] => ["researcher", { task }]);
      return calls(first, ...rest, { usage });
    },
    assistants: (provider) => {
      const researcher = createAssistant({ name: "researcher", model: "small", provider, tools, memory: false });
      return [
        createAssistant({
          name: "lead",
          model: "large",
          provider,
          tools: [asTool(researcher)],
          memory: false,
          ...lead,
        }),
      ];
    },
  });
}

test.each(dialects)(
  "delegates run in parallel with transcripts of their own, and their tokens count for the parent, on %s",
  async (dialect) => {
    const bothAsked = gate();
    let asked = 0;
    const child = ({ userText }: ScriptedRequest) => {
      if (++asked === 2) bothAsked.open();
      return says(`About ${userText}`, { usage, after: bothAsked });
    };
    const app = await startTeam(child, [], {}, dialect);
    const session = await app.session();
    const turn = await session.send("cats,dogs");

    expect(await turn.result()).toMatchObject({ response: "About cats | About dogs", usage: { totalTokens: 40 } });
    expect((await session.state()).usage.totalTokens).toBe(40);
    const delegate = await app.client.getSession((await turn.steps())[1]?.delegateId as string);
    expect((await delegate.getHistory()).map(({ content }) => content)).toEqual(["cats", "About cats"]);
    expect(await eventOf(turn, "delegate.progressed", ({ event }) => event.type === "turn.finished")).toBeDefined();
    await (await app.temporal()).workflow.getHandle(`session/${delegate.id}`).result();
    expect(await app.client.listSessions()).toHaveLength(1);

    await session.erase();
    await expect(app.client.getSession(delegate.id)).rejects.toMatchObject({ code: "SESSION_NOT_FOUND" });
  },
);

test("a delegate's approval is decided at the parent, also after the parent has rolled over", async () => {
  const buy = tool("buy", () => "bought", { needsApproval: true });
  const app = await startTeam(({ step, toolResults }) => (step === 0 ? calls("buy") : toolResults.join()), [buy]);
  const session = await app.session();
  const turn = await session.send("a book");
  const { approval } = await eventOf(turn, "approval.requested");
  const temporal = await app.temporal();

  await rollOver(temporal, session.id);
  const waiting = {
    status: "waiting",
    pendingApprovals: [{ id: approval.id, tool: "buy", delegate: expect.any(String) }],
  };
  expect(await session.state()).toMatchObject(waiting);
  await expect
    .poll(() => temporal.workflow.getHandle(`session/${session.id}`).query("state"), { timeout: 100_000 })
    .toMatchObject(waiting);
  await session.approve(approval.id);

  expect((await turn.result()).response).toBe("bought");
});

test("cancel reaches a delegate", async () => {
  const app = await startTeam(() => stalls());
  const session = await app.session();
  const turn = await session.send("everything");
  const { sessionId } = await eventOf(turn, "delegate.started");
  const request = await app.model.waitForRequest(2);

  await session.cancel();

  await request.closed;
  expect((await turn.result()).outcome).toBe("cancelled");
  await (await app.temporal()).workflow.getHandle(`session/${sessionId}`).result();
});

test("a delegate stops at its parent's budget, and its failure is a result for the parent", async () => {
  const child = ({ userText }: ScriptedRequest) => (userText === "fail" ? fails(401) : calls("dig", {}, { usage }));
  const app = await startTeam(child, [tool("dig", () => "more")], { budget: { tokensPerTurn: 40 } });
  const session = await app.session();

  expect((await session.processMessage("fail")).response).toMatch(/^Error: The delegate failed/);
  expect(await session.processMessage("dig")).toMatchObject({ outcome: "budget_exceeded", usage: { totalTokens: 40 } });
});

test("an assistant that delegates to itself stops at the depth limit", async () => {
  const app = await startApp({
    model: ({ step, toolResults }) => (step === 0 ? calls("helper", { task: "Again" }) : `(${toolResults})`),
  });
  app.assistant.addTool(asTool(app.assistant));

  expect((await (await app.session()).processMessage("Go")).response).toMatch(
    /^\({4}Error: Tasks can be handed on at most 3 times/,
  );
});
