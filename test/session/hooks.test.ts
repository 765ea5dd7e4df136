import type { Hooks } from "everloop";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { collect, gate, startApp, streamedText, thenEcho, tool } from "../support/app.js";

const greet = tool("greet", ({ name }) => `Hello ${name}`, { input: z.object({ name: z.string() }) });
const start = (hooks: Hooks) =>
  startApp({ model: thenEcho(calls("greet", { name: "Ann" })), assistant: { tools: [greet], hooks } });

test("hooks see each point of a turn, in order", async () => {
  const seen: string[] = [];
  const names = ["beforeTurn", "afterTurn", "beforeModel", "afterModel", "beforeTool", "afterTool"];
  const app = await start(Object.fromEntries(names.map((name) => [name, () => void seen.push(name)])));

  await (await app.session()).processMessage("Hi");

  expect(seen.join(" ")).toBe(
    "beforeTurn beforeModel afterModel beforeTool afterTool beforeModel afterModel afterTurn",
  );
});

test("each hook can change what passes through it, and the stream ends as the stored text", async () => {
  const app = await start({
    beforeTurn: ({ message }) => ({ message: `${message}!` }),
    beforeModel: ({ messages }) => ({
      messages: [{ role: "system", content: "Be brief." }, ...messages],
      params: { seed: 1 },
    }),
    afterModel: ({ message }) => ({ message: { ...message, content: message.content?.toUpperCase() ?? null } }),
    beforeTool: () => ({ input: { name: "Bob" } }),
    afterTool: ({ result }) => ({ result: `${result}, checked` }),
    afterTurn: ({ response }) => ({ response: `> ${response}` }),
  });
  const session = await app.session();
  const turn = await session.send("Hi");

  expect(streamedText(await collect(turn.events()))).toBe("> HELLO BOB, CHECKED");
  expect((await session.getHistory()).map(({ content }) => content)).toEqual([
    "Hi!",
    null,
    "Hello Bob, checked",
    "> HELLO BOB, CHECKED",
  ]);
  expect(app.model.requests[1]?.body).toMatchObject({ seed: 1, messages: { 0: { content: "Be brief." }, length: 4 } });
});

test.each([
  ["beforeTurn", "refused", "No.", 0],
  ["beforeModel", "refused", "No.", 0],
  ["afterModel", "refused", "No.", 1],
  ["beforeTool", "completed", "Error: No.", 2],
  ["afterTool", "completed", "Error: No.", 2],
  ["afterTurn", "refused", "No.", 2],
])("%s can block", async (name, outcome, response, requests) => {
  const app = await start({ [name]: () => ({ block: "No." }) });
  const turn = await (await app.session()).send("Hi");

  expect(await turn.result()).toMatchObject({ outcome, response });
  expect(streamedText(await collect(turn.events()))).toBe(response);
  expect(app.model.requests).toHaveLength(requests);
});

test("a blocked message is never shown to the model, nor an unscreened one, and a hook that throws fails only its turn", async () => {
  const screening = gate();
  const app = await start({
    beforeTurn({ message }) {
      if (message === "crash") throw new Error("scanner down");
      if (message === "slow secret") return new Promise(() => screening.open());
      return message === "secret" ? { block: "No." } : undefined;
    },
  });
  const session = await app.session();

  await session.processMessage("secret");
  await expect(session.processMessage("crash")).rejects.toMatchObject({
    code: "HOOK_FAILED",
    message: expect.stringContaining("scanner down"),
  });
  await session.send("slow secret");
  await screening;
  await session.processMessage("Hi", { mode: "interrupt" });

  expect(app.model.requests[0]?.messages).toEqual([{ role: "user", content: "Hi" }]);
});
