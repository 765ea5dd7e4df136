// Performs "Backup and restore" of docs/deploying.md.

import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import type { Session } from "everloop";
import { expect, test } from "vitest";
import { interview, strategies } from "../fixtures/loops/interview.js";
import { eventOf, startApp } from "../support/app.js";
import { dialects, temporaryFolder } from "../support/database.js";
import { postgresBin } from "../support/postgres-server.js";
import { approvalOf, obedient, replyTo, sessionAt, shop } from "./accidents.js";

/** Takes a backup while workers run, and returns what restores it. */
function backUp(databaseUrl: string) {
  const backup = join(temporaryFolder(), "backup");
  if (databaseUrl.startsWith("file:")) {
    const file = databaseUrl.slice("file:".length);
    new Sqlite(file).exec(`VACUUM INTO '${backup}'`).close();
    return () => {
      for (const suffix of ["-wal", "-shm"]) rmSync(file + suffix, { force: true });
      copyFileSync(backup, file);
    };
  }
  const [server = "", schema] = databaseUrl.split("?schema=");
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(postgresBin ?? "", program), args, { stdio: "pipe" });
  run("pg_dump", "--format=custom", `--schema=${schema}`, `--file=${backup}`, server);
  return () => run("pg_restore", "--clean", "--if-exists", "--single-transaction", `--dbname=${server}`, backup);
}

test.each(dialects)("after a backup of %s is restored, every workflow yields to its rows", async (dialect) => {
  const app = await startApp({ dialect, model: obedient, assistants: (provider) => [shop(provider)] });
  const { client } = app;
  const before = await Promise.all([
    sessionAt(client, "Hi", "turn.finished"),
    sessionAt(client, "call pay", "approval.requested"),
    sessionAt(client, "call pay pay", "approval.requested"),
    sessionAt(client, "call pay", "approval.requested"),
  ]);
  const [idle, waiting, midTurn, signalled] = before;
  await waiting.send("behind");
  const restore = backUp(app.settings.databaseUrl);

  await eventOf(await idle.send("call pay"), "approval.requested");
  for (const session of [waiting, midTurn, signalled]) await session.approve(await approvalOf(session));
  await Promise.all([replyTo(waiting, "Re: behind"), replyTo(signalled, "paid")]);
  const { cursor } = await eventOf(midTurn, "approval.decided");
  await eventOf(midTurn, "approval.requested", (event) => event.cursor > cursor);
  const unknown = await sessionAt(client, "call pay", "approval.requested");
  await client.close();
  restore();
  const restored = await app.startWorker();
  const sessions = await Promise.all([...before, unknown].map(({ id }) => restored.startSession("helper", id)));
  const [wasIdle, wasWaiting, wasMidTurn, wasSignalled, wasUnknown] = sessions as [
    Session,
    Session,
    Session,
    Session,
    Session,
  ];

  await (await app.temporal()).workflow.getHandle(`session/${signalled.id}`).signal("message", { text: "new" });
  for (const session of [wasIdle, wasWaiting, wasUnknown]) await session.send("new");
  await wasMidTurn.send("new", { mode: "steer" });
  await eventOf(wasSignalled, "message.received", ({ text }) => text === "new");
  for (const session of [wasWaiting, wasMidTurn, wasSignalled]) await session.deny(await approvalOf(session));
  await Promise.all(sessions.map((session) => replyTo(session, "Re: new")));

  const outline = async (session: Session) =>
    (await session.getHistory()).map(({ role, content }) => (role === "user" ? content : role)).join();
  expect(await Promise.all(sessions.map(outline))).toEqual([
    "Hi,assistant,new,assistant",
    "call pay,assistant,tool,assistant,behind,assistant,new,assistant",
    "call pay pay,assistant,tool,new,assistant",
    "call pay,assistant,tool,assistant,new,assistant",
    "new,assistant",
  ]);
});

test("a loop that sleeps in a turn which the restored database lacks gives way to the next message", async () => {
  const app = await startApp({ assistant: { loop: interview, strategies } });
  const session = await app.session();
  const restore = backUp(app.settings.databaseUrl);
  await eventOf(await session.send("nap"), "text.delta");
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);
  const isAsleep = async () =>
    (await workflow.fetchHistory()).events?.some((event) => event.timerStartedEventAttributes);
  await expect.poll(isAsleep, { timeout: 60_000 }).toBe(true);
  await app.client.close();
  restore();
  const restored = await (await app.startWorker()).getSession(session.id);

  await restored.send("nap", { id: "again" });

  await eventOf(restored, "turn.started", ({ turnId }) => turnId === "again");
});
