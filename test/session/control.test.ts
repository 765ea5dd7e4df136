import { once } from "node:events";
import { calls, says, stalls } from "everloop/testing";
import { expect, test } from "vitest";
import { collect, eventOf, gate, startApp, streamedText, tool } from "../support/app.js";

test("a steer joins the running turn at its next step, and resolves to that turn's result", async () => {
  const finish = gate();
  const app = await startApp({
    model: [calls("search"), "Rome it is."],
    assistant: { tools: [tool("search", () => finish)] },
  });
  const session = await app.session();
  const turn = await session.send("Find a hotel");
  await eventOf(turn, "tool.started");

  const steer = await session.send("In Rome", { mode: "steer" });
  const events = collect(steer.events());
  finish.open();

  expect(await steer.result()).toEqual(await turn.result());
  expect(streamedText(await events)).toBe("Rome it is.");
  expect(app.model.requests[1]?.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "user"]);
  expect(await session.state()).toMatchObject({ status: "idle", queued: 0 });
});

test("a steer that comes too late opens its own turn, behind the queue", async () => {
  const finish = gate();
  const app = await startApp({ model: ({ userText }) => says(`Re: ${userText}`, { after: finish }) });
  const session = await app.session();
  await session.send("a");
  await app.model.waitForRequest(1);

  const later = [await session.send("b"), await session.send("c", { mode: "steer" })];
  await session.state();
  finish.open();

  expect(await Promise.all(later.map(async (turn) => (await turn.result()).response))).toEqual(["Re: b", "Re: c"]);
});

test("cancel closes the provider's socket, keeps the text that was seen, and leaves the queue", async () => {
  const app = await startApp({ model: [stalls("Once upon"), "Next."] });
  const session = await app.session();
  const [story, next] = [await session.send("A story"), await session.send("Next")];
  await eventOf(story, "text.delta", ({ text }) => text.includes("upon"));

  await session.cancel();

  expect(await story.result()).toMatchObject({ outcome: "cancelled", response: "Once upon" });
  await app.model.requests[0]?.closed;
  expect((await next.result()).response).toBe("Next.");
  expect((await session.getHistory()).map(({ content }) => content)).toEqual(["A story", "Once upon", "Next", "Next."]);
});

test("cancel aborts running tools, and gives every call a result", async () => {
  const aborted = gate<unknown>();
  const tools = [
    tool("quick", () => "done"),
    tool("slow", (_input, { signal }) => new Promise(() => aborted.open(once(signal, "abort")))),
    tool("guarded", () => "ran", { needsApproval: true }),
  ];
  const app = await startApp({ model: [calls(["quick"], ["slow"], ["guarded"]), "OK."], assistant: { tools } });
  const session = await app.session();
  const turn = await session.send("Go");
  await eventOf(turn, "tool.finished");
  await eventOf(turn, "tool.started", (event) => event.tool === "slow");
  const { approval } = await eventOf(turn, "approval.requested");
  expect(await session.getHistory()).toEqual([{ role: "user", content: "Go" }]);

  await turn.cancel();

  expect((await turn.result()).outcome).toBe("cancelled");
  await aborted;
  expect(await session.approve(approval.id)).toEqual({ approved: false, status: "withdrawn" });
  expect((await session.getHistory()).slice(2).map(({ content }) => content)).toEqual([
    "done",
    expect.stringContaining("outcome is unknown"),
    expect.stringContaining("before this call ran"),
  ]);
  expect((await session.processMessage("And now?")).response).toBe("OK.");
});

test("a cancelled message that was still queued never reaches the model", async () => {
  const finish = gate();
  const app = await startApp({ model: () => says("OK.", { after: finish }) });
  const session = await app.session();
  const [, second, third] = [await session.send("a"), await session.send("b"), await session.send("c")];

  await session.cancel(second.id);
  expect((await second.result()).outcome).toBe("cancelled");
  finish.open();

  await third.result();
  expect(app.model.requests.at(-1)?.messages.map(({ content }) => content)).toEqual(["a", "OK.", "c"]);
});

test("an interrupt cancels the running turn and goes before the queue, but its duplicate does not", async () => {
  const finish = gate();
  const app = await startApp({ model: [stalls("Paris is"), "Rome.", says("Queued.", { after: finish })] });
  const session = await app.session();
  const [first, queued] = [await session.send("Paris"), await session.send("Later")];
  await eventOf(first, "text.delta");

  expect((await session.processMessage("No, Rome", { id: "i", mode: "interrupt" })).response).toBe("Rome.");
  expect((await first.result()).outcome).toBe("cancelled");

  await app.model.waitForRequest(3);
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);
  await session.send("No, Rome", { id: "i", mode: "interrupt" });
  await workflow.signal("message", { id: "i", text: "No, Rome", mode: "interrupt" });
  await workflow.signal("message", { id: "i", text: "Other text", mode: "interrupt" });
  await eventOf(session, "warning.raised");
  finish.open();
  expect(await queued.result()).toMatchObject({ outcome: "completed", response: "Queued." });
});

test("cancel stops the new message, also when the workflow has not heard that the last one was answered", async () => {
  const report = gate();
  const app = await startApp({
    model: ["First.", stalls()],
    everloop: {
      activityInterceptors: [
        ({ info }) => ({
          inbound: { execute: (input, next) => next(input).finally(() => info.activityType === "callModel" && report) },
        }),
      ],
    },
  });
  const session = await app.session();
  await session.processMessage("One");
  const second = await session.send("Two");

  await session.cancel();
  await session.state();
  report.open();

  expect((await second.result()).outcome).toBe("cancelled");
});
