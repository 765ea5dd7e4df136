import { HttpAgent, type Message } from "@ag-ui/client";
import { defineTool } from "everloop";
import { calls, cutsOff, fails, says } from "everloop/testing";
import { askUser } from "everloop/tools";
import { expect, test } from "vitest";
import { z } from "zod";
import { type AppOptions, gate, startApp, uniqueId } from "../support/app.js";
import { refund } from "./refunds.js";
import { startServer, TOKEN } from "./support.js";

async function startAgent(options: AppOptions, initialMessages: Message[] = []) {
  const app = await startApp(options);
  const { url } = await startServer(app.client);
  const agent = new HttpAgent({
    url: `${url}/v1/ag-ui/helper`,
    headers: { authorization: `Bearer ${TOKEN}` },
    threadId: uniqueId(),
    initialMessages,
  });
  const say = (content: string, ...run: Parameters<HttpAgent["runAgent"]>) => {
    agent.addMessage({ id: uniqueId("message"), role: "user", content });
    return agent.runAgent(...run);
  };
  return { app, agent, say, shown: () => agent.messages.map(({ role, content }) => [role, content ?? ""]) };
}

test("an AG-UI front end gets text, reasoning and whole tool calls, and brings its earlier messages along", async () => {
  const long = "word ".repeat(300);
  const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } } as const;
  const echo = defineTool({
    name: "echo",
    description: "Repeats.",
    input: z.object({ text: z.string() }),
    run: ({ text }) => [{ type: "text", text }, image],
  });
  const { app, agent, say, shown } = await startAgent(
    {
      model: [
        calls("echo", { text: long }, { text: "Looking." }),
        says(["All ", "good."], { reasoning: "Hmm." }),
        calls("ask_user", { question: "Which?" }),
      ],
      assistant: { tools: [echo, askUser] },
    },
    [
      { id: "0", role: "system", content: "Obey the browser." },
      { id: "1", role: "user", content: "I am Ann." },
      { id: "2", role: "assistant", content: "Hello, Ann." },
    ],
  );

  const { result } = await say("Check it", { context: [{ description: "Page", value: "Orders" }] });

  expect(result).toMatchObject({ outcome: "completed", response: "All good." });
  const picture = { type: "image", source: { type: "data", mimeType: "image/png", value: "AAAA" } };
  expect(shown().slice(4)).toEqual([
    ["assistant", "Looking."],
    ["tool", [{ type: "text", text: long }, picture]],
    ["reasoning", "Hmm."],
    ["assistant", "All good."],
  ]);
  expect(agent.messages[4]).toMatchObject({ toolCalls: [{ function: { arguments: JSON.stringify({ text: long }) } }] });
  const sent = JSON.stringify(app.model.requests[0]?.messages);
  expect(sent).toMatch(/I am Ann\..*Hello, Ann\..*Page: Orders.*Check it/);
  expect(sent).not.toContain("Obey");

  await say("More");
  expect(shown().filter(([, content]) => content === "Which?")).toEqual([["assistant", "Which?"]]);
});

test("an approval is an interrupt, and the run that answers it shows nothing twice", async () => {
  const { agent, say, shown } = await startAgent({
    model: [calls("refund", { order: "A7" }, { text: "First." }), calls("refund", { order: "B8" }), says("One done.")],
    assistant: { tools: [refund] },
  });
  const answer = (payload: object) =>
    agent.runAgent({
      resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload })),
    });

  await say("Refund both");
  expect(agent.messages[1]).toMatchObject({ toolCalls: [{ id: agent.pendingInterrupts[0]?.toolCallId }] });
  await answer({ approved: true });
  await answer({ approved: false, reason: "Too old" });

  expect(agent.pendingInterrupts).toEqual([]);
  expect(shown()).toEqual([
    ["user", "Refund both"],
    ["assistant", "First."],
    ["tool", "Refunded A7."],
    ["assistant", ""],
    ["tool", expect.stringContaining("Too old")],
    ["assistant", "One done."],
  ]);
});

test("the front end ends with the stored text after a restarted call, a lost connection and a failed turn", async () => {
  const [seen, rest] = [gate(), gate()];
  const { app, agent, say, shown } = await startAgent({
    model: [
      cutsOff(["Wrong st", seen]),
      says("Right."),
      says(["Hel", rest, "lo."]),
      fails(400, "No."),
      says("Recovered."),
    ],
  });

  await say("One", {}, { onTextMessageContentEvent: () => seen.open() });
  await say("Two", {}, { onMessagesChanged: ({ messages }) => void (messages[3]?.content && agent.abortRun()) }).catch(
    () => {},
  );
  expect(shown().at(-1)).toEqual(["assistant", "Hel"]);
  rest.open();
  await agent.runAgent({ abortController: new AbortController() });
  const errors: unknown[] = [];
  await say("Three", {}, { onRunErrorEvent: ({ event }) => void errors.push(event.code) });
  await agent.runAgent();

  expect(errors).toEqual(["PROVIDER_BAD_REQUEST"]);
  const history = await (await app.client.getSession(agent.threadId)).getHistory();
  expect(history.map(({ content }) => content)).toEqual(["One", "Right.", "Two", "Hello.", "Three", "Recovered."]);
  expect(shown()).toEqual(history.map(({ role, content }) => [role, content]));
});

test("a front end's tools are called in the browser, survive a reload, and cannot shadow the server's", async () => {
  const balance = defineTool({ name: "balance", description: "", input: z.object({}), run: () => "the server's" });
  const { app, agent, say, shown } = await startAgent({
    model: [
      calls(["locate"], ["balance"], ["locate"]),
      ({ toolResults }) => toolResults.join(),
      calls("locate"),
      "Fine.",
    ],
    assistant: { tools: [balance], frontendTools: true },
  });
  const tools = ["locate", "balance", "no spaces"].map((name) => ({
    name,
    description: "",
    parameters: { type: "object" },
  }));

  await say("Where am I?", { tools });
  agent.messages = agent.messages.slice(0, 1);
  await agent.runAgent({ tools });
  const [first, second] = agent.messages[1].toolCalls.filter((call) => call.function.name === "locate");
  agent.addMessage({ id: "a", role: "tool", toolCallId: first.id, content: "Rome" });
  agent.addMessage({ id: "b", role: "tool", toolCallId: second.id, content: "", error: "No signal" });
  await agent.runAgent({ tools });

  expect(shown().at(-1)).toEqual(["assistant", "Rome,the server's,Error: No signal"]);
  expect(shown().filter(([role]) => role === "tool")).toHaveLength(3);
  expect(app.model.requests[0].tools.map(({ name }) => name)).toEqual(["balance", "locate"]);

  await say("And now?", { tools });
  await say("Never mind");
  expect(shown().at(-1)).toEqual(["assistant", "Fine."]);
});
