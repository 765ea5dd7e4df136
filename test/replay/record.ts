// Adds today's histories to test/fixtures/histories. Those that are there stay: running sessions still have them.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { asTool, createAssistant } from "everloop";
import { calls, fails, stalls } from "everloop/testing";
import { expect, test } from "vitest";
import { interview, strategies } from "../fixtures/loops/interview.js";
import { approvalOf, obedient, sessionAt, shop, storeWithoutSignal } from "../production/accidents.js";
import { eventOf, gate, rollOver, startApp, tool } from "../support/app.js";
import { historyText } from "./history-text.js";

type App = Awaited<ReturnType<typeof startApp>>;

const bundle = readFileSync(new URL("../../dist/worker/workflow-bundle.cjs", import.meta.url));
const version = createHash("sha256").update(bundle).digest("hex").slice(0, 8);

async function record(app: App, name: string, sessionId: string) {
  const text = await historyText(await app.temporal(), sessionId);
  writeFileSync(new URL(`../fixtures/histories/${version}-${name}.json.gz`, import.meta.url), gzipSync(text));
}

test("parallel tools, an approval, a steer, a compaction, a reminder and a rollover", async () => {
  const tools = [
    tool("large", () => "word ".repeat(3000)),
    tool("quick", () => "ok", { local: true }),
    tool("guarded", () => "ran", { needsApproval: true, approvalTimeout: "1 day" }),
    tool("remind", (_input, { schedule }) => schedule({ text: "Wake up", at: new Date(Date.now() + 500) })),
  ];
  const app = await startApp({
    model: [
      calls(["large"], ["quick"], ["guarded"]),
      calls("large"),
      calls("large"),
      calls("remind"),
      "Done.",
      "Awake.",
    ],
    assistant: { tools, contextTokens: 1000, memory: true },
  });
  const session = await app.session();
  const turn = await session.send("Go");
  const { approval } = await eventOf(turn, "approval.requested");
  await session.send("Faster", { mode: "steer" });
  await rollOver(await app.temporal(), session.id);
  await session.approve(approval.id);
  await eventOf(turn, "context.compacted");
  await eventOf(session, "turn.finished", ({ response }) => response === "Awake.");
  await session.close();
  await record(app, "tools", session.id);
});

test("plain signals, a cancel, an interrupt, an edit, a failure and its retry", async () => {
  const app = await startApp({ model: [stalls("One"), stalls("Two"), "Three.", fails(401), "Four."] });
  const session = await app.session();
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);
  for (const message of [{ id: "a", text: "One" }, { id: "bad" }, { id: "b", text: "Two" }])
    await workflow.signal("message", message);
  await app.model.waitForRequest(1);
  const edited = session.addMessages([{ role: "user", content: "Note" }]);
  await (await session.send("Dropped")).cancel();
  await session.cancel();
  await app.model.waitForRequest(2);
  await session.processMessage("Three", { mode: "interrupt" });
  await edited;
  const failing = await session.send("Four");
  await expect(failing.result()).rejects.toThrow();
  await (await failing.retry()).result();
  await record(app, "control", session.id);
});

test("a turn that rolls over by its length", async () => {
  const app = await startApp({
    model: ({ step }) => (step < 90 ? calls("work") : "Done."),
    assistant: { tools: [tool("work", () => "ok")], maxSteps: 100 },
  });
  const session = await app.session();
  await session.processMessage("Go");
  await record(app, "long-turn", session.id);
});

test("a delegate that needs an approval, and one that is cancelled", async () => {
  const asked = gate();
  const app = await startApp({
    model: [
      calls("buyer", { task: "Buy" }),
      calls("buy"),
      "Bought.",
      "Done.",
      calls("buyer", { task: "Wait" }),
      () => asked.open() ?? stalls(),
    ],
    assistants: (provider) => {
      const buyer = createAssistant({
        name: "buyer",
        model: "m",
        provider,
        tools: [tool("buy", () => "ok", { needsApproval: true })],
      });
      return [createAssistant({ name: "lead", model: "m", provider, tools: [asTool(buyer)], memory: false })];
    },
  });
  const session = await app.session();
  const turn = await session.send("Go");
  await session.approve((await eventOf(turn, "approval.requested")).approval.id);
  await turn.result();
  const cancelled = await session.send("Again");
  await asked;
  await cancelled.cancel();
  await cancelled.result();
  await session.close();
  await record(app, "delegating", session.id);
  await record(app, "delegate", (await eventOf(turn, "delegate.started")).sessionId);
});

test("a custom loop", async () => {
  const app = await startApp({
    model: [calls("clarify", { question: "Where to?" }), calls("accept", { goal: "Rome" }), "Fly."],
    assistant: { loop: interview, strategies },
  });
  const session = await app.session();
  await session.processMessage("A trip");
  await session.processMessage("Rome");
  await expect(session.processMessage("throw")).rejects.toThrow();
  await record(app, "loop", session.id);
});

test("a lost signal, and a wake while a call waits", async () => {
  const app = await startApp({ model: obedient, assistants: (provider) => [shop(provider)] });
  const session = await sessionAt(app.client, "call pay", "approval.requested");
  await storeWithoutSignal(app.settings.databaseUrl, session, "lost");
  const last = await session.send("last");
  await (await app.temporal()).workflow.getHandle(`session/${session.id}`).signal("wake");
  await session.approve(await approvalOf(session));
  await last.result();
  await record(app, "catch-up", session.id);
});
