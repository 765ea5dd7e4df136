import { createAssistant, handoffTool } from "everloop";
import { createApp } from "everloop/server";
import { calls, stalls } from "everloop/testing";
import { expect, test } from "vitest";
import { callerOf, listen } from "../server/support.js";
import { eventOf, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";

function desk(triageOptions = {}) {
  return (provider) => {
    const assistant = (name, tools, more = {}) =>
      createAssistant({ name, systemMessage: name, model: "m", provider, memory: false, tools, ...more });
    const billing = assistant("billing", [tool("invoice", () => "42"), handoffTool("triage")]);
    return [
      assistant("triage", [handoffTool(billing), tool("note", () => "noted", { needsApproval: true })], triageOptions),
    ];
  };
}

test.for(dialects)(
  "another assistant goes on in mid-turn, after the step's other calls, and keeps the session, on %s",
  async (dialect) => {
    const model = [
      calls(["transfer_to_billing"], ["note"]),
      calls("invoice"),
      "It is 42.",
      "Still billing.",
      "Triage again.",
    ];
    const app = await startApp({ dialect, model, assistants: desk() });
    const session = await app.session();
    const turn = await session.send("My invoice?");
    await eventOf(turn, "tool.finished");
    await session.approve((await eventOf(turn, "approval.requested")).approval.id);

    expect((await turn.result()).response).toBe("It is 42.");
    await (await app.client.startSession("triage", session.id)).processMessage("Thanks");
    expect((await session.info()).assistant).toBe("billing");
    await expect(session.handOff("biling")).rejects.toMatchObject({ code: "UNKNOWN_ASSISTANT" });
    await session.handOff("triage");
    await session.processMessage("Something else");

    const { requests } = app.model;
    expect(requests.map(({ messages }) => messages[0].content)).toEqual([
      "triage",
      "billing",
      "billing",
      "billing",
      "triage",
    ]);
    expect(requests[1].toolResults).toEqual([expect.stringContaining("billing"), "noted"]);
    expect(await eventOf(turn, "assistant.changed")).toMatchObject({ from: "triage", to: "billing" });
  },
);

test("handing over is no way around a budget or a caller's list of assistants", async () => {
  const app = await startApp({
    model: ({ step, toolResults, userText }) =>
      step === 0 && userText === "Go" ? calls("transfer_to_billing") : `${toolResults} ${"word ".repeat(400)}`,
    assistants: desk({ budget: { tokensPerSession: 400 } }),
  });
  const spender = await app.session();
  await spender.processMessage("Go");
  expect([(await spender.info()).assistant, (await spender.processMessage("More")).outcome]).toEqual([
    "billing",
    "budget_exceeded",
  ]);

  const ada = callerOf(
    await listen(createApp(app.client, { authorize: () => ({ userId: "ada", assistants: ["triage"] }) })),
  );
  const id = uniqueId();
  await ada.post("/sessions", { assistant: "triage", id });
  expect((await ada.post(`/sessions/${id}/messages?wait=true`, { text: "Go" })).response).toContain(
    'may not use "billing"',
  );
  for (const [act, body] of Object.entries({
    handoff: { assistant: "billing" },
    pause: {},
    replies: { text: "Hi" },
    resume: {},
  })) {
    expect((await ada.call("POST", `/sessions/${id}/${act}`, body)).status).toBe(403);
  }
  await (await app.client.getSession(id)).handOff("billing");
  expect((await ada.call("POST", "/sessions", { assistant: "triage", id })).status).toBe(403);
});

test.for(dialects)("a person takes over, and the model then sees all that was said, on %s", async (dialect) => {
  const app = await startApp({ dialect, model: [stalls("Let me"), "Welcome back."] });
  const session = await app.session();
  const running = await session.send("Help");
  await eventOf(running, "text.delta");

  await session.pause({ by: "desk 4" });
  const kept = await session.processMessage("Anyone?");
  for (const _repeat of [1, 2]) await session.reply("I am here.", { by: "desk 4", id: "r1" });
  expect([(await running.result()).outcome, kept.outcome, kept.response]).toEqual(["cancelled", "paused", ""]);
  expect(await session.state()).toMatchObject({ paused: true, status: "idle" });
  expect(await eventOf(session, "reply.sent")).toMatchObject({ text: "I am here.", by: "desk 4" });
  await session.resume();
  const copy = await app.client.importSession(session.export(), { id: uniqueId() });
  await session.processMessage("Thanks");

  expect(app.model.requests.map(({ messages }) => messages.map(({ content }) => content))).toEqual([
    ["Help"],
    ["Help", "Let me", "Anyone?", "I am here.", "Thanks"],
  ]);
  expect((await copy.historyPage()).at(-1)).toMatchObject({ source: "person", message: { content: "I am here." } });
});
