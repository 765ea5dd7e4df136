import { describe, expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../prisma/database.js";
import { runStatement } from "../../prisma/drivers/statements.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

async function openWithNotes() {
  const db = await openDatabase(`${freshDatabaseUrl("postgresql")}&connection_limit=1`);
  onTestFinished(() => db.close());
  await db.write((tx) => runStatement(tx, "CREATE TABLE notes (session_id TEXT PRIMARY KEY)", []));
  const add = (tx, id) => runStatement(tx, "INSERT INTO notes VALUES (?)", [id]);
  const find = (id) => db.read((reader) => runStatement(reader, "SELECT * FROM notes WHERE session_id = ?", [id]));
  return { db, add, find };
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
