import { connect } from "everloop";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { userQuery } from "../../activities/tools/user-sql.js";
import { collect, gate, startApp, thenEcho, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const raise = (code: string) => `DO $$ BEGIN RAISE EXCEPTION 'mine' USING ERRCODE = '${code}'; END $$`;
const BAD = {
  sqlite: { query: ["DELETE FROM tasks"], commit: ["ATTACH '/no/such/folder/x.db' AS x"] },
  postgresql: {
    query: [raise("08006"), "SELECT pg_terminate_backend(pg_backend_pid())"],
    commit: [raise("40001"), raise("53100"), "SELECT pg_terminate_backend(pg_backend_pid())"],
  },
};
const EVERYWHERE = [
  'SELECT * FROM "SSL_orders"',
  'SELECT * FROM "Connection terminated"',
  "/* x */ commit",
  "BEGIN; COMMIT",
];

test.for(dialects)("a tool's SQL error is its own failure, whatever it looks like, on %s", async (dialect) => {
  const runs = [
    ...[...EVERYWHERE, "BEGIN", "SET TIME ZONE 9", ...BAD[dialect].query].map((sql) => (ctx) => ctx.query(sql)),
    ...[...EVERYWHERE, ...BAD[dialect].commit].map((sql) => (ctx) => ctx.commit((tx) => tx.execute(sql))),
    () => connect({ databaseUrl: `file:${import.meta.filename}/other.db` }),
  ];
  const tools = runs.map((run, index) => tool(`t${index}`, (_input, ctx) => run(ctx), { maxAttempts: 1 }));
  const app = await startApp({
    dialect,
    model: thenEcho(calls(...tools.map(({ name }) => [name]))),
    assistant: { tools },
    everloop: { logLevel: "error" },
  });
  const turn = await (await app.session()).send("Go");

  const started = (await collect(turn.events())).filter(({ type }) => type === "tool.started");

  expect(started).toHaveLength(tools.length);
  expect(app.model.requests[1]?.toolResults).toEqual(tools.map(() => expect.stringMatching(/^Error: The tool failed/)));
  expect(app.model.requests[1]?.toolResults.at(-1)).toContain("other.db cannot be used");
});

test.for(dialects)("a tool's own transaction and settings stay within its ctx.commit, on %s", async (dialect) => {
  const SETTINGS = ["SET search_path TO public", "set session time zone 'Asia/Tokyo'", "SET ROLE pg_monitor"];
  const isPostgres = dialect === "postgresql";
  const write = tool("write", (_input, { commit }) =>
    commit(async (tx) => {
      await tx.execute("CREATE TABLE notes (text TEXT)");
      for (const [text, end] of Object.entries({ dropped: "ROLLBACK", kept: "commit;" })) {
        await tx.execute`BEGIN`;
        await tx.execute`INSERT INTO notes VALUES (${text})`;
        await tx.execute(end);
      }
      if (!isPostgres) return "Asia/Tokyo";
      for (const setting of SETTINGS) await tx.execute(setting);
      return (await tx.query("SELECT current_setting('TimeZone') AS zone"))[0].zone;
    }),
  );
  const undone = tool(
    "undone",
    (_input, { commit }) =>
      commit(async (tx) => {
        for (const sql of ["BEGIN", "INSERT INTO notes VALUES ('undone')", "COMMIT"]) await tx.execute(sql);
        throw new Error("Too late");
      }),
    { maxAttempts: 1 },
  );
  const read = tool("read", (_input, { query }) => query("SELECT text FROM notes"));
  const app = await startApp({
    dialect,
    model: [calls("write"), calls("undone"), calls("read"), "Done."],
    assistant: { tools: [write, undone, read] },
    everloop: { logLevel: "error" },
  });
  const session = await app.session();

  await session.processMessage("Go");

  const results = (await session.getHistory()).filter(({ role }) => role === "tool").map(({ content }) => content);
  expect(results).toEqual(["Asia/Tokyo", "Error: The tool failed: Too late", '[{"text":"kept"}]']);
});

test.for(dialects)("afterTool sees a ctx.commit value outside the transaction, on %s", async (dialect) => {
  let screening = gate();
  const goOn = gate();
  const add = tool("add", (_input, { commit }) =>
    commit(async (tx) => {
      await tx.execute("CREATE TABLE IF NOT EXISTS notes (text TEXT)");
      await tx.execute("INSERT INTO notes VALUES ('a')");
      return (await tx.query("SELECT * FROM notes")).length;
    }),
  );
  const afterTool = async ({ result }) => {
    screening.open();
    await goOn;
    return { result: `${result} screened` };
  };
  const app = await startApp({
    dialect,
    model: thenEcho(calls("add")),
    assistant: { tools: [add], hooks: { afterTool } },
  });
  const session = await app.session();

  // A cancel needs the session's lock, and on SQLite the only writer.
  const cancelled = await session.send("Go");
  await screening;
  await cancelled.cancel();
  await cancelled.result();
  expect((await session.getHistory())[2]?.content).toMatch(/after this call had taken effect/);

  // The next worker finds the writes done, and only screens their result.
  screening = gate();
  const moved = await session.send("Again");
  await screening;
  const client = await app.connect();
  await app.client.close();
  goOn.open();
  await app.startWorker();
  expect((await (await client.getSession(session.id)).turn(moved.id).result()).response).toBe("2 screened");
});

test("one user's slow queries leave room for another's, and those of a call that has ended are dropped", async () => {
  const [slow, ended] = [gate(), new AbortController()];
  const ran: string[] = [];
  const $queryRawUnsafe = async (sql: string) => (ran.push(sql) && sql === "slow" ? slow.then(() => []) : []);
  const db = { dialect: "sqlite", read: (work) => work({ $queryRawUnsafe }) };

  const flood = Promise.allSettled(Array.from({ length: 10 }, () => userQuery(db, "eve", ended.signal)("slow")));
  await userQuery(db, "ann", new AbortController().signal)("quick");
  ended.abort();
  slow.open();
  await flood;

  expect(ran).toEqual(["slow", "slow", "quick"]);
});
