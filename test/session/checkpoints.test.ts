import { LIMITS } from "everloop";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { gate, startApp, startKillableApp, thenEcho, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const module = new URL("./checkpoint-app.ts", import.meta.url);

test("a tool that is killed at page 5 of 10 goes on at page 5, and writes each page once", async () => {
  const app = await startKillableApp({ module, model: thenEcho(calls("crawl")), dialect: dialects.at(-1) });
  app.probe.hold("page 5");
  const turn = await (await app.session()).send("Go");
  await app.probe.waitFor("page 5");

  await app.worker.crashAndRestart();

  expect((await turn.result()).response).toBe("1,2,3,4,5,6,7,8,9,10");
  expect(app.probe.seen("page").map(({ page }) => page)).toEqual([1, 2, 3, 4, 5, 5, 6, 7, 8, 9, 10]);
});

test("after a deploy the next worker goes on from the checkpoint, and the old attempt can save no more", async () => {
  const [started, resumed, refused] = [gate(), gate(), gate<unknown>()];
  const long = tool("long", async (_input, ctx) => {
    if (ctx.lastCheckpoint) {
      resumed.open();
      await refused;
      return ctx.lastCheckpoint;
    }
    await ctx.checkpoint({ cursor: "a\0b" });
    started.open();
    await resumed;
    refused.open(await ctx.checkpoint("late").catch((error) => error));
  });
  const app = await startApp({ assistant: { tools: [long] }, model: thenEcho(calls("long")) });
  const { id } = await app.session();
  await (await app.client.getSession(id)).send("Go", { id: "m1" });
  await started;

  await app.client.close();
  const session = await (await app.startWorker()).getSession(id);

  expect((await session.turn("m1").result()).response).toBe('{"cursor":"a\\u0000b"}');
  expect(await refused).toMatchObject({ message: "This attempt has ended" });
});

test("a checkpoint keeps what came before it through a retry, and refuses what it cannot keep", async () => {
  const at = new Date(Date.now() + 3600_000);
  const tools = [
    tool("retries", async (_input, ctx) => {
      ctx.schedule({ text: `attempt ${ctx.attempt}`, at });
      if (ctx.attempt > 1) return [ctx.lastCheckpoint, ctx.env.get("kept"), ctx.env.get("lost") ?? "gone"];
      ctx.env.set("kept", "yes");
      for (const page of [1, 2, 3]) void ctx.checkpoint(page);
      ctx.env.set("lost", "yes");
      throw new Error("The service is down");
    }),
    tool("swallows", async (_input, ctx) => {
      ctx.commit((tx) => tx.execute`INSERT INTO missing VALUES (1)`);
      await ctx.checkpoint(1).catch(() => {});
      return "Done.";
    }),
    tool(
      "once",
      async (_input, ctx) => {
        await ctx.checkpoint("sent 2 of 3");
        throw new Error("Cut off");
      },
      { atMostOnce: true, reconcile: (_input, ctx) => ctx.lastCheckpoint },
    ),
    tool("large", (_input, ctx) => ctx.checkpoint("x".repeat(LIMITS.checkpointBytes))),
    tool("leaks", (_input, ctx) => ctx.checkpoint({ next: `/page/2?token=${ctx.secrets.token}` })),
    tool("hurries", (_input, ctx) => {
      for (;;) void ctx.checkpoint(1);
    }),
  ];
  const app = await startApp({
    assistant: { tools },
    model: thenEcho(calls(...tools.map(({ name }) => [name, {}] as [string, object]))),
    everloop: { logLevel: "silent" },
  });
  const session = await app.session();

  const { response } = await session.processMessage("Go", { secrets: { token: "s3cret-s3cret" } });

  expect(response.split(" | ")).toEqual([
    '[3,"yes","gone"]',
    expect.stringMatching(/^Error: The tool failed 3 times.*missing/s),
    "sent 2 of 3",
    expect.stringContaining("at most 1 MB"),
    expect.stringContaining("must not hold one of ctx.secrets"),
    expect.stringContaining("Await ctx.checkpoint"),
  ]);
  const waiting = (await session.turns()).filter(({ status }) => status === "scheduled");
  expect(waiting.map(({ message }) => message)).toEqual(["attempt 1", "attempt 2"]);
});
