import { randomBytes } from "node:crypto";
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { type PayloadCodec, RawValue } from "@temporalio/common";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { connect, createAssistant, everloopPlugin } from "everloop";
import { startScriptedModel } from "everloop/testing";
import { expect, inject, onTestFinished, test } from "vitest";
import { uniqueId } from "../support/app.js";
import { freshDatabaseUrl } from "../support/database.js";
import { greeting } from "./greeting-loop.js";
import { historyText } from "./support.js";

const logger = new DefaultLogger("ERROR");
Runtime.install({ logger });

const pathOf = (file: string) => fileURLToPath(new URL(`./own-worker/${file}`, import.meta.url));
const activities = { price: async () => 7 };
const reverse: PayloadCodec["encode"] = async (payloads) =>
  payloads.map(({ metadata, data }) => ({ metadata, data: data && Buffer.from(data).reverse() }));

async function setUp(shared: { encryptionKeys?: string[] } = {}) {
  const temporal = { address: inject("temporalAddress") };
  const model = await startScriptedModel(() => "Hello.");
  const [taskQueue, databaseUrl] = [uniqueId("orders"), freshDatabaseUrl()];
  const common = { model: "gpt-4o", provider: model.provider, memory: false } as const;
  const assistants = [
    createAssistant({ name: "helper", ...common }),
    createAssistant({ name: "greeter", ...common, loop: greeting }),
  ];
  const everloop = await connect({ databaseUrl, taskQueue, temporal, ...shared });
  const [connection, plain] = [await NativeConnection.connect(temporal), await Connection.connect(temporal)];
  onTestFinished(async () => {
    await Promise.all([everloop.close(), model.close(), connection.close(), plain.close()]);
  });
  const plugin = everloopPlugin({ assistants, databaseUrl, ...shared });
  return { everloop, plain, plugin, options: { connection, taskQueue, activities, plugins: [plugin] } };
}

/** Sends a signal that no converter can read, between the turns of a custom loop. */
async function expectSessionsToWork({ everloop, plain }: Awaited<ReturnType<typeof setUp>>) {
  const session = await everloop.startSession("greeter", uniqueId());
  expect((await session.processMessage("Hi")).response).toBe("What is your name?");
  const broken = RawValue.fromPayload({ metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from("{") });
  await new Client({ connection: plain }).workflow.getHandle(`session/${session.id}`).signal("approval", broken);
  await session.processMessage("Ada");
  expect((await session.processMessage("tea")).response).toBe("Ada likes tea.");
  expect(await session.state()).toMatchObject({ lastTurn: { response: "Ada likes tea." } });
  expect(await (await everloop.startSession("helper", uniqueId())).processMessage("Hi")).toMatchObject({
    response: "Hello.",
  });
  return session;
}

test("a worker of one's own runs sessions and loops beside its workflows, each with its own codec", async () => {
  const app = await setUp({ encryptionKeys: [randomBytes(32).toString("base64")] });
  const dataConverter = {
    payloadConverterPath: pathOf("converter.cjs"),
    payloadCodecs: [{ encode: reverse, decode: reverse }],
  };
  const worker = await Worker.create({ ...app.options, workflowsPath: pathOf("workflows.ts"), dataConverter });
  const own = new Client({ connection: app.plain, dataConverter });

  await worker.runUntil(async () => {
    const start = { taskQueue: app.options.taskQueue, workflowId: uniqueId("quote"), args: ["Tea"] };
    expect(await own.workflow.execute("quote", start)).toBe("Tea is 7");
    const session = await expectSessionsToWork(app);
    expect(await historyText(own, `session/${session.id}`)).not.toContain("What is your name?");
    expect(await app.everloop.workers()).toHaveLength(1);

    await app.everloop.schedule("tick", { cron: "@every 1s", assistant: "helper", text: "Hi" });
    const copy = own.schedule.getHandle(`everloop/${app.options.taskQueue}/tick`);
    const firstAction = async () => (await copy.describe()).info.recentActions[0]?.action.workflow.workflowId;
    await expect.poll(firstAction, { timeout: 60_000 }).toBeDefined();
    await own.workflow.getHandle(`${await firstAction()}`).result();
    expect(await app.everloop.getSchedule("tick")).toHaveProperty("lastRun.sessionId");
    await app.everloop.unschedule("tick");
  });

  expect(await app.everloop.workers()).toEqual([]);
});

test("a bundle that is built ahead of time gets sessions and loops from the same plugin", async () => {
  const app = await setUp();
  const workflowsPath = pathOf("workflows.ts");
  const workflowBundle = await bundleWorkflowCode({ workflowsPath, plugins: [app.plugin], logger });
  const worker = await Worker.create({ ...app.options, workflowBundle });

  await worker.runUntil(expectSessionsToWork(app));
});

test("an activity that has the name of one of Everloop's is refused, not replaced", async () => {
  const { options } = await setUp();
  const mine = { workflowsPath: pathOf("workflows.ts"), activities: { compact: async () => {} } };

  await expect(Worker.create({ ...options, ...mine })).rejects.toThrow(/named compact too. Rename yours/);
});

test("a freeze cannot trip Temporal's deadlock timer, which stays on only where a custom loop could spin", async () => {
  const connection = await NativeConnection.connect({ address: inject("temporalAddress") });
  onTestFinished(() => connection.close());
  const timerWith = async (loop?: typeof greeting) => {
    const provider = { baseURL: "http://127.0.0.1:1/v1" };
    const assistants = [createAssistant({ name: "helper", model: "gpt-4o", provider, loop })];
    const plugins = [everloopPlugin({ assistants, databaseUrl: freshDatabaseUrl() })];
    const worker = await Worker.create({ connection, taskQueue: uniqueId("timer"), plugins });
    return worker.runUntil(async () => worker.options.isolateExecutionTimeoutMs);
  };

  expect([await timerWith(), await timerWith(greeting)]).toEqual([24 * 86_400_000, 5000]);
});
