import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../prisma/database.js";
import { runStatement } from "../../prisma/drivers/statements.js";
import { listRenewals, renewLease } from "../../prisma/store/leases.js";
import { gate } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

async function openWithNotes(url = freshDatabaseUrl("postgresql")) {
  const db = await openDatabase(`${url}&connection_limit=1`);
  onTestFinished(() => db.close());
  await db.write((tx) => runStatement(tx, "CREATE TABLE notes (session_id TEXT PRIMARY KEY)", []));
  const add = (tx, id) => runStatement(tx, "INSERT INTO notes VALUES (?)", [id]);
  const find = (id) => db.read((reader) => runStatement(reader, "SELECT * FROM notes WHERE session_id = ?", [id]));
  return { db, add, find };
}

/** Stands before the server. `edit` may change what that sends, and `cut` resets connections on the client's side only. */
async function startRelay(edit = (chunk) => chunk) {
  const url = new URL(freshDatabaseUrl("postgresql"));
  const target = { host: url.hostname, port: Number(url.port) };
  const pairs = [];
  const relay = createServer((near) => {
    const far = connect(target).on("error", () => near.destroy());
    near.on("error", () => {}).pipe(far);
    far.on("data", (chunk) => near.write(edit(chunk))).on("end", () => near.end());
    pairs.push({ near, far });
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const { far } of pairs) far.destroy();
    relay.close();
  });
  url.host = `127.0.0.1:${relay.address().port}`;
  const cut = () => Promise.all(pairs.map(({ near }) => near.closed || once(near.unpipe().destroy(), "close")));
  return { url: url.href, cut };
}

describe.skipIf(dialects.length < 2)("on PostgreSQL", () => {
  test("a write that nobody waited for fails its whole transaction, with its own error", async () => {
    const { db, add, find } = await openWithNotes();
    const twice = async (tx) => {
      await add(tx, "a");
      await add(tx, "a");
    };

    await expect(db.write(twice)).rejects.toThrow("duplicate key");
    await expect(db.write((tx) => twice(tx).then(() => tx.session.count()))).rejects.toThrow("duplicate key");
    expect(await find("a")).toEqual([]);
  });

  test("so does a read that leaves with the commit", async () => {
    const { db, add, find } = await openWithNotes();
    const failing = db.write(async (tx) => {
      runStatement(tx, "SELECT 1 / 0", []).catch(() => {});
      await add(tx, "a");
    });

    await expect(failing).rejects.toThrow("division by zero");
    expect(await find("a")).toEqual([]);
  });

  test("Prisma's client joins the open transaction, and neither works once that has ended", async () => {
    const { db, add, find } = await openWithNotes();
    const undone = db.write(async (tx) => {
      await add(tx, "a");
      await tx.$executeRaw`UPDATE notes SET session_id = 'b'`;
      throw new Error(JSON.stringify(await runStatement(tx, "SELECT * FROM notes", [])));
    });
    await expect(undone).rejects.toThrow('[{"session_id":"b"}]');

    const ended = await db.write(async (tx) => tx);
    await expect(add(ended, "b")).rejects.toThrow("has ended");
    await expect(ended.$executeRaw`INSERT INTO notes VALUES ('b')`).rejects.toThrow();
    expect(await find("b")).toEqual([]);
  });

  test("prepared statements go on after a newer release has added a column", async () => {
    const { db, add, find } = await openWithNotes();
    await db.write((tx) => add(tx, "a"));
    for (let read = 0; read < 3; read++) await find("a");
    const prepared = await db.read((reader) => runStatement(reader, "SELECT name FROM pg_prepared_statements", []));

    await db.write((tx) => runStatement(tx, "ALTER TABLE notes ADD COLUMN text TEXT", []));

    expect(prepared).toHaveLength(1);
    expect(await find("a")).toEqual([{ session_id: "a", text: null }]);
  });

  test("prepared statements go on after something has dropped them", async () => {
    const { db, add, find } = await openWithNotes();
    for (const id of ["a", "b", "c"]) await db.write((tx) => add(tx, id));

    await db.read((reader) => reader.$executeRaw`DEALLOCATE ALL`);
    await db.write((tx) => add(tx, "d"));

    expect(await find("d")).toHaveLength(1);
  });

  test("a connection that the server ends as it greets it does not end the process", async () => {
    const fields = Buffer.from("SFATAL\0C57P01\0Mterminating connection\0\0");
    const farewell = Buffer.concat([Buffer.from([69, 0, 0, 0, fields.length + 4]), fields]);
    let isStopping = false;
    const isReady = (chunk) => chunk.toString("latin1").endsWith("Z\0\0\0\x05I");
    const relay = await startRelay((chunk) =>
      isStopping && isReady(chunk) ? Buffer.concat([chunk, farewell]) : chunk,
    );
    const { db, find } = await openWithNotes(relay.url);
    // A read that fails costs its connection, so the next needs a new one.
    await expect(db.read((reader) => runStatement(reader, "SELECT 1 / 0", []))).rejects.toThrow();

    isStopping = true;
    await expect(find("a")).rejects.toMatchObject({ code: "DATABASE_UNAVAILABLE" });
    isStopping = false;

    expect(await find("a")).toEqual([]);
  });

  test("a worker keeps its lease while every connection of its pool is busy", async () => {
    const { db } = await openWithNotes();
    const done = gate();
    onTestFinished(() => done.open());
    const busy = db.write(async () => await done);

    await renewLease(db, "worker", []);

    expect(await listRenewals(db)).toMatchObject([{ workerId: "worker" }]);
    expect(await db.presence.isHeld("another")).toBe(false);
    done.open();
    await busy;
  });

  test("a worker gets its lock again while the server still has the connection that it lost", async () => {
    const relay = await startRelay();
    const { db } = await openWithNotes(relay.url);
    const holders = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objid::bigint = ?";
    const [{ key }] = await db.read((reader) =>
      runStatement(reader, "SELECT hashtextextended(?, 0) & 4294967295 AS key", [`everloop worker ${db.deploymentId}`]),
    );
    await db.presence.hold(db.deploymentId);

    await relay.cut();

    const renewAndCount = async () => {
      await renewLease(db, db.deploymentId, []);
      return db.read((reader) => runStatement(reader, holders, [key]));
    };
    await expect.poll(renewAndCount).toHaveLength(2);
    expect(await db.presence.isHeld(db.deploymentId)).toBe(true);
  });

  test("one read that fails spoils none that shared its round trip", async () => {
    const { db, find } = await openWithNotes();
    const broken = db.read((reader) => runStatement(reader, "SELECT 1 / 0", []));

    expect(await Promise.allSettled([find("a"), broken, find("b")])).toMatchObject([
      { value: [] },
      { reason: { message: "division by zero" } },
      { value: [] },
    ]);
  });
});
