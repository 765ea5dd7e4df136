import type { Client, ListOptions } from "everloop";
import { calls, fails, says } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { runSql } from "../fixtures/releases/sql-text.js";
import { collect, eventOf, gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";

async function idsOf(client: Client, options: ListOptions) {
  return (await client.listSessions(options)).map(({ id }) => id);
}

describe.each(dialects)("on %s", (dialect) => {
  test("sessions are found by tenant, metadata and any part of the id or the title, also after changes and forks", async () => {
    const { client, assistant, settings } = await startApp({ dialect });
    const [a, b, c, fork, copy] = ["a-Ticket", "b", "c", "d", "e"].map((name) => uniqueId(name));
    const metadata = { plan: "pro", seats: 3, owner: { first: "Ada", last: "L" } };
    const first = await client.startSession(assistant, a, {
      tenantId: "acme",
      title: " Refund for ÉCLAIRS ",
      metadata,
    });
    await client.startSession(assistant, b, {
      tenantId: "acme",
      title: '100% "sure"_東京の天気',
      metadata: { seats: "3" },
    });
    await client.startSession(assistant, c, { tenantId: "globex", title: "1000 refunds", metadata: { plan: "pro" } });

    for (const [options, ids] of [
      [{ tenantId: "acme" }, [a, b]],
      [{ tenantId: "acme", order: "recent" }, [b, a]],
      [{ search: "FUND" }, [a, c]],
      [{ search: "éclair  TICKET" }, [a]],
      [{ search: "fund", tenantId: "globex" }, [c]],
      [{ search: "100%" }, [b]],
      [{ search: '"sure"_' }, [b]],
      [{ search: "天気" }, [b]],
      [{ search: "_" }, [b]],
      [{ search: " " }, [a, b, c]],
      [{ search: "refunds éclairs" }, []],
      [{ metadata: { plan: "pro" } }, [a, c]],
      [{ metadata: { plan: "pro", seats: 3 } }, [a]],
      [{ metadata: { seats: "3" } }, [b]],
      [{ metadata: { owner: { last: "L", first: "Ada" } } }, [a]],
      [{ metadata: { plan: "pro" }, after: a }, [c]],
    ] as [ListOptions, string[]][]) {
      expect(await idsOf(client, options), JSON.stringify(options)).toEqual(ids);
    }

    const before = await first.info();
    expect(before).toMatchObject({ title: "Refund for ÉCLAIRS", metadata });
    await client.startSession(assistant, a, { tenantId: "acme", metadata: { plan: "pro" } });
    expect(await first.info()).toEqual(before);
    await first.update({ title: "Pastry", metadata: { plan: null, pinned: true } });
    expect(await eventOf(first, "session.updated")).toMatchObject({ title: "Pastry" });
    await first.fork(fork);
    await client.importSession(first.export(), { id: copy });
    expect(await idsOf(client, { search: "pastry", metadata: { pinned: true, seats: 3 } })).toEqual([a, fork, copy]);
    expect(await idsOf(client, { search: "refund" })).toEqual([c]);
    expect(await idsOf(client, { metadata: { plan: "pro" } })).toEqual([c]);
    await expect(first.update({ metadata: { big: "x".repeat(70_000) } })).rejects.toMatchObject({ code: "TOO_LARGE" });
    await first.erase();
    await client.startSession(assistant, a);
    expect(await idsOf(client, { search: "pastry" })).toEqual([fork, copy]);
    expect(await idsOf(client, { metadata: { pinned: true } })).toEqual([fork, copy]);

    // So many matches that they are found by walking the order, and not from a shortlist.
    const columns =
      "incarnation, assistant, user_id, template_params, cursor, next_position, edition, usage, memory_usage, depth, created_at, updated_at";
    const many = "WITH RECURSIVE n (i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 2100)";
    await runSql(
      settings.databaseUrl,
      `${many} INSERT INTO sessions (id, ${columns}) SELECT 'z' || i, ${columns} FROM n, sessions WHERE id = '${c}';
       INSERT INTO everloop_session_texts (session_id, text) SELECT id, id || ' refund' FROM sessions WHERE id LIKE 'z%';
       INSERT INTO everloop_session_labels SELECT id, label FROM sessions, everloop_session_labels WHERE id LIKE 'z%' AND session_id = '${c}'`,
    );
    const common = { search: "refund", metadata: { plan: "pro" }, order: "recent", limit: 2 } as const;
    const page = await client.listSessions(common);
    expect(page.map(({ id }) => id)).toEqual([c, "z1000"]);
    expect(await idsOf(client, { ...common, after: page[1] })).toEqual(["z1001", "z1002"]);
  });

  test("a list by status agrees with the session at each point of a turn", async () => {
    const [thinking, working, started] = [gate(), gate(), gate()];
    const pay = tool("pay", () => Promise.all([started.open(), working]), { needsApproval: true });
    const {
      client,
      model,
      session: start,
    } = await startApp({
      dialect,
      model: [calls("pay", {}, { after: thinking }), "Paid.", calls("pay")],
      assistant: { tools: [pay] },
    });
    const session = await start({ tenantId: "acme" });
    const expectStatus = async (wanted: string) => {
      expect((await session.info()).status).toBe(wanted);
      for (const status of ["idle", "running", "waiting"] as const) {
        expect(await idsOf(client, { status, tenantId: "acme" })).toEqual(status === wanted ? [session.id] : []);
      }
    };

    await expectStatus("idle");
    const turn = await session.send("Pay.");
    await model.waitForRequest();
    await expectStatus("running");
    thinking.open();
    const { approval } = await eventOf(turn, "approval.requested");
    await expectStatus("waiting");
    await session.approve(approval.id);
    await started;
    await expectStatus("running");
    working.open();
    await turn.result();
    await expectStatus("idle");
    const again = await session.send("Again.");
    await eventOf(again, "approval.requested");
    await again.cancel();
    await again.result();
    await expectStatus("idle");
  });
});

test("a model names a session once, tries again after a failure, and never replaces a given title", async () => {
  const renamed = gate();
  const titles = [fails(400, "No."), '**Title:** "Rome in May"\nI hope that helps.', says("Late", { after: renamed })];
  const {
    client,
    model,
    session: start,
  } = await startApp({
    assistant: { titles: { model: "small" } },
    title: () => titles.shift() ?? "Too many",
  });
  const [session, given, raced] = [await start(), await start({ title: "Mine" }), await start()];

  await given.processMessage("Hi");
  await session.processMessage("Hi");
  expect((await eventOf(session, "warning.raised")).message).toContain("No title was made");
  await session.processMessage("Plan Rome");
  expect(await eventOf(session, "session.updated")).toMatchObject({ title: "Rome in May" });
  await session.processMessage("More");
  await raced.processMessage("Racing");
  await model.waitForRequest(({ purpose, body }) => purpose === "title" && JSON.stringify(body).includes("Racing"));
  await raced.update({ title: "By hand" });
  renamed.open();
  await raced.close();

  const found = await Promise.all([session, given, raced].map(async (one) => (await one.info()).title));
  expect(found).toEqual(["Rome in May", "Mine", "By hand"]);
  expect(model.backgroundRequests.map((request) => request.model)).toEqual(["small", "small", "small"]);
  expect(await client.usage({ by: ["purpose", "model"] })).toMatchObject([
    { purpose: "title", model: "small" },
    { purpose: "turn", model: "gpt-4o" },
  ]);
  expect((await collect(session.export()))[0]).toContain("Rome in May");
});
