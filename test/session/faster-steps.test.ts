import { calls, stalls } from "everloop/testing";
import { expect, test } from "vitest";
import { eventOf, gate, startApp, thenEcho, tool } from "../support/app.js";

type App = Awaited<ReturnType<typeof startApp>>;

async function activitiesOf(app: App, sessionId: string) {
  const workflow = (await app.temporal()).workflow.getHandle(`session/${sessionId}`);
  const { events } = await workflow.fetchHistory();
  const names = (events ?? []).map(
    ({ activityTaskScheduledEventAttributes: activity, markerRecordedEventAttributes: marker }) =>
      marker?.markerName === "core_local_activity" ? "local" : activity?.activityType?.name,
  );
  return names.filter((name) => name && name !== "openSession");
}

test("a local tool runs inside the workflow task, and as an ordinary activity once it has failed", async () => {
  const tools = [
    tool("quick", () => "ok", { local: true }),
    tool("flaky", (_input, { attempt }) => (attempt === 1 ? Promise.reject(new Error("blip")) : "ok"), { local: true }),
  ];
  const app = await startApp({ model: [calls("quick"), calls("flaky"), "Done."], assistant: { tools } });
  const session = await app.session();

  await session.processMessage("Go");

  expect(app.model.requests[2]?.toolResults).toEqual(["ok", "ok"]);
  expect(await activitiesOf(app, session.id)).toEqual([
    "callModel",
    "local",
    "callModel",
    "local",
    "runTool",
    "callModel",
  ]);
});

test.each([{ local: true }, { stepsPerActivity: 25 }])(
  "with %o, a failing hook fails the turn and the tool runs once",
  async ({ local, stepsPerActivity }) => {
    let runs = 0;
    const hooks = { afterTool: () => Promise.reject(new Error("down")) };
    const app = await startApp({
      model: thenEcho(calls("quick")),
      assistant: { tools: [tool("quick", () => ++runs, { local })], hooks, stepsPerActivity },
    });

    await expect((await app.session()).processMessage("Go")).rejects.toMatchObject({ code: "HOOK_FAILED" });
    expect(runs).toBe(1);
  },
);

test("with stepsPerActivity a turn is one activity, and queries, steers, approvals and cancels still work", async () => {
  const finish = gate();
  const tools = [
    tool("quick", () => "ok"),
    tool("slow", () => finish),
    tool("guarded", () => "ran", { needsApproval: true }),
  ];
  const app = await startApp({
    model: [
      calls("quick"),
      calls(["quick"], ["quick"]),
      "Done.",
      calls("quick"),
      calls("slow"),
      calls("guarded"),
      stalls("Half"),
    ],
    assistant: { tools, stepsPerActivity: 25 },
  });
  const session = await app.session();
  await session.processMessage("One");
  expect(await activitiesOf(app, session.id)).toEqual(["callModel"]);

  const turn = await session.send("Two");
  await eventOf(turn, "tool.started", (event) => event.tool === "slow");
  expect(await (await app.temporal()).workflow.getHandle(`session/${session.id}`).query("state")).toMatchObject({
    status: "running",
  });
  await session.send("Steer", { mode: "steer" });
  finish.open();
  await session.approve((await eventOf(turn, "approval.requested")).approval.id);
  await eventOf(turn, "text.delta");
  await session.cancel();

  expect(await turn.result()).toMatchObject({ outcome: "cancelled", response: "Half" });
  expect(app.model.requests[5]?.userText).toBe("Steer");
  expect(app.model.requests[6]?.toolResults).toEqual(["ran"]);
  await app.model.requests[6]?.closed;
});
