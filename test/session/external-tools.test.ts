import { asTool, createAssistant, ToolError } from "everloop";
import { createApp } from "everloop/server";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { callerOf, listen } from "../server/support.js";
import { eventOf, gate, rollOver, startApp, thenEcho, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const external = (name: string, options = {}, run?) => tool(name, run, { external: true, ...options });
const callOf = async (turn, name: string) =>
  (await eventOf(turn, "call.requested", ({ call }) => call.tool === name)).call;

test.for(dialects)(
  "an external call waits through a rollover, and is completed once with no worker up, on %s",
  async (dialect) => {
    const started: string[] = [];
    const output = z.object({ paid: z.boolean(), via: z.string().default("card") });
    const charge = external("charge", { output, timeout: "60 days", needsApproval: true }, (_input, ctx) =>
      started.push(ctx.callId),
    );
    const app = await startApp({ dialect, model: thenEcho(calls("charge")), assistant: { tools: [charge] } });
    const client = await app.connect();
    const session = await client.getSession((await app.session()).id);
    const turn = await session.send("Pay");
    const { id } = (await eventOf(turn, "approval.requested")).approval;
    await session.approve(id);
    await callOf(turn, "charge");
    const temporal = await app.temporal();
    await rollOver(temporal, session.id);
    const waiting = { status: "waiting", pendingApprovals: [], pendingCalls: [{ id, tool: "charge", input: {} }] };
    expect(await session.state()).toMatchObject(waiting);
    expect(await temporal.workflow.getHandle(`session/${session.id}`).query("state")).toMatchObject(waiting);
    await app.client.close();

    await expect(client.completeCall(id, { result: { paid: "yes" } })).rejects.toThrow(/paid.*still waits/);
    await expect(client.completeCall("nothing", { result: 1 })).rejects.toMatchObject({ code: "CALL_NOT_FOUND" });
    expect(await client.completeCall(id, { result: { paid: true } })).toEqual({ accepted: true, status: "completed" });
    expect(await client.completeCall(id, { error: "Declined" })).toEqual({ accepted: false, status: "completed" });
    await app.startWorker();

    expect((await turn.result()).response).toBe('{"paid":true,"via":"card"}');
    expect(started).toEqual([id]);
  },
);

test("a completion that overtakes run stands, and every other ending leaves an error and tells a late completion", async () => {
  const finish = gate();
  const tools = [
    external("early", {}, async (_input, { callId }) => {
      await app.client.completeCall(callId, { result: "first" });
      throw new ToolError("The line dropped");
    }),
    external("refused"),
    external("slow", { timeout: 1 }),
    external("broken", {}, () => Promise.reject(new ToolError("No such account"))),
    external("abandoned", {}, () => finish),
  ];
  const echo = ({ toolResults }) => toolResults.join("\n");
  const app = await startApp({
    model: [calls(["early"], ["refused"], ["slow"], ["broken"]), echo, calls("abandoned"), "Hi."],
    assistant: { tools },
  });
  const session = await app.session();
  const late = async (turn, name) =>
    (await app.client.completeCall((await callOf(turn, name)).id, { result: 1 })).status;

  const turn = await session.send("Go");
  await app.client.completeCall((await callOf(turn, "refused")).id, { error: "Declined" });
  expect((await turn.result()).response.split("\n")).toEqual([
    "first",
    "Error: Declined",
    expect.stringContaining("No result came within 1 ms"),
    "Error: No such account",
  ]);
  expect([await late(turn, "slow"), await late(turn, "broken")]).toEqual(["expired", "withdrawn"]);

  const interrupted = await session.send("Again");
  await callOf(interrupted, "abandoned");
  expect((await session.processMessage("Never mind", { mode: "interrupt" })).response).toBe("Hi.");
  expect(await late(interrupted, "abandoned")).toBe("withdrawn");
  finish.open();
});

test.for(dialects)(
  "over HTTP an end user settles only their own calls of tools that allow it, and staff the rest, on %s",
  async (dialect) => {
    const input = z.object({ cents: z.int() });
    const tools = [
      external("locate", { completer: "user" }),
      external("charge"),
      tool("refund", ({ cents }) => `Refunded ${cents}`, { input, approver: "operator" }),
      tool("mail", () => "Sent", { needsApproval: (_input, { userId }) => userId === "ada" }),
    ];
    const app = await startApp({
      dialect,
      model: thenEcho(calls(["locate"], ["charge"], ["refund", { cents: 900 }], ["mail"])),
      assistant: { tools },
    });
    const authorize = (request) => {
      const userId = request.headers.get("authorization").slice(7);
      return userId === "staff" || { userId };
    };
    const url = await listen(createApp(app.client, { authorize }));
    const [ada, eve, staff] = ["ada", "eve", "staff"].map((name) => callerOf(url, name));
    const session = await app.session({ userId: "ada", tenantId: "acme" });
    const turn = await session.send("Go");
    const approvalOf = async (name) =>
      (await eventOf(turn, "approval.requested", ({ approval }) => approval.tool === name)).approval.id;
    const [locate, charge] = [await callOf(turn, "locate"), await callOf(turn, "charge")].map(
      ({ id }) => `/calls/${id}`,
    );
    const [refund, mail] = [await approvalOf("refund"), await approvalOf("mail")].map(
      (id) => `/sessions/${session.id}/approvals/${id}`,
    );
    const first = await staff.get("/approvals?status=pending&tenantId=acme&limit=1");
    const second = await staff.get(`/approvals?status=pending&tenantId=acme&limit=1&after=${first.next}`);
    expect([...first.items, ...second.items].map(({ tool }) => tool).sort()).toEqual(["mail", "refund"]);
    expect([
      second.next,
      (await eve.get("/approvals")).items,
      await app.client.listApprovals({ tenantId: "other" }),
    ]).toEqual([null, [], []]);

    for (const [caller, path, body, status] of [
      [eve, locate, { result: "Oslo" }, 404],
      [ada, charge, { result: "paid" }, 403],
      [ada, refund, { approved: true }, 403],
      [ada, mail, { approved: true, input: {} }, 403],
      [staff, refund, { approved: true, input: { cents: "all" } }, 400],
      [ada, locate, { result: "Rome" }, 200],
      [staff, charge, { result: "paid" }, 200],
      [ada, mail, { approved: true, by: "the boss" }, 200],
      [staff, refund, { approved: true, input: { cents: 500 }, by: "desk 4", reason: "Half" }, 200],
    ]) {
      expect((await caller.call("POST", path, body)).status, JSON.stringify([path, body])).toBe(status);
    }

    expect((await turn.result()).response).toMatch(
      /^Rome \| paid \| \[.*changed.*"cents":500.*\]\nRefunded 500 \| Sent$/,
    );
    const decided = await app.client.listApprovals({ status: "approved" });
    expect(decided.sort((a, b) => a.tool.localeCompare(b.tool))).toMatchObject([
      { tool: "mail", by: "ada" },
      {
        tool: "refund",
        sessionId: session.id,
        by: "desk 4",
        reason: "Half",
        input: { cents: 900 },
        editedInput: { cents: 500 },
        decidedAt: expect.any(String),
      },
    ]);
    expect(await eventOf(turn, "approval.decided", ({ by }) => by === "desk 4")).toMatchObject({
      status: "approved",
      input: { cents: 500 },
    });
  },
);

test("a delegate's approval is decided at any level, and a later message to it leaves its parent's turn alone", async () => {
  const task = { task: "Buy" };
  const app = await startApp({
    model: [calls("middle", task), calls("buyer", task), calls("buy"), "Bought.", "Relayed.", "Done.", "More."],
    assistants: (provider) => {
      const assistant = (name, one) => createAssistant({ name, model: "m", provider, memory: false, tools: [one] });
      const buyer = assistant(
        "buyer",
        tool("buy", () => "ok", { needsApproval: true }),
      );
      return [assistant("lead", asTool(assistant("middle", asTool(buyer))))];
    },
  });
  const session = await app.session();
  const turn = await session.send("Go");
  const middle = await app.client.getSession((await eventOf(turn, "delegate.started")).sessionId);

  await middle.approve((await eventOf(turn, "approval.requested")).approval.id);
  const { usage } = await turn.result();
  const events = await turn.pastEvents();
  const later = await middle.processMessage("And then?");

  expect([(await turn.result()).usage, await turn.pastEvents()]).toEqual([usage, events]);
  expect((await session.state()).usage.totalTokens).toBe(usage.totalTokens + later.usage.totalTokens);
});
