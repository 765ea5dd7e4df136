import { readFileSync } from "node:fs";
import type { Client } from "everloop";
import { calls, stalls } from "everloop/testing";
import { describe, expect, test, vi } from "vitest";
import { dump, runSql } from "../fixtures/releases/sql-text.js";
import { startServer } from "../server/support.js";
import { collect, eventOf, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";

const soon = { timeout: 60_000, interval: 200 };
const LONG_AGO = "'2020-01-01T00:00:00.000+00:00'";
const tools = [
  tool("remind", (_input, { schedule }) => schedule({ text: "Later", at: new Date(Date.now() + 86_400_000) })),
  tool("pay", () => "Paid.", { needsApproval: true }),
];
const model = ({ userText, step }) => {
  if (userText === "stall") return stalls("Hm");
  return step === 0 && tools.some(({ name }) => name === userText) ? calls(userText) : "Done.";
};
const idsOf = async (client: Client) => (await client.listSessions()).map(({ id }) => id).sort();

describe.each(dialects)("on %s", (dialect) => {
  test("sessions expire by their own ttl or the default, old events go, idle workflows end, and open work stays", async () => {
    const app = await startApp({ dialect, model, assistant: { tools } });
    const { settings } = app;
    const temporal = await app.temporal();
    const statusOf = async ({ id }) => (await temporal.workflow.getHandle(`session/${id}`).describe()).status.name;
    const [own, plain, kept, reminded, longer] = await Promise.all(
      [{ ttl: "1 day" }, {}, { ttl: "never" }, { ttl: "1 day" }, { ttl: "90 years" }].map((options) =>
        app.session(options as never),
      ),
    );
    const [abandoned, waiting, scheduled] = [
      await app.session(),
      await app.session({ ttl: "never" }),
      await app.session(),
    ];
    await Promise.all([own, plain, kept, longer].map((session) => session.processMessage("Hi", { id: "m1" })));
    await reminded.processMessage("remind");
    await waiting.processMessage("Hi");
    const [, { approval }] = await Promise.all(
      [abandoned, waiting].map(async (session) =>
        eventOf(await session.send("pay", { id: "pay" }), "approval.requested"),
      ),
    );
    await app.client.schedule(uniqueId(), {
      cron: "@yearly",
      assistant: "helper",
      text: "Hi",
      sessionId: scheduled.id,
    });
    await expect(kept.update({ ttl: 30 })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    const all = await idsOf(app.client);

    await runSql(
      settings.databaseUrl,
      `UPDATE sessions SET updated_at = ${LONG_AGO}, awake_since = ${LONG_AGO}, events_since = ${LONG_AGO};
       UPDATE sessions SET expires_at = ${LONG_AGO} WHERE expires_at IS NOT NULL; UPDATE events SET at = ${LONG_AGO}`,
    );
    await vi.waitFor(async () => expect(await idsOf(app.client)).toEqual(all.filter((id) => id !== own.id)), soon);
    expect([await statusOf(kept), (await kept.info()).prunedUpTo]).toEqual(["RUNNING", undefined]);

    await app.client.close();
    const client = await app.startWorker({ retention: { ttl: "30 days", events: "7 days", idleWorkflows: "1 hour" } });
    await vi.waitFor(async () => {
      expect(await idsOf(client)).toEqual([kept, reminded, longer, waiting, scheduled].map(({ id }) => id).sort());
      expect(await statusOf(kept)).toBe("COMPLETED");
    }, soon);
    expect([await statusOf(reminded), await statusOf(waiting)]).toEqual(["RUNNING", "RUNNING"]);

    const back = await client.getSession(kept.id);
    const { cursor, prunedUpTo, updatedAt } = await back.info();
    expect([prunedUpTo, updatedAt]).toEqual([cursor, "2020-01-01T00:00:00.000Z"]);
    await expect(collect(back.events({ after: 1 }))).rejects.toMatchObject({ code: "CURSOR_EXPIRED" });
    await expect(collect(back.turn("m1").events())).rejects.toMatchObject({ code: "CURSOR_EXPIRED" });
    const server = await startServer(client);
    expect((await server.call("GET", `/sessions/${kept.id}/events?after=1`)).status).toBe(410);
    expect((await back.processMessage("Hi", { id: "m1", onText() {} })).response).toBe("Done.");
    expect((await back.state()).status).toBe("idle");
    expect((await back.processMessage("Again", { id: "m2" })).response).toBe("Done.");
    expect(await eventOf(back, "message.received")).toMatchObject({ turnId: "m2" });
    expect(await back.getHistory()).toHaveLength(4);

    const open = await client.getSession(waiting.id);
    expect((await open.info()).prunedUpTo).toBeGreaterThan(0);
    await open.approve(approval.id);
    expect((await collect(open.turn("pay").events())).map(({ type }) => type)).toEqual(
      expect.arrayContaining(["message.received", "turn.finished"]),
    );
  });

  test("one call exports everything about a user, and one leaves nothing that names them", async () => {
    const app = await startApp({ dialect, model, assistant: { tools, memory: true } });
    const { client, settings } = app;
    const userId = "zanzibar";
    const [first, second] = [
      await app.session({ userId, tenantId: "acme", title: "Quokka care" }),
      await app.session({ userId }),
    ];
    const other = await app.session({ userId: "bob" });
    await Promise.all([first.processMessage("My quokka"), other.processMessage("Hi")]);
    await eventOf(first, "memory.updated");
    await eventOf(await first.send("pay"), "approval.requested");
    await second.processMessage("A slip about a quokka", { id: "slip" });
    await second.rewind("slip");
    await eventOf(await second.send("stall"), "text.delta");
    await second.send("Queued quokka");
    const memory = client.memory(userId);
    await memory.update((await memory.add("Has one quokka")).id, { content: "Has two quokkas" });
    await client.schedule(uniqueId(), { cron: "@yearly", assistant: "helper", text: "Feed the quokka", userId });
    const server = await startServer(client);

    const lines = (await (await server.send("GET", `/users/${userId}/export`)).text()).trimEnd().split("\n");
    const items = lines.map((line) => JSON.parse(line));
    for (const wanted of [
      { type: "session", id: first.id, title: "Quokka care" },
      { type: "message", message: { role: "user", content: "My quokka" } },
      { type: "unanswered", message: "stall" },
      { type: "unanswered", message: "Queued quokka" },
      { type: "takenBack", message: "A slip about a quokka" },
      { type: "takenBack.step", content: "Done." },
      { type: "approval", tool: "pay" },
      { type: "memory", content: "Has two quokkas" },
      { type: "memory.version", content: "Has one quokka" },
      { type: "schedule", text: "Feed the quokka" },
      { type: "usage", tenant: "acme", purpose: "memory" },
    ]) {
      expect(items).toContainEqual(expect.objectContaining(wanted));
    }
    expect([items[0].type, items.at(-1).type]).toEqual(["user", "user.end"]);
    expect(lines.join()).not.toContain(other.id);
    const spent = await client.usage({ tenantId: "acme" });

    expect((await server.call("DELETE", `/users/${userId}`)).status).toBe(204);

    expect(await idsOf(client)).toEqual([other.id]);
    expect(await client.usage({ tenantId: "acme", by: ["user"] })).toEqual([{ user: null, ...spent[0] }]);
    expect(await client.usage({ userId })).toMatchObject([{ totalTokens: 0 }]);
    expect(await dump(dialect, settings.databaseUrl)).not.toMatch(/zanzibar|quokka/i);
    if (dialect === "sqlite")
      expect(readFileSync(settings.databaseUrl.slice(5), "latin1")).not.toMatch(/zanzibar|quokka/i);
    expect(await collect(client.user(userId).export())).toHaveLength(2);
  });
});
