import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Connection, Client as TemporalClient } from "@temporalio/client";
import { type Client, connect, type Session, startEverloop } from "everloop";
import { replay } from "everloop/testing";
import { describe, expect, inject, onTestFailed, onTestFinished, test } from "vitest";
import { type Dialect, runSql } from "../fixtures/releases/sql-text.js";
import { freshNamespace } from "../production/support.js";
import { collect, eventOf, rollOver } from "../support/app.js";
import { dialects, freshDatabaseUrl, temporaryFolder } from "../support/database.js";
import { fixture, jsonFixture, releases } from "./fixtures.js";
import { appFor, call, IMAGE, startModel } from "./state/app.js";
import { readEverything, readSession } from "./state/read.js";

async function restoreDatabase(release: string, dialect: Dialect) {
  const databaseUrl = freshDatabaseUrl(dialect);
  await runSql(databaseUrl, fixture(release, `${dialect}.sql.gz`).toString());
  return databaseUrl;
}

/** A home whose embedded Temporal holds the workflows, timers and open activities that the release left. */
function restoreHome(release: string, dialect: Dialect) {
  const home = temporaryFolder();
  mkdirSync(join(home, "temporal"));
  writeFileSync(join(home, "temporal/temporal.db"), fixture(release, `${dialect}-temporal.db.gz`));
  return home;
}

async function startToday(settings: object) {
  const model = await startModel("after");
  const { options, started } = appFor(model.provider, "after");
  const app = await startEverloop({ ...settings, ...options, drainTimeout: 100 });
  onTestFinished(() => app.close().then(model.close));
  return { app, model, started };
}

const replyTo = async (session: Session, id: string) => (await session.turn(id).result()).response;
const ask = async (session: Session, text: string) => (await session.processMessage(text)).response;

async function approveAndFinish(session: Session) {
  const { pendingApprovals } = await session.state();
  expect(pendingApprovals).toMatchObject([{ tool: "pay" }]);
  await session.approve(pendingApprovals[0]?.id as string);
  expect(await replyTo(session, "open")).toBe("Paid");
}

/** How each session must go on, by its id. */
const GOES_ON: Record<string, (session: Session) => Promise<unknown>> = {
  async tool(session) {
    const { text: idempotencyKey } = await eventOf(session, "tool.progressed");
    expect(await replyTo(session, "open")).toBe(`Finished ${idempotencyKey}`);
  },
  "tool-once": async (session) => expect(await replyTo(session, "open")).toBe("Reconciled"),
  stream: async (session) => expect(await replyTo(session, "open")).toBe("You said: stall"),
  unseen: async (session) => expect(await replyTo(session, "open")).toBe("You said: Anyone there?"),
  async approval(session) {
    await approveAndFinish(session);
    expect(await replyTo(session, "queued")).toBe("You said: And after that?");
  },
  "delegate-approval": approveAndFinish,
  "delegate-tool": async (session) => expect(await replyTo(session, "open")).toMatch(/^Finished /),
  loop: async (session) => expect(await ask(session, "tea")).toBe("Ada likes tea."),
  "loop-asleep": async (session) => expect(await replyTo(session, "open")).toBe("Awake."),
  async reminder(session) {
    const { messageId } = await eventOf(session, "reminder.scheduled", ({ dueAt }) => dueAt < "2070");
    expect(await replyTo(session, messageId)).toBe("You said: [Reminder] Stretch");
    expect(await ask(session, call(["list_reminders"]))).toMatch(/Retire.*2070-01-01T09:00/);
  },
  chat: async (session) => expect(await ask(session, call(["list_todos"]))).toContain("Buy milk"),
  "fork 世界/1": async (session) => expect(await ask(session, "Fork again")).toBe("You said: Fork again"),
  summarized: async (session) => expect(await ask(session, "Go on")).toBe("You said: Go on"),
  async large(session) {
    const { position: id } = (await session.historyPage()).find(({ message }) => message.role === "tool") ?? {};
    expect(await ask(session, call(["read_result", { id, offset: 200_000 }]))).toMatch(
      /^Characters 200000 .*\n.*report/s,
    );
  },
  troubled: async (session) => expect(await ask(session, "Back")).toBe("You said: Back"),
};

async function expectToGoOn({ app, model, started }: Awaited<ReturnType<typeof startToday>>) {
  const stuck = new Set(Object.keys(GOES_ON));
  onTestFailed(() => console.error("Sessions that had not gone on:", [...stuck]));
  await Promise.all(
    Object.entries(GOES_ON).map(async ([id, goOn]) => {
      await goOn(await app.getSession(id));
      stuck.delete(id);
    }),
  );

  const promptOf = (text: string) =>
    JSON.stringify(model.requests.find(({ userText }) => userText.endsWith(text))?.messages);
  expect(promptOf("Fork again")).toContain(IMAGE);
  expect(promptOf("Go on")).toContain("They spoke of walruses.");
  // Each open or approved call ran once, and no finished or at-most-once call ran again.
  expect(started.map((entry) => entry.split(" ").at(-1)).sort()).toEqual(["pay", "pay", "slow", "slow"]);
  const facts = async (query: string) => app.memory("ada").search(query, { filter: { kind: "fact" } });
  expect((await facts("Lisbon"))[0]?.content).toBe("User lives in Lisbon");
  expect((await facts("pet"))[0]?.content).toBe("User has a cat");
}

async function importAndRead(client: Client, lines: string[]) {
  return readSession(await client.importSession(lines));
}

describe.each(releases)("what %s left", (release) => {
  describe.each(dialects)("on %s", (dialect) => {
    test("reads as it did, and goes on with its workflows after an upgrade", async () => {
      const settings = { databaseUrl: await restoreDatabase(release, dialect), home: restoreHome(release, dialect) };
      await using client = await connect(settings);
      expect(await readEverything(client)).toMatchObject(jsonFixture(release, `${dialect}-read.json.gz`));

      await expectToGoOn(await startToday(settings));
    });

    test("goes on from its database alone, on a Temporal that has never heard of it", async () => {
      const temporal = { address: inject("temporalAddress"), namespace: (await freshNamespace()).namespace };

      await expectToGoOn(await startToday({ databaseUrl: await restoreDatabase(release, dialect), temporal }));
    });

    test("can be replayed and rewound, as far as its rows allow", async () => {
      const temporal = { address: inject("temporalAddress"), namespace: (await freshNamespace()).namespace };
      const { app, model } = await startToday({ databaseUrl: await restoreDatabase(release, dialect), temporal });
      const open = (id: string) => app.getSession(id);
      const [chat, summarized, loop] = [await open("chat"), await open("summarized"), await open("loop")];
      const idAt = async (session: Session, index: number) => (await session.turns()).at(index)?.id as string;
      const promptOf = async (session: Session, text: string) =>
        JSON.stringify(await session.turn((await session.processMessage(text)).id).request(0));

      const { turns } = await replay(
        [chat, await open("delegated")],
        appFor(model.provider, "after").options.assistants,
      );
      expect(turns.map(({ failures }) => failures)).toEqual([[], [], [], [], [], []]);

      const { acted } = await chat.rewind(await idAt(chat, 2));
      expect(acted.map(({ tool }) => tool).sort()).toEqual(["add_todo", "note", "picture"]);
      expect(await ask(chat, call(["list_todos"]))).not.toContain("Buy milk");
      await chat.rewind("first");
      expect(await chat.getHistory()).toEqual([]);
      expect(JSON.stringify(await chat.memory.list())).not.toContain("Lisbon");

      await summarized.rewind(await idAt(summarized, 1));
      expect(await promptOf(summarized, "Go on")).toMatch(/^(?!.*(spoke of walruses|"1 walrus)).*"0 walrus/s);
      expect((await (await loop.edit(await idAt(loop, 1), "Grace")).result()).response).toBe("What is your name?");

      const reminder = await open("reminder");
      await reminder.rewind(await idAt(reminder, 0));
      expect(await ask(reminder, call(["list_reminders"]))).not.toContain("Retire");
    });

    test("as exports is imported whole, and is still whole when exported again", async () => {
      await using first = await connect({ databaseUrl: freshDatabaseUrl(dialect) });
      await using second = await connect({ databaseUrl: freshDatabaseUrl(dialect) });

      for (const { lines, read } of jsonFixture(release, "exports.json.gz")) {
        // An import counts as activity.
        delete read.info.updatedAt;
        expect(await importAndRead(first, lines)).toMatchObject(read);
        const again = await collect((await first.getSession(read.info.id)).export());
        expect(await importAndRead(second, again)).toMatchObject(read);
      }
    });
  });
});

test("a plain Temporal client can still use every signal, and the query", async () => {
  const temporal = { address: inject("temporalAddress"), namespace: (await freshNamespace()).namespace };
  const { app } = await startToday({ databaseUrl: freshDatabaseUrl(), temporal });
  const connection = await Connection.connect(temporal);
  onTestFinished(() => connection.close());
  const plain = new TemporalClient({ connection, namespace: temporal.namespace });
  const workflow = await plain.workflow.signalWithStart("session", {
    workflowId: "session/plain",
    taskQueue: "everloop",
    args: [{ assistant: "helper", userId: "ada" }],
    signal: "message",
    signalArgs: [{ id: "first", text: call(["pay"]), mode: "queue" }],
  });
  const state = () => workflow.query<{ pendingApprovals: { id: string }[] }>("state");
  const waiting = {
    status: "waiting",
    queued: 0,
    turn: { id: "first", step: 0 },
    pendingApprovals: [{ tool: "pay", input: {} }],
  };
  await expect.poll(state, { timeout: 100_000 }).toMatchObject(waiting);
  const session = await app.getSession("plain");
  expect(session.userId).toBe("ada");

  await rollOver(plain, "plain");
  await workflow.signal("approval", { id: (await eventOf(session, "approval.requested")).approval.id, approved: true });
  expect(await replyTo(session, "first")).toBe("Paid");

  for (const [id, payload] of Object.entries({ running: {}, named: { turnId: "named" } })) {
    await workflow.signal("message", { id, text: call(["pay"]) });
    await eventOf(session, "approval.requested", ({ turnId }) => turnId === id);
    await workflow.signal("cancel", payload);
    expect((await session.turn(id).result()).outcome).toBe("cancelled");
  }
  const idle = {
    status: "idle",
    turn: null,
    usage: { totalTokens: expect.any(Number) },
    lastTurn: { id: "named", outcome: "cancelled" },
  };
  await expect.poll(state, { timeout: 100_000 }).toMatchObject(idle);

  // Clients of a release send "nudge", which has no effect that a caller can see.
  const { definition } = await workflow.query<{ definition: object }>("__temporal_workflow_metadata");
  expect(definition).toMatchObject({
    signalDefinitions: expect.arrayContaining([expect.objectContaining({ name: "nudge" })]),
  });
  await workflow.signal("close");
  await workflow.result();
});
