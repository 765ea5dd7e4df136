import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { connect, startEverloop } from "everloop";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { reindexMemory } from "../../dist/memory/reindex.js";
import { copyDatabase } from "../../dist/prisma/copy.js";
import { openDatabase } from "../../dist/prisma/database.js";
import { appFor, startModel } from "../fixtures/releases/app.js";
import { type Dialect, dump, openPlainly, runSql } from "../fixtures/releases/sql-text.js";
import { collect } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";
import { freshNamespace } from "./support.js";

const folder = new URL("../fixtures/releases/", import.meta.url);
const releases = readdirSync(folder).filter((name) => /^\d/.test(name));
const address = inject("temporalAddress");

/** With a namespace that has never heard of its sessions. */
async function restore(release: string, dialect: Dialect) {
  const databaseUrl = freshDatabaseUrl(dialect);
  await runSql(databaseUrl, readFileSync(new URL(`${release}/${dialect}.sql`, folder), "utf8"));
  const { namespace, plain } = await freshNamespace();
  return { databaseUrl, namespace, plain };
}

async function expectToGoOn(databaseUrl: string, namespace: string) {
  const model = await startModel();
  const app = await startEverloop({ databaseUrl, temporal: { address, namespace }, ...appFor(model.provider) });
  onTestFinished(() => app.close().then(model.close));

  const memory = app.memory("ada");
  const filter = { kind: "fact" } as const;
  expect((await memory.search("Lisbon", { filter }))[0]?.content).toBe("User lives in Lisbon");
  const [byMeaning] = await memory.search("pet", { filter });
  expect(byMeaning).toMatchObject({ content: "User has a cat", metadata: { topic: "animals" } });
  expect(JSON.stringify(await memory.history(byMeaning?.id as string))).toContain("User has a dog");

  const chat = await app.getSession("chat");
  expect((await chat.getHistory())[0]?.content).toMatch(/^I live in Lisbon\. Olá, 世界, it's .* \\ 🙂$/);
  expect((await collect(chat.turn("first").events())).at(-1)).toMatchObject({ type: "turn.finished" });
  expect(await chat.getEnv()).toEqual({ plan: "pro" });
  expect((await chat.processMessage("call list_todos {}")).response).toContain("Buy milk");

  const reminders = await (await app.getSession("reminder")).processMessage("call list_reminders {}");
  expect(reminders.response).toMatch(/Stretch.*2070-01-01T09:00/);

  expect((await (await app.getSession("loop")).processMessage("tea")).response).toBe("Ada likes tea.");

  const waiting = await app.getSession("approval");
  const { pendingApprovals } = await waiting.state();
  expect(pendingApprovals).toMatchObject([{ tool: "greet", input: { name: "Bob" } }]);
  await waiting.approve(pendingApprovals[0]?.id as string);
  expect((await waiting.turn("asks").result()).response).toContain("Bob");
  expect((await waiting.turn("queued").result()).response).toContain("And after that?");
}

describe.each(releases)("a database of %s", (release) => {
  test.for(dialects)("is opened, and its sessions go on, on %s", async (dialect) => {
    const { databaseUrl, namespace } = await restore(release, dialect);

    await expectToGoOn(databaseUrl, namespace);
  });
});

describe.skipIf(dialects.length < 2)("everloop copy", () => {
  function copy(source: string, databaseUrl: string, namespace: string) {
    const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
    const env = {
      ...process.env,
      EVERLOOP_DATABASE_URL: databaseUrl,
      TEMPORAL_ADDRESS: address,
      TEMPORAL_NAMESPACE: namespace,
    };
    const args = [main, "copy", source.replace(/^file:|everloop\.db$/g, "")];
    return promisify(execFile)(process.execPath, args, { env });
  }

  test("moves a home into PostgreSQL once, where its sessions go on and its reminders are set again", async () => {
    const stored = await restore("0.1.0", "sqlite");
    const databaseUrl = freshDatabaseUrl("postgresql");
    await runSql(
      stored.databaseUrl,
      `CREATE TABLE orders (id TEXT);
      WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 450)
      INSERT INTO tasks SELECT 'user ' || (i % 3), i, 'todo', i, 's', 'open', NULL, 'Filler', NULL FROM n`,
    );

    const elsewhere = { address, namespace: (await freshNamespace()).namespace };
    await using before = await connect({ databaseUrl: stored.databaseUrl, temporal: elsewhere });
    const schedule = await before.schedule("leap", { cron: "0 0 29 2 *", assistant: "helper", text: "Go" });

    const { stdout, stderr } = await copy(stored.databaseUrl, databaseUrl, stored.namespace);

    expect(stdout).toContain("Sessions: 4,");
    expect(stderr).toContain("were not copied: orders.");
    const target = await openPlainly(databaseUrl);
    expect(await target.query("SELECT COUNT(*) FROM tasks").finally(target.close)).toEqual([["451"]]);
    expect((await stored.plain.workflow.getHandle("session/reminder").describe()).status.name).toBe("RUNNING");
    await using after = await connect({ databaseUrl });
    expect(await after.listSchedules()).toEqual([schedule]);
    const { info } = await stored.plain.schedule.getHandle("everloop/everloop/leap").describe();
    expect(info.nextActionTimes[0]?.toISOString()).toBe(schedule.nextAt);

    const copied = await dump("postgresql", databaseUrl);
    await expect(copy(stored.databaseUrl, databaseUrl, stored.namespace)).rejects.toThrow("already holds data");
    expect(await dump("postgresql", databaseUrl)).toBe(copied);
    await expectToGoOn(databaseUrl, stored.namespace);
  });

  test("leaves the target empty when it fails, so that it can be run again", async () => {
    const source = await openDatabase((await restore("0.1.0", "sqlite")).databaseUrl);
    const target = await openDatabase(freshDatabaseUrl("postgresql"));
    onTestFinished(() => source.close().then(() => target.close()));
    const failLate = () => reindexMemory(target).then(() => Promise.reject(new Error("Temporal went away")));

    await expect(copyDatabase(source, target, failLate)).rejects.toThrow("Temporal went away");

    expect(await copyDatabase(source, target, () => reindexMemory(target))).toMatchObject({ sessions: 4 });
  });

  test("refuses a home that a worker is using", async () => {
    const { databaseUrl, namespace } = await restore("0.1.0", "sqlite");
    const app = await startEverloop({
      databaseUrl,
      taskQueue: "another",
      temporal: { address, namespace },
      assistants: [],
    });
    onTestFinished(() => app.close());

    await expect(copy(databaseUrl, freshDatabaseUrl("postgresql"), namespace)).rejects.toThrow("A worker is using");
  });
});
