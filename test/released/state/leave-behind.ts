import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection, Client as TemporalClient } from "@temporalio/client";
import Sqlite from "better-sqlite3";
import { type Client, connect } from "everloop";
import { type Dialect, dump, runSql } from "../../fixtures/releases/sql-text.js";
import { historyText } from "../../replay/history-text.js";
import { startModel } from "./app.js";
import { finishSessions, openSessions } from "./fill.js";
import { readEverything, readSession } from "./read.js";

/** Each session's export, with what this release reads after importing it into an empty database. */
async function exportAll(client: Client, ids: string[], home: string) {
  await using empty = await connect({ home, databaseUrl: join(home, "imported.db") });
  const exports = [];
  for (const id of ids) {
    const lines = [];
    for await (const line of (await client.getSession(id)).export()) lines.push(line);
    exports.push({ lines, read: await readSession(await empty.importSession(lines)) });
  }
  return exports;
}

async function historiesOf(ids: string[], home: string) {
  const { port } = JSON.parse(readFileSync(join(home, "temporal/server.json"), "utf8"));
  const connection = await Connection.connect({ address: `127.0.0.1:${port}` });
  const temporal = new TemporalClient({ connection });
  const histories = [];
  for (const id of ids) histories.push(JSON.parse(await historyText(temporal, id)));
  await connection.close();
  return histories;
}

function checkpointed(file: string) {
  const db = new Sqlite(file);
  db.exec("PRAGMA journal_mode = DELETE");
  db.close();
  return readFileSync(file);
}

/** Runs the app on the embedded Temporal, kills its worker in the middle of its work, and returns what is left. */
export async function leaveBehind(dialect: Dialect, postgresUrl: string) {
  const home = mkdtempSync(join(tmpdir(), "everloop-release-"));
  const schema = `release_${process.pid}`;
  const server = new URL(postgresUrl);
  server.searchParams.set("schema", schema);
  const settings = { home, databaseUrl: dialect === "sqlite" ? `file:${join(home, "everloop.db")}` : server.href };

  await using model = await startModel("before");
  const client = await connect(settings);
  const worker = fork(new URL("./worker.ts", import.meta.url), [
    JSON.stringify({ provider: model.provider, settings }),
  ]);
  await once(worker, "message");
  await finishSessions(client);
  await openSessions(client);
  worker.kill("SIGKILL");
  await once(worker, "exit");
  await (await client.startSession("helper", "unseen")).send("Anyone there?", { id: "open" });

  const read = await readEverything(client);
  const exports = await exportAll(
    client,
    read.list.map(({ id }) => id),
    home,
  );
  // A fork has no workflow until it gets a message.
  const histories = await historiesOf(
    Object.keys(read.sessions).filter((id) => !id.startsWith("fork")),
    home,
  );
  await client.close();
  const left = {
    read,
    exports,
    histories,
    sql: await dump(dialect, settings.databaseUrl),
    temporal: checkpointed(join(home, "temporal/temporal.db")),
  };

  if (dialect === "postgresql") await runSql(settings.databaseUrl, `DROP SCHEMA ${schema} CASCADE`);
  rmSync(home, { recursive: true });
  return left;
}
