import { randomUUID } from "node:crypto";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventOf, rollOver, startApp, thenEcho, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const input = z.object({ cents: z.number() });
const refund = tool("refund", ({ cents }) => `refunded ${cents}`, { input, needsApproval: ({ cents }) => cents > 100 });

test.each(dialects)(
  "parallel approvals survive a rollover and are decided once, with no worker up, on %s",
  async (dialect) => {
    const script = calls(["refund", { cents: 5 }], ["refund", { cents: 500 }], ["refund", { cents: 900 }]);
    const app = await startApp({ dialect, model: thenEcho(script), assistant: { tools: [refund] } });
    const session = await (await app.connect()).getSession((await app.session()).id);
    const turn = await session.send("Refund");
    const requested = (cents: number) =>
      eventOf(turn, "approval.requested", (event) => JSON.stringify(event.approval.input).includes(`${cents}`));
    const [small, large] = [(await requested(500)).approval, (await requested(900)).approval];
    const temporal = await app.temporal();

    await rollOver(temporal, session.id);
    const waiting = { status: "waiting", pendingApprovals: expect.arrayContaining([small, large]) };
    expect(await temporal.workflow.getHandle(`session/${session.id}`).query("state")).toMatchObject(waiting);
    await app.client.close();
    expect(await session.state()).toMatchObject({ ...waiting, stale: true });

    expect(await session.deny(large.id, "Too much")).toEqual({ approved: false });
    expect(await session.approve(large.id)).toEqual({ approved: false });
    await Promise.all([session.approve(small.id), session.approve(small.id)]);
    await app.startWorker();

    expect((await turn.result()).response).toBe(
      "refunded 5 | refunded 500 | Error: The user denied this call, so it did not run. Reason: Too much",
    );
  },
);

test("the input that runs is the input that was approved", async () => {
  const withDefault = z.object({ reference: z.string().default(() => randomUUID()) });
  const book = tool("book", ({ reference }) => reference, { input: withDefault, needsApproval: true });
  const app = await startApp({ model: thenEcho(calls("book")), assistant: { tools: [book] } });
  const session = await app.session();
  const turn = await session.send("Book");
  const { approval } = await eventOf(turn, "approval.requested");

  await (await app.temporal()).workflow
    .getHandle(`session/${session.id}`)
    .signal("approval", { id: approval.id, approved: true });

  expect({ reference: (await turn.result()).response }).toEqual(approval.input);
});

test("an approval that nobody decides in time expires, and is not called a denial", async () => {
  const send = tool("send", () => "sent", { needsApproval: true, approvalTimeout: 200 });
  const app = await startApp({ model: thenEcho(calls("send")), assistant: { tools: [send] } });

  expect((await (await app.session()).processMessage("Send")).response).toContain("Nobody decided in time");
  expect(await app.client.listApprovals()).toMatchObject([{ status: "expired" }]);
});

test("one session cannot decide another's approval", async () => {
  const app = await startApp({ model: thenEcho(calls("refund", { cents: 500 })), assistant: { tools: [refund] } });
  const [asking, other] = [await app.session(), await app.session()];
  const { approval } = await eventOf(await asking.send("Refund"), "approval.requested");

  await expect(other.approve(approval.id)).rejects.toMatchObject({ code: "APPROVAL_NOT_FOUND" });
  expect((await asking.state()).pendingApprovals).toEqual([approval]);
});
