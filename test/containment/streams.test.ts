import { says } from "everloop/testing";
import { expect, onTestFinished, test } from "vitest";
import { DeltaWriter } from "../../activities/step/delta-writer.js";
import { openDatabase } from "../../prisma/database.js";
import { sqlOn } from "../../prisma/sql.js";
import { EverloopError } from "../../protocol/errors.js";
import { eventOf, gate, startApp } from "../support/app.js";

test("a stream whose deltas cannot be written silences no other, and an outage silences none", async () => {
  const app = await startApp({ model: () => says(["Begun", gate()]) });
  const sessions = [await app.session(), await app.session(), await app.session()];
  for (const session of sessions) await eventOf(await session.send("Hi"), "text.delta");
  const db = await openDatabase(app.settings.databaseUrl);
  onTestFinished(() => db.close());
  const calls = await db.write(async (queries) => {
    const sql = sqlOn(queries, db.dialect);
    await sql.execute(`CREATE TRIGGER broken BEFORE INSERT ON events WHEN NEW.session_id = '${sessions[1].id}'
      BEGIN SELECT RAISE(ABORT, 'broken'); END`);
    return sql.query("SELECT session_id AS sessionId, turn_id AS turnId, step, holder FROM steps");
  });
  const write = db.write.bind(db);
  db.write = () => {
    db.write = write;
    return Promise.reject(new EverloopError("DATABASE_UNAVAILABLE", "Away for a moment"));
  };
  const writer = new DeltaWriter(db);
  const streams = calls.map((call) => writer.open(call));

  for (const text of ["first", "second"]) {
    for (const stream of streams) stream.push({ type: "text", text });
    for (const session of [sessions[0], sessions[2]])
      await eventOf(session, "text.delta", (event) => event.text === text);
  }

  const stored = await db.read((reader) =>
    sqlOn(reader, db.dialect).query("SELECT 1 FROM events WHERE type = 'text.delta'"),
  );
  expect(stored).toHaveLength(3 + 2 + 2);
});
