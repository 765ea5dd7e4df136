import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { besideWorker } from "../fixtures/loops/beside-worker.js";
import { interview, strategies } from "../fixtures/loops/interview.js";
import { readsFiles } from "../fixtures/loops/reads-files.js";
import { reminding } from "../fixtures/loops/reminding.js";
import { tally } from "../fixtures/loops/tally.js";
import { collect, eventOf, startApp, streamedText, tool } from "../support/app.js";

test("a loop asks, waits with no workflow at all, runs strategies and the tool loop once each, and starts afresh", async () => {
  const app = await startApp({
    model: [
      calls("clarify", { question: 7 }),
      calls("clarify", { question: "Where to?" }),
      calls("accept", { goal: "A trip to Rome" }),
      calls("look"),
      "Fly on Monday.",
      calls("clarify", { question: "What for?" }),
    ],
    assistant: { loop: interview, strategies, tools: [tool("look", () => "flights")] },
  });
  const session = await app.session();
  expect(await session.loopState()).toBeUndefined();

  const first = await session.send("A trip");
  expect((await first.result()).response).toBe("Where to?");
  expect(streamedText(await collect(first.events()))).toBe("One question. Where to?");
  expect(await session.state()).toMatchObject({ status: "waiting", turn: null });
  await session.close();

  const result = { goal: "A trip to Rome", plan: "Fly on Monday." };
  expect((await session.processMessage("Rome")).output).toEqual(result);
  expect(await session.loopState()).toEqual({
    name: "interview",
    status: "done",
    step: 1,
    state: { answers: ["Rome"] },
    result,
  });
  expect(app.model.requests[2]?.userText).toBe("Is this goal clear? A trip, Rome");
  expect(app.model.requests[3]?.messages.map(({ content }) => content).join("|")).toMatch(
    /A trip.*Where to.*Rome.*Plan: A trip to Rome/s,
  );

  await expect(session.fork(`${session.id}-fork`)).resolves.toBeDefined();
  expect((await session.processMessage("A party")).response).toBe("What for?");

  const other = await app.session();
  const thrown = await other.send("throw");
  const failure = { code: "LOOP_FAILED", message: expect.stringContaining("a bug in the loop") };
  await expect(thrown.result()).rejects.toMatchObject(failure);
  await expect((await thrown.retry()).result()).rejects.toMatchObject(failure);
  const nap = await other.send("nap");
  await eventOf(nap, "text.delta");
  await other.cancel();
  expect([(await nap.result()).outcome, (await other.loopState())?.status]).toEqual(["cancelled", "stopped"]);
});

test.each([
  [readsFiles, "fs"],
  [besideWorker, "everloop"],
])("a loop that imports I/O is refused at start, with the reason", async (loop, module) => {
  await expect(startApp({ assistant: { loop } })).rejects.toMatchObject({
    code: "INVALID_LOOP",
    message: expect.stringMatching(new RegExp(`It imports (node:)?${module}\\. .*can do no I/O`)),
  });
});

test("a reminder that falls due while a loop asks is not taken for the answer", async () => {
  const remind = tool("remind", (_input, { schedule }) => schedule({ text: "Stretch", at: new Date() }));
  const app = await startApp({
    model: [calls("remind"), "Noted.", "Time to stretch."],
    assistant: { loop: reminding, tools: [remind] },
  });
  const session = await app.session();

  expect((await session.processMessage("Hi")).response).toBe("What is your name?");
  await eventOf(session, "turn.finished", ({ response }) => response === "Time to stretch.");

  expect((await session.processMessage("Ada")).response).toBe("Hello, Ada.");
});

test("a loop's state and result keep what a Map or a Set holds, and a value with no JSON form is named", async () => {
  const app = await startApp({ assistant: { loop: tally } });
  const session = await app.session();
  const state = { seen: ["a"], counts: { a: "18446744073709551616" } };

  expect((await session.processMessage("Go")).output).toEqual({ ...state, ratio: "NaN" });
  expect((await session.loopState())?.state).toEqual(state);
  await expect(session.processMessage("opaque")).rejects.toMatchObject({
    code: "LOOP_FAILED",
    message: expect.stringContaining('"cache" is a WeakMap'),
  });
});
