import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { asTool, connect, createAssistant } from "everloop";
import { createApp } from "everloop/server";
import { calls, fails } from "everloop/testing";
import { expect, test } from "vitest";
import { openPlainly } from "../fixtures/releases/sql-text.js";
import { callerOf, listen } from "../server/support.js";
import { collect, eventOf, startApp, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const TOKEN = "tok-3f9a1c77e2";

async function sealedTurns(databaseUrl: string) {
  const db = await openPlainly(databaseUrl);
  return (await db.query("SELECT id FROM turns WHERE options LIKE '%secrets%'").finally(db.close)).flat();
}

test.for(dialects)(
  "secrets reach the turn's hooks, tools and delegates on any worker, and are gone when it ends, on %s",
  async (dialect) => {
    const seen: Record<string, unknown> = {};
    const note = (name: string, options = {}) =>
      tool(name, (_input, { secrets }) => void Object.assign(seen, { [name]: secrets }), options);
    const app = await startApp({
      dialect,
      model: [
        calls("guarded"),
        calls("buyer", { task: "Buy" }),
        calls("buy"),
        "Bought.",
        "Done.",
        calls("later"),
        "Ok.",
      ],
      assistants: (provider) => {
        const buyer = createAssistant({ name: "buyer", model: "m", provider, tools: [note("buy")] });
        const tools = [note("guarded", { needsApproval: true }), note("later"), asTool(buyer)];
        const hooks = { beforeTurn: (_event, { secrets }) => void Object.assign(seen, { hook: seen.hook ?? secrets }) };
        return [createAssistant({ name: "lead", model: "m", provider, memory: false, tools, hooks })];
      },
    });
    const client = await app.connect();
    const session = await client.startSession("lead", (await app.session()).id);
    const turn = await session.send("Go", { id: "first", secrets: { token: TOKEN } });
    const { approval } = await eventOf(turn, "approval.requested");
    await session.send("Go", { id: "first", secrets: { token: "refreshed" } });
    await session.send("Also this", { mode: "steer", secrets: { pin: "1234" } });
    expect(await sealedTurns(app.settings.databaseUrl)).toContain("first");
    const folder = dirname(app.settings.databaseUrl.replace("file:", ""));
    for (const file of dialect === "sqlite" ? readdirSync(folder) : []) {
      expect(readFileSync(join(folder, file)).includes(TOKEN)).toBe(false);
    }

    await app.client.close();
    await app.startWorker();
    await session.approve(approval.id);
    await turn.result();
    await session.processMessage("Next");

    const own = { token: TOKEN };
    expect(seen).toEqual({ hook: own, guarded: own, buy: { ...own, pin: "1234" }, later: {} });
    expect(await sealedTurns(app.settings.databaseUrl)).toEqual([]);
    const history = await (await app.temporal()).workflow.getHandle(`session/${session.id}`).fetchHistory();
    const payloads = JSON.stringify(history, (_key, value) =>
      typeof value?.data === "string" ? atob(value.data) : value,
    );
    expect(payloads).toContain("turnId");
    expect(payloads + JSON.stringify([await collect(turn.events()), await collect(session.export())])).not.toContain(
      TOKEN,
    );
  },
);

test("a failed turn loses its secrets, and over HTTP a send and a retry get them from authorize", async () => {
  const app = await startApp({
    model: [fails(401), calls("length"), ({ toolResults }) => toolResults.join()],
    assistant: { tools: [tool("length", (_input, { secrets }) => secrets.token?.length)] },
  });
  const authorize = (request) => ({ userId: "ada", secrets: { token: request.headers.get("authorization").slice(7) } });
  const url = await listen(createApp(app.client, { authorize }));
  const session = await app.session({ userId: "ada" });

  await callerOf(url, TOKEN).post(`/sessions/${session.id}/messages`, { id: "a", text: "Go" });
  await expect(session.turn("a").result()).rejects.toMatchObject({ code: "MISSING_API_KEY" });
  expect(await sealedTurns(app.settings.databaseUrl)).toEqual([]);
  await callerOf(url, "short").post(`/sessions/${session.id}/turns/a/retry`);

  expect((await session.turn("a").result()).response).toBe("5");
});

test("a worker that lacks the sender's key fails the turn and names the setting", async () => {
  const app = await startApp();
  await using sender = await connect({
    ...app.settings,
    home: join(process.env.EVERLOOP_HOME, randomBytes(4).toString("hex")),
  });
  const session = await sender.getSession((await app.session()).id);

  await expect(session.processMessage("Go", { secrets: { token: TOKEN } })).rejects.toThrow("EVERLOOP_ENCRYPTION_KEYS");
  await expect(session.send("Go", { secrets: { token: 1 } })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  expect((await session.processMessage("Hi")).response).toBe("Hello.");
});
