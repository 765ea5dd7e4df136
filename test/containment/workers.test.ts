import { spawnSync } from "node:child_process";
import { asTool, createAssistant } from "everloop";
import { calls, says } from "everloop/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { Quarantine } from "../../activities/step/quarantine.js";
import { Progress } from "../../activities/tools/progress.js";
import { LIMITS } from "../../protocol/limits.js";
import { eventOf, gate, rollOver, startApp, startKillableApp, thenEcho, tool } from "../support/app.js";

test("an atMostOnce tool that Temporal has given up on, but whose worker lives, gives its real result", async () => {
  const module = new URL("../fixtures/apps/trip.ts", import.meta.url);
  const app = await startKillableApp({ module, model: thenEcho(calls("charge")), started: false });
  Object.assign(app.settings, { drainTimeout: "2m" });
  await app.worker.start();
  const charged = gate();
  app.probe.hold("charge", charged);
  const session = await app.session();
  const turn = await session.send("Buy it");
  await app.probe.waitFor("charge");
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);

  // A draining worker takes nothing new, so the next attempt is sure to go to the other.
  app.worker.signal("SIGTERM");
  await app.newWorker().start();
  await workflow.terminate();
  await app.client.startSession("helper", session.id);
  await expect
    .poll(async () => (await workflow.describe()).raw.pendingActivities?.[0], { timeout: 60_000 })
    .toMatchObject({ activityType: { name: "runTool" }, lastStartedTime: expect.anything() });
  charged.open();

  expect((await turn.result()).response).toBe("charge done");
  expect(app.probe.seen("charge")).toHaveLength(1);
});

test("a step that Temporal schedules again while it still runs on this worker is not done twice", async () => {
  const [goOn, again] = [gate(), gate()];
  let attempts = 0;
  const activityInterceptors = [
    ({ info }) => (info.activityType === "callModel" && ++attempts === 2 && again.open()) || {},
  ];
  const app = await startApp({ model: [says(["One ", goOn, "reply."])], everloop: { activityInterceptors } });
  const session = await app.session();
  const turn = await session.send("Hi");
  await eventOf(turn, "text.delta");

  const [temporal, workflowId] = [await app.temporal(), `session/${session.id}`];
  const [{ activityId }] = (await temporal.workflow.getHandle(workflowId).describe()).raw.pendingActivities;
  await temporal.activity.fail({ workflowId, activityId }, new Error("Its worker seems to be gone."));
  await again;
  goOn.open();

  expect((await turn.result()).response).toBe("One reply.");
  expect(app.model.requests).toHaveLength(1);
});

test("a user with more slow turns than a worker has slots leaves room for another, and is answered in the end", async () => {
  const [release, refused] = [gate(), gate()];
  const execute = (input, next) => next(input).catch((error) => Promise.reject(refused.open() ?? error));
  const app = await startApp({
    model: ({ userText }) => (userText === "slow" ? says([release, "At last."]) : "At once."),
    everloop: {
      concurrency: 10,
      activityInterceptors: [() => ({ inbound: { execute } })],
    },
  });
  const sessions = await Promise.all(Array.from({ length: 10 }, () => app.session({ userId: "mallory" })));
  const slow = await Promise.all(sessions.map((session) => session.send("slow")));
  await refused;

  const other = await app.session({ userId: "ann" });
  const temporal = await app.temporal();
  await rollOver(temporal, other.id);
  expect((await other.processMessage("Hi")).response).toBe("At once.");
  release.open();
  for (const turn of slow) expect((await turn.result()).response).toBe("At last.");
  const keyOf = async ({ id }) =>
    (await temporal.workflow.getHandle(`session/${id}`).describe()).raw.workflowExecutionInfo?.priority?.fairnessKey;
  const keys = await Promise.all([sessions[0], sessions[1], other].map(keyOf));
  expect(keys).toEqual([expect.stringMatching(/\w/), keys[0], expect.not.stringContaining(keys[0])]);
  expect(keys[2]).toBeTruthy();
});

test("calls under which workers have died run apart from each other and from innocent ones", async () => {
  const quarantine = new Quarantine();
  const running = new Set<string>();
  const together = new Set<string>();
  const run = (name: string, tool: string, crashes: number) =>
    quarantine.run({ tool, crashes }, new AbortController().signal, async () => {
      together.add([...running.add(name)].sort().join("+"));
      await new Promise((resolve) => setTimeout(resolve, 150));
      running.delete(name);
    });

  const first = [run("new", "a", 0), run("once", "b", 1), run("a1", "a", 2), run("a2", "a", 2), run("b", "b", 2)];
  await vi.waitUntil(() => running.has("a1"), { interval: 5, timeout: 30_000 });
  await Promise.all([...first, run("later", "a", 0), run("k1", "a", 4), run("k2", "a", 4)]);

  expect([...together].filter((names) => names.includes("+"))).toEqual(["new+once", "a1+a2"]);
});

test("the application's own errors and exits end the process as they always did", () => {
  const module = new URL("../../dist/activities/step/stray-errors.js", import.meta.url);
  const endOf = (own: string) => {
    const script = `import { catchStrays } from "${module}";
      const { emit } = process;
      catchStrays({ onError: () => console.log("contained"), isRunning: () => true }, () => void Promise.reject(1));
      process.emit = emit;
      setTimeout(() => { ${own} });`;
    const { status, stdout, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", script]);
    return [status, `${stdout}`.trim(), /Error: own/.test(`${stderr}`)];
  };

  expect(endOf('Promise.reject(new Error("own"))')).toEqual([1, "contained", true]);
  expect(endOf('throw new Error("own")')).toEqual([1, "contained", true]);
  expect(endOf('process.on("unhandledRejection", () => process.exit(7)); Promise.reject(2)')).toEqual([
    7,
    "contained",
    false,
  ]);
});

test("a tool's progress stops being stored at the limit, and says so", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const stored: string[] = [];
  const tx = { emit: (_turnId, { text }) => stored.push(text) };
  const scope = { envValues: new Map(), secrets: {}, assistant: {} };
  const progress = new Progress({ scope, step: {}, write: async (work) => work(tx, { holder: "me" }) }, "me");

  for (let count = 1; count <= LIMITS.progressReports + 500; count++) {
    progress.report(`${count}`);
    if (count % 50 === 0) await vi.advanceTimersByTimeAsync(100);
  }
  progress.emitRest(tx);

  expect(stored.slice(-2)).toEqual([
    `${LIMITS.progressReports}`,
    expect.stringContaining("further progress is not shown"),
  ]);
  expect(stored).toHaveLength(LIMITS.progressReports + 1);
});

test("the approvals that a workflow holds stay within their limit, while state() shows them whole", async () => {
  const { waitBytes } = LIMITS;
  // The built package has its own copy of the limits.
  const { LIMITS: live } = await import("../../dist/protocol/limits.js");
  live.waitBytes = 3000;
  onTestFinished(() => void Object.assign(live, { waitBytes }));
  const note = "x".repeat(1500);
  const sign = tool("sign", () => "signed", { input: z.object({ note: z.string() }), needsApproval: true });
  const app = await startApp({
    model: ({ model }) =>
      model === "lead" ? calls("clerk", { task: "Sign" }) : calls(...Array(3).fill(["sign", { note }])),
    assistants(provider) {
      const clerk = createAssistant({ name: "clerk", model: "clerk", provider, tools: [sign] });
      return [createAssistant({ name: "lead", model: "lead", provider, memory: false, tools: [asTool(clerk)] })];
    },
  });
  const session = await app.session();
  await session.send("Go");
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);

  await expect
    .poll(async () => (await workflow.query("state")).pendingApprovals, { timeout: 60_000 })
    .toMatchObject(Array(3).fill({ tool: "sign", input: "", inputCut: true }));
  expect((await session.state()).pendingApprovals).toMatchObject(Array(3).fill({ input: { note } }));
});
