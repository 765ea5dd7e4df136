import { createAssistant } from "everloop";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventOf, startApp, thenEcho, tool } from "../support/app.js";
import { everloop } from "./command.js";

test("staff list, change and approve a call, complete it, hand over and take over, all by the command", async () => {
  const refund = tool("refund", undefined, {
    input: z.object({ cents: z.int() }),
    approver: "operator",
    external: true,
    output: z.object({ paid: z.boolean() }),
  });
  const app = await startApp({
    model: thenEcho(calls("refund", { cents: 900 })),
    assistants: (provider) =>
      ["triage", "billing"].map((name) =>
        createAssistant({ name, model: "m", provider, memory: false, tools: [refund] }),
      ),
  });
  const { databaseUrl, taskQueue, temporal } = app.settings;
  const env = {
    EVERLOOP_DATABASE_URL: databaseUrl,
    EVERLOOP_TASK_QUEUE: taskQueue,
    TEMPORAL_ADDRESS: temporal.address,
  };
  const run = async (...args: string[]) => {
    const { stdout, stderr } = await everloop(args, { env });
    return stdout + stderr;
  };
  const session = await app.session({ tenantId: "acme" });
  const turn = await session.send("Refund");
  const { id } = (await eventOf(turn, "approval.requested")).approval;

  expect(await run("approve", session.id, "--by", "desk 4", "--input", '{"cents":500}')).toBe(
    'Approved refund {"cents":500}\n',
  );
  await eventOf(turn, "call.requested");
  const [listed, misfit, handed] = await Promise.all([
    run("approvals", "--status", "approved", "--tenant", "acme"),
    run("complete", id, '{"paid":"yes"}'),
    run("handoff", session.id, "billing"),
  ]);
  expect(listed).toMatch(new RegExp(`^SESSION.*\n${session.id} +${id} +refund +desk 4 +{"cents":500}\n$`));
  expect(misfit).toMatch(/INVALID_ARGUMENT.*paid.*still waits/);
  expect(handed).toContain("billing answers");
  expect(await run("complete", id, '{"paid":true}', "--by", "bank")).toBe(`Completed ${id}.\n`);
  expect((await turn.result()).response).toMatch(/changed.*500.*\n{"paid":true}/);

  await run("pause", session.id, "--by", "desk 4");
  expect((await session.processMessage("Anyone?")).outcome).toBe("paused");
  await run("reply", session.id, "I am", "here.", "--by", "desk 4");
  expect(await run("resume", session.id)).toBe("billing answers again.\n");
  expect(await eventOf(session, "reply.sent")).toMatchObject({ text: "I am here.", by: "desk 4" });
  expect((await session.state()).paused).toBeUndefined();
});
