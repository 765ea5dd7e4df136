import { createAssistant, estimateTokens, LIMITS, type Message } from "everloop";
import { calls, fails, type ScriptedRequest } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { collect, eventOf, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";

const filler = (label: string | number, words: number) => `${label} ${"lorem ipsum dolor ".repeat(words / 3)}`;
const textOf = (request?: ScriptedRequest) => JSON.stringify(request?.messages);

test("a 300-step turn completes across rollovers and compactions, and keeps its task in view", {
  timeout: 300_000,
}, async () => {
  const ran: number[] = [];
  let asked = 0;
  const work = tool("work", ({ n }) => filler(ran.push(n), 60), { input: z.object({ n: z.number() }) });
  const app = await startApp({
    model: () => (++asked < 300 ? calls("work", { n: asked }) : "Finished."),
    contextTokens: 6000,
    assistant: { tools: [work], maxSteps: 300, contextTokens: 6000 },
  });
  const session = await app.session();

  expect((await session.processMessage("Count to 299")).response).toBe("Finished.");

  expect(ran).toEqual(Array.from({ length: 299 }, (_, index) => index + 1));
  expect(app.model.rejected).toEqual([]);
  expect(textOf(app.model.requests.at(-1))).toMatch(/summary of the conversation.*Count to 299/);
  expect(await session.getHistory()).toHaveLength(600);
  const { events } = await (await app.temporal()).workflow.getHandle(`session/${session.id}`).fetchHistory();
  expect(events?.length).toBeLessThan(1100);
  expect(events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId).toBeTruthy();
});

test.each(dialects)(
  "a 10 MB result is stored whole, and the model can search what it was not shown, on %s",
  async (dialect) => {
    const half = "0123456789".repeat(500_000);
    const large = `START${half}the needle is blue${half}END`;
    let runs = 0;
    const idIn = (text = "") => Number(/read_result with id (\d+)/.exec(text)?.[1]);
    const app = await startApp({
      dialect,
      model: [
        calls(["dump"], ["flood"]),
        ({ toolResults }) =>
          calls(
            ["read_result", { id: idIn(toolResults[0]), search: "NEEDLE" }],
            ["read_result", { id: idIn(toolResults[0]), offset: 5_000_005, length: 10 }],
          ),
        "It is blue.",
      ],
      assistant: { tools: [tool("dump", () => large), tool("flood", () => "x".repeat(LIMITS.contentBytes + ++runs))] },
    });
    const session = await app.session();

    await session.processMessage("Find the needle");

    const [shown, refused, found, page] = app.model.requests[2]?.toolResults ?? [];
    expect(shown?.length).toBeLessThan(100_000);
    expect([shown?.slice(0, 5), shown?.slice(-3)]).toEqual(["START", "END"]);
    expect([refused, runs]).toEqual([expect.stringContaining("the limit is 32 MB"), 1]);
    expect(found).toContain("the needle is blue");
    expect(page).toMatch(/\nthe needle$/);
    expect((await session.getHistory())[2]?.content === large).toBe(true);
  },
);

test("a message at the size limit is answered", async () => {
  const app = await startApp({ contextTokens: 128_000 });
  const session = await app.session();

  expect((await session.processMessage("word ".repeat(Math.floor(LIMITS.contentBytes / 5)))).response).toBe("Hello.");
  expect(app.model.rejected).toEqual([]);
});

function conversation(turns: number): Message[] {
  return Array.from({ length: turns }, (_, n): Message[] => [
    { role: "user", content: filler(`question-${n}`, 90) },
    {
      role: "assistant",
      content: null,
      tool_calls: [{ id: `c${n}`, type: "function", function: { name: "look", arguments: "{}" } }],
    },
    { role: "tool", tool_call_id: `c${n}`, content: filler(`result-${n}`, 150) },
    { role: "assistant", content: `answer-${n}` },
  ]).flat();
}

test("a history five times the window is summarised in pieces, and getHistory does not change", async () => {
  let summaries = 0;
  const app = await startApp({
    contextTokens: 4000,
    summary: () => `Summary ${++summaries}.`,
    assistant: { contextTokens: 4000 },
  });
  const session = await app.session();
  const history = conversation(55);
  await session.setHistory(history);

  const { usage } = await session.processMessage("And now?");

  expect(app.model.rejected).toEqual([]);
  expect(textOf(app.model.requests[0])).toMatch(new RegExp(`Summary ${summaries}\\..*answer-54.*And now`));
  const seen = [...app.model.backgroundRequests, ...app.model.requests].map(textOf).join();
  for (let n = 0; n < 55; n++) expect(seen).toContain(`result-${n} `);
  expect(textOf(app.model.backgroundRequests[1])).toContain("Summary 1.");
  expect(usage.promptTokens).toBeGreaterThan(20_000);
  expect((await session.getHistory()).slice(0, -2)).toEqual(history);
});

test("older messages are summarised early enough to leave room for max_tokens", async () => {
  const [contextTokens, maxTokens] = [4000, 2000];
  const app = await startApp({
    assistants: (provider) =>
      Object.entries({ unlimited: {}, limited: { max_tokens: maxTokens } }).map(([name, params]) =>
        createAssistant({ name, model: "gpt-4o", provider, memory: false, contextTokens, params }),
      ),
  });
  async function roomLeftBy(assistant: string) {
    const session = await app.client.startSession(assistant, uniqueId());
    await session.setHistory([
      { role: "user", content: "word ".repeat(1100) },
      { role: "assistant", content: "word ".repeat(1100) },
    ]);
    await session.processMessage("And now?");
    return contextTokens - estimateTokens(textOf(app.model.requests.at(-1)));
  }

  expect(await roomLeftBy("unlimited")).toBeLessThan(maxTokens);
  expect(await roomLeftBy("limited")).toBeGreaterThanOrEqual(maxTokens);
  expect(textOf(app.model.requests.at(-1))).toMatch(/summary of the earlier conversation.*And now/);
});

test.each([
  ["fails", fails(500)],
  ["is empty", ""],
])("when the provider reports an overflow and the summary %s, excerpts stand in", async (_case, summary) => {
  const app = await startApp({ contextTokens: 3000, summary });
  const session = await app.session();
  await session.setHistory(conversation(20));
  const turn = await session.send("And now?");

  expect((await turn.result()).response).toBe("Hello.");
  expect(await collect(turn.events())).toContainEqual(
    expect.objectContaining({ type: "context.compacted", fallback: true }),
  );
  expect(textOf(app.model.requests[0])).toContain("question-0");
});

test("a flood of signals across rollovers loses and doubles nothing", { timeout: 300_000 }, async () => {
  const app = await startApp({ model: ({ userText }) => `Re: ${userText.slice(0, 4).trim()}`, keepRequests: false });
  const session = await app.session();
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);
  const ids = Array.from({ length: 70 }, (_, n) => String(n));

  for (const [n, id] of ids.entries()) {
    // Three of these would not fit the input of a rollover.
    const text = n >= 50 && n < 56 ? `${id}  ${"x".repeat(900_000)}` : id;
    if (n % 3 === 2) await session.send(text, { id });
    await Promise.all([workflow.signal("message", { id, text }), workflow.signal("message", { id, text })]);
    if (n % 10 === 3) await workflow.signal("rollOver");
  }
  await eventOf(session, "turn.finished", ({ turnId }) => turnId === ids.at(-1));

  const replies = (await session.getHistory()).filter(({ role }) => role === "assistant").map(({ content }) => content);
  expect(replies).toEqual(ids.map((id) => `Re: ${id}`));
});
