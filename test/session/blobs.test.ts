import { createHash, randomBytes } from "node:crypto";
import { connect, LIMITS, type Message } from "everloop";
import { createApp } from "everloop/server";
import { calls } from "everloop/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readLiveContext } from "../../activities/context/live-context.js";
import { createContextCache } from "../../activities/step/context-cache.js";
import { copyDatabase } from "../../prisma/copy.js";
import { openDatabase } from "../../prisma/database.js";
import { sqlOn } from "../../prisma/sql.js";
import { putBlob, readBlob, releaseBlobs, shareBlob, toBlob } from "../../prisma/store/blobs.js";
import { discardAbandonedDrafts } from "../../prisma/store/drafts.js";
import { readSession } from "../../prisma/store/scope.js";
import { requireSession } from "../../prisma/store/sessions.js";
import { collect, eventOf, gate, startApp, startKillableApp, tool, uniqueId } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

const MB = 2 ** 20;
const user = (content: string): Message => ({ role: "user", content });

async function open(url: string) {
  const db = await openDatabase(url);
  onTestFinished(() => db.close());
  const query = (sql: string) => db.read((reader) => sqlOn(reader, db.dialect).query<{ n: number }>(sql));
  const count = async (table: string) => Number((await query(`SELECT COUNT(*) AS n FROM ${table}`))[0]?.n);
  return { db, query, count };
}

describe.each(dialects)("on %s", (dialect) => {
  test("files and long results are stored once, and go with the last thing that points to them", async () => {
    const report = `\uFEFF${"résumé 😀 ".repeat(60_000)}`;
    const file = { name: "scan.bin", data: randomBytes(600_000) };
    const app = await startApp({
      dialect,
      assistant: { tools: [tool("report", () => report)] },
      model: ({ step }) => (step === 0 ? calls("report") : "Done."),
    });
    const { count, query } = await open(app.settings.databaseUrl);
    // The small ones are parts of requests.
    const large = () => query("SELECT digest FROM everloop_blobs WHERE size > 500000");
    const [ann, bob] = [await app.session(), await app.session()];
    for (const session of [ann, ann, bob]) await session.processMessage({ files: [file] });
    const history = await ann.getHistory();
    const fork = await ann.fork(uniqueId());
    const imported = await app.client.importSession(ann.export(), { id: uniqueId() });

    expect(history[2]?.content).toBe(report);
    expect(await large()).toHaveLength(2);
    expect(await query("SELECT 1 AS n FROM messages WHERE length(content) > 1000")).toEqual([]);
    await ann.erase();
    await bob.erase();
    expect([await fork.getHistory(), await imported.getHistory()]).toEqual([history, history]);
    await imported.erase();
    await fork.setHistory(history.slice(0, 1));
    expect(await large()).toHaveLength(1);
    await fork.erase();
    expect([
      await count("everloop_blobs"),
      await count("everloop_blob_chunks"),
      await count("everloop_blob_holds"),
    ]).toEqual([0, 0, 0]);
  });

  test("a blob is whole for whoever holds it, while others store and release the same bytes", async () => {
    const { db, count } = await open(freshDatabaseUrl(dialect));
    const blob = toBlob(randomBytes(300_000));
    const holder = { kind: "message", name: "0" } as const;
    const write = (sessionId: string, work) => db.write((queries) => work({ queries, dialect, sessionId }));
    const churn = async (id: string) => {
      for (let round = 0; round < 12; round++) {
        await write(id, (tx) => putBlob(tx, holder, blob));
        expect((await readSession(db, id, (scope) => readBlob(scope, blob))).equals(blob.bytes)).toBe(true);
        await write(id, (tx) => releaseBlobs(tx));
      }
    };

    await Promise.all(["a", "b", "c"].map(churn));

    expect([await count("everloop_blobs"), await count("everloop_blob_chunks")]).toEqual([0, 0]);
    await write("owner", (tx) => putBlob(tx, holder, blob));
    await expect(readSession(db, "other", (scope) => readBlob(scope, blob))).rejects.toThrow();
    await expect(write("other", (tx) => shareBlob(tx, holder, blob.digest))).rejects.toThrow();
  });

  test("a long import that breaks off leaves nothing, and one that ends is whole", async () => {
    const app = await startApp({ dialect });
    const { db, count, query } = await open(app.settings.databaseUrl);
    const source = await app.session();
    await source.setHistory([user("x".repeat(20_000)), ...Array.from({ length: 600 }, (_, n) => user(`${n}`))]);
    const lines = await collect(source.export());
    await source.erase();
    const left = () => Promise.all(["messages", "everloop_blobs", "everloop_drafts"].map(count));

    await expect(app.client.importSession(lines.slice(0, -1))).rejects.toMatchObject({ code: "INVALID_HISTORY" });
    expect(await left()).toEqual([0, 0, 0]);

    const [stalled, resumed] = [gate(), gate()];
    const stalling = app.client.importSession(
      (async function* () {
        yield* lines.slice(0, -1);
        stalled.open();
        await resumed;
        yield* lines.slice(-1);
      })(),
    );
    await stalled;
    expect(await app.client.listSessions()).toEqual([]);
    await db.write((tx) =>
      sqlOn(tx, dialect).execute("UPDATE everloop_drafts SET updated_at = '2020-01-01T00:00:00.000+00:00'"),
    );
    await discardAbandonedDrafts(db);
    expect(await left()).toEqual([0, 0, 0]);
    resumed.open();
    await expect(stalling).rejects.toThrow("given up");

    expect(await collect((await app.client.importSession(lines)).export())).toEqual(lines);
    expect(await query("SELECT 1 AS n FROM everloop_drafts")).toEqual([]);
  });
});

test.skipIf(dialects.length < 2)("a copy into PostgreSQL carries the blobs", async () => {
  const app = await startApp();
  const session = await app.session();
  await session.processMessage({ text: "long ".repeat(9000), files: [{ data: randomBytes(600_000) }] });
  const history = await session.getHistory();
  await app.client.close();
  const databaseUrl = freshDatabaseUrl("postgresql");

  await copyDatabase((await open(app.settings.databaseUrl)).db, (await open(databaseUrl)).db, async () => {});

  await using client = await connect({ ...app.settings, databaseUrl });
  expect(await (await client.getSession(session.id)).getHistory()).toEqual(history);
});

test("more large results at once than a worker's heap could hold are all stored, also through a hook", async () => {
  const app = await startKillableApp({
    module: new URL("../fixtures/apps/large-results.ts", import.meta.url),
    dialect: dialects.at(-1),
    started: false,
    model: ({ step, toolResults }) => (step === 0 ? calls(...Array(24).fill(["large"])) : `${toolResults.length} read`),
  });
  vi.stubEnv("NODE_OPTIONS", "--max-old-space-size=256");
  await app.worker.start().finally(() => vi.unstubAllEnvs());
  const died = app.worker.exited().then(() => ({ response: "The worker died." }));

  const { response } = await Promise.race([(await app.session()).processMessage("Go"), died]);

  expect(response).toBe("24 read");
});

test("a digest in a message, an edit or an import opens nothing", async () => {
  const app = await startApp();
  const secret = "the secret plan ".repeat(2000);
  await (await app.session()).setHistory([user(secret)]);
  const digest = createHash("sha256").update(secret).digest("hex");
  const pointer = { type: "blob", part: { type: "text", text: "" }, encoding: "utf8", digest, size: 99, length: 99 };
  const other = await app.session();
  await other.setHistory([user("mine")]);
  const lines = (await collect(other.export())).map((line) => line.replace('"mine"', JSON.stringify([pointer])));

  await expect(other.send([pointer] as never)).rejects.toMatchObject({ code: "INVALID_MESSAGE" });
  await expect(other.addMessages([user(pointer as never)])).rejects.toMatchObject({ code: "INVALID_HISTORY" });
  await expect(app.client.importSession(lines, { id: "x" })).rejects.toMatchObject({ code: "INVALID_HISTORY" });
  await other.processMessage([{ type: "image_url", image_url: { url: "https://a.test/a" }, blob: pointer } as never]);
  expect(JSON.stringify(app.model.requests[0]?.body)).not.toContain("secret");
});

test("what a hook takes out of a long message is not kept", async () => {
  const app = await startApp({ assistant: { hooks: { beforeTurn: () => ({ message: "[removed]" }) } } });
  await (await app.session()).processMessage("card 4242 ".repeat(5000));
  expect(await (await open(app.settings.databaseUrl)).count("everloop_blobs")).toBe(0);
});

test("pages end at a size, and what is too large to read at once is refused with the way to page", async () => {
  const large = "x".repeat(LIMITS.pageBytes / 2 + MB);
  const app = await startApp({
    dialect: dialects.at(-1),
    assistant: { tools: [tool("big", () => large)] },
    model: ({ step, userText }) => (step === 0 && userText === "big" ? calls(...Array(8).fill(["big"])) : "Done."),
  });
  const session = await app.session();
  const turn = await session.send("big");
  await turn.result();
  const api = createApp(app.client, { authorize: () => true });

  await expect(session.getHistory()).rejects.toThrow(/137 MB.*historyPage/);
  await expect(turn.steps()).rejects.toMatchObject({ code: "TOO_LARGE", message: expect.stringContaining("offset") });
  expect((await session.historyPage()).map(({ position }) => position)).toEqual([8, 9, 10]);
  expect((await turn.steps({ offset: 7 })).map(({ input, content }) => [input, content === large])).toEqual([
    [{}, true],
    [{}, true],
  ]);
  const page = await (await api.request(`/v1/sessions/${session.id}/history?after=8`)).json();
  expect([page.items.length, page.next]).toEqual([2, null]);

  for (let count = 0; count < 3; count++) await session.processMessage(large);
  expect(await session.turns()).toHaveLength(2);
  expect(JSON.stringify(app.model.requests.at(-1)?.body).length).toBeLessThan(MB);
});

test("a session of many windows is compacted a part at a time, and the newest message is never missed", async () => {
  const app = await startApp({ assistant: { contextTokens: 1_000_000 } });
  const session = await app.session();
  await session.setHistory(Array.from({ length: 12 }, (_, n) => user(`${n} ${"a ".repeat(MB)}`)));

  await session.processMessage("The latest");

  const turns = app.model.requests.filter(({ purpose }) => purpose === "turn");
  expect(turns.map(({ userText }) => userText)).toEqual(["The latest"]);
});

test("a late attempt that reads the context while tools run does not hide their results from the next step", async () => {
  const finish = gate<string>();
  const tools = [tool("slow", () => finish), tool("quick", () => "Early")];
  const app = await startApp({ assistant: { tools }, model: [calls(["slow"], ["quick"]), "Done."] });
  const { db } = await open(app.settings.databaseUrl);
  const session = await app.session();
  const runtime = { contexts: createContextCache() };
  const read = (work) => readSession(db, session.id, work);
  const rolesRead = async () => {
    const scope = { session: await read(requireSession), turn: { firstPosition: 0 }, runtime, read };
    return (await readLiveContext(scope as never, 8000)).map(({ message }) => message.role);
  };
  const turn = await session.send("Go");
  await eventOf(turn, "tool.finished");

  await rolesRead();
  finish.open("Result");
  await turn.result();

  expect(await rolesRead()).toEqual(["user", "assistant", "tool", "tool", "assistant"]);
});
