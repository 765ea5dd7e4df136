import { calls, stalls } from "everloop/testing";
import { expect, test } from "vitest";
import { checkRepetition } from "../../activities/turn/repetition.js";
import { collect, eventOf, startApp, startKillableApp, tool } from "../support/app.js";

const isTold = ({ messages }) => /^You are repeating yourself/.test(messages.at(-1).content);
const warningsOf = async (turn) => (await collect(turn.events())).filter(({ type }) => type === "warning.raised");

/** Each step is a list of `[tool, arguments, result]`, or a user's text. `!` marks a note with a warning, and `+` one without. */
function notesAfter(steps) {
  const turn = { progress: null };
  const marks = steps.map((step) => {
    const messages =
      typeof step === "string"
        ? [{ role: "user", content: step }]
        : [
            { role: "assistant", tool_calls: step.map(([name, input]) => ({ function: { name, arguments: input } })) },
            ...step.map(([, , content]) => ({ role: "tool", content })),
          ];
    const { notes, warnings, progress } = checkRepetition(
      turn,
      messages.map((message, position) => ({ message, position })),
    );
    turn.progress = progress;
    return ".+!"[notes.length + warnings.length];
  });
  return marks.join("");
}

const [a, b] = [
  ["a", '{"x":1,"y":2}', "ok"],
  ["b", "{}", "ok"],
];
const status = (percent) => ["status", "{}", `${percent}%`];

test.each([
  ["one call", [[a], [a], [a], [a], [b], [a]], "..!+.."],
  ["one call, spelt in other ways", [[a], [["a", '{"y": 2, "x": 1}', "ok"]], [a]], "..!"],
  [
    "parallel calls in any order",
    [
      [a, b],
      [b, a],
      [a, b],
    ],
    "..!",
  ],
  ["a cycle", [[a], [b], [a], [b], [a], [b]], "....!+"],
  ["other arguments", [1, 2, 3, 4].map((x) => [["a", `{"x":${x}}`, "ok"]]), "...."],
  ["ids past 2^53", [1, 2, 3].map((x) => [["a", `{"id":1234567890123456789${x}}`, "ok"]]), "..."],
  ["polling that makes progress", [1, 1, 2, 2, 3].map((percent) => [status(percent)]), "....."],
  ["polling with a sleep in between", [1, 2, 3, 4].flatMap((percent) => [[b], [status(percent)]]), "........"],
  ["a steer", [[a], [a], "Keep trying", [a], [a], [a]], ".....!"],
])("only repeats with nothing new in between count: %s", (_kind, steps, marks) => {
  expect(notesAfter(steps)).toBe(marks);
});

test("with stepsPerActivity, clipped results and compactions, the model is told and the caller warned once", async () => {
  let asked = 0;
  const app = await startApp({
    model: () => (++asked <= 4 ? calls("read", { note: "word ".repeat(300) }) : "I am stuck."),
    assistant: { stepsPerActivity: 10, contextTokens: 2000, tools: [tool("read", () => "word ".repeat(5000))] },
  });
  const session = await app.session();
  const turn = await session.send("Read it");

  expect((await turn.result()).response).toBe("I am stuck.");
  await eventOf(turn, "context.compacted");
  expect(app.model.requests.map(isTold)).toEqual([false, false, false, true, true]);
  expect(await warningsOf(turn)).toMatchObject([{ message: expect.stringContaining("called read at least 3 times") }]);
  expect(JSON.stringify(await session.getHistory())).not.toContain("repeating");
});

test("the count outlasts a crash, and the warning is not doubled", async () => {
  const app = await startKillableApp({
    module: new URL("../model/plain-assistant.ts", import.meta.url),
    model: [calls("gone"), calls("gone"), calls("gone"), stalls("I"), "I am stuck."],
  });
  const turn = await (await app.session()).send("Try");
  await eventOf(turn, "text.delta");
  await app.worker.crashAndRestart();

  expect((await turn.result()).response).toBe("I am stuck.");
  expect(app.model.requests.map(isTold)).toEqual([false, false, false, true, true]);
  expect(await warningsOf(turn)).toHaveLength(1);
});
