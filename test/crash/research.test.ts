import { crashTest } from "everloop/testing";
import { expect, test } from "vitest";
import { delegation, waitingLoop } from "./research.js";

const TWO_RUNS = { timeout: 300_000 };

test("a custom loop that waits in ask goes on after a kill, and asks once", TWO_RUNS, async () => {
  const { cases } = await crashTest({ ...waitingLoop, only: "ask: after its commit", concurrency: 1 });
  expect(cases).toMatchObject([{ boundary: "planner, turn 1, loop step 1.0, ask: after its commit", struck: true }]);
});

test("a delegate that is killed in mid-loop resumes at its step", TWO_RUNS, async () => {
  const only = "researcher, turn 1, step 1.0, tool look_up: inside its commit";
  const report = await crashTest({ ...delegation, modelOptions: { api: "responses" }, only, concurrency: 1 });

  // Its first call of the tool had finished, so only the second runs again.
  expect(report.cases).toMatchObject([{ struck: true, repeatedTools: ["look_up"] }]);
  expect(report.boundaries).toEqual(
    expect.arrayContaining(
      ["during it", "after its effect"].map((phase) => `lead, turn 1, step 1, model call: ${phase}`),
    ),
  );
});
