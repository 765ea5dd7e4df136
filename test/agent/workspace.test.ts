import { asTool, createAssistant, LIMITS } from "everloop";
import { workspaceTools } from "everloop/tools";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../prisma/database.js";
import { fileTable } from "../../prisma/store/file-versions.js";
import { startServer } from "../server/support.js";
import { collect, eventOf, gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import { pdfOf } from "../support/pdf.js";
import { asking, obedient, use } from "../tools/session-calls.js";

const PNG = Buffer.from("89504e470d0a1a0a0000", "hex");

async function contentsOf({ files }) {
  const entries = (await files.list()).map(async ({ path }) => [path, await files.readText(path)]);
  return Object.fromEntries(await Promise.all(entries));
}

async function openRows(app) {
  const db = await openDatabase(app.settings.databaseUrl);
  onTestFinished(() => db.close());
  return db;
}

test.for(dialects)(
  "a workspace loses no parallel edit, and follows rewind, fork, export and erase, on %s",
  async (dialect) => {
    // Both have read the file before either stores its edit.
    const [bothHaveRead, readers] = [gate(), []];
    const claim = tool("claim", async (_input, { files }) => {
      await files.write(`claims/${readers.push(1)}`, "mine");
      await files.edit("plan.md", { oldText: "free", newText: "taken" });
      if ((await files.list("claims")).length === 1 && readers.push(1) === 4) bothHaveRead.open();
      await bothHaveRead;
      return "Claimed";
    });
    const app = await startApp({ dialect, model: obedient, assistant: { tools: [...workspaceTools, claim] } });
    const session = await app.session();
    await session.files.write("seed.txt", "from the caller");
    await session.processMessage(asking(["write_file", { path: "/plan.md", content: "a b free" }]), { id: "first" });
    await session.processMessage(
      asking(
        ["edit_file", { path: "plan.md", oldText: "a ", newText: "$& " }],
        ["edit_file", { path: "./plan.md", oldText: "b", newText: "B" }],
        ["write_file", { path: "plan.md", content: "!", append: true }],
        ["delete_file", { path: "seed.txt" }],
      ),
    );
    expect(await contentsOf(session)).toEqual({ "plan.md": "$& B free!" });

    const { response } = await session.processMessage(asking(["claim"], ["claim"]));
    expect(JSON.parse(response).sort()).toEqual([
      "Claimed",
      expect.stringMatching(/nothing of it was stored.* 0 times/),
    ]);
    const now = await contentsOf(session);
    expect(Object.values(now)).toEqual(["mine", "$& B taken!"]);

    const early = { "plan.md": "a b free", "seed.txt": "from the caller" };
    const fork = await session.fork(uniqueId(), { afterTurn: "first" });
    const imported = await app.client.importSession(await collect(session.export()), { id: uniqueId() });
    const db = await openRows(app);
    const versions = (where) => db.read((queries) => fileTable.count({ queries }, where));
    expect(await versions({ sessionId: session.id, path: "plan.md" })).toBe(3);
    const [, second] = await session.turns();
    expect(await session.rewind(second.id)).toMatchObject({ acted: [{ tool: "claim" }, { tool: "claim" }] });
    await session.files.write("late.txt", "after the rewind");
    expect(await contentsOf(session)).toEqual({ ...early, "late.txt": "after the rewind" });
    await session.rewind("first");
    expect(await contentsOf(session)).toEqual({ "seed.txt": "from the caller" });
    await session.erase();
    const forkOfImport = await imported.fork(uniqueId(), { afterTurn: "first" });
    expect(await Promise.all([fork, imported, forkOfImport].map(contentsOf))).toEqual([early, now, early]);
    for (const copy of [fork, imported, forkOfImport]) await copy.erase();
    expect([await versions({}), await db.read((queries) => queries.blob.count())]).toEqual([0, 0]);
  },
);

test("a call's changes are stored once, with its result, and delegates and background calls share the files", async () => {
  const seen = [];
  const log = tool("log", async (_input, { files, attempt, checkpoint, lastCheckpoint }) => {
    if (!lastCheckpoint) {
      for (const piece of ["be", "gun\n"]) void files.append("log.txt", piece);
      void checkpoint(true);
      seen.push(await files.readText("log.txt"));
    }
    await files.append("log.txt", `attempt ${attempt}\n`);
    if (attempt === 1) throw new Error("Not yet");
    return files.readText("log.txt");
  });
  const broken = tool("broken", async (_input, { files }) => {
    await files.write("never.txt", "x");
    await files.read("missing.txt");
  });
  const app = await startApp({
    model: obedient,
    assistants: (provider) => {
      const base = { model: "gpt-4o", provider, memory: false };
      const clerk = createAssistant({ ...base, name: "clerk", tools: workspaceTools });
      const tools = [log, broken, asTool(clerk), asTool(clerk, { name: "later", background: true })];
      return [createAssistant({ ...base, name: "helper", tools })];
    },
  });
  const session = await app.session();
  const adding = (content) => ({ task: asking(["write_file", { path: "log.txt", content, append: true }]) });

  expect(await use(session, "log")).toBe("begun\nattempt 2\n");
  expect(seen).toEqual(["begun\n"]);
  expect(await use(session, "broken")).toMatch(/^Error: The workspace has no file "missing.txt"/);
  await use(session, "clerk", adding("delegate\n"));
  await use(session, "later", adding("background\n"));
  await eventOf(session, "background.finished");

  const expected = { "log.txt": "begun\nattempt 2\ndelegate\nbackground\n" };
  const delegate = await app.client.getSession((await eventOf(session, "delegate.started")).sessionId);
  expect([await contentsOf(session), await contentsOf(delegate)]).toEqual([expected, expected]);
  await delegate.files.delete("log.txt");
  expect(await eventOf(session, "file.deleted")).toMatchObject({ path: "log.txt" });
});

test("a background call's file stays for as long as the turn that started it", async () => {
  const finish = gate();
  const study = tool("study", (_input, { files }) => finish.then(() => files.write("notes.md", "Found")), {
    background: true,
  });
  const app = await startApp({ model: obedient, assistant: { tools: [study] } });
  const session = await app.session();
  await session.processMessage(asking(["study"]), { id: "start" });
  await session.processMessage("Meanwhile", { id: "chat" });
  finish.open();
  await eventOf(session, "background.finished");

  await session.rewind("chat");
  expect(await contentsOf(session)).toEqual({ "notes.md": "Found" });
  await session.rewind("start");
  expect(await contentsOf(session)).toEqual({});
});

test("the model reads, pages and searches attachments and files as people save them, but none that a hook blocked", async () => {
  const beforeTurn = ({ message }) => (message[1]?.file?.filename === "virus.txt" ? { block: "No." } : {});
  const app = await startApp({ model: obedient, assistant: { tools: workspaceTools, hooks: { beforeTurn } } });
  const session = await app.session();
  await session.processMessage({ text: "A", files: [{ name: "virus.txt", data: Buffer.from("x") }] });
  const files = [
    { name: "../report.pdf", data: pdfOf("Profit rose") },
    { name: "report.pdf", data: pdfOf("PROFIT fell") },
    { data: PNG },
  ];
  await session.processMessage({ text: "B", files });
  await session.files.write("notes\\win.txt", Buffer.from("\uFEFFcafé\r\nprofit?\r\nend\r\n", "utf16le"));

  const { response } = await session.processMessage(
    asking(
      ["list_files", { path: "attachments/" }],
      ["search_files", { query: "profit" }],
      ["read_file", { path: "notes/win.txt", line: 2, lines: 1 }],
      ["read_file", { path: "attachments/report-2.pdf" }],
      ["read_file", { path: "attachments/virus.txt" }],
      ["write_file", { path: "attachments/report.pdf", content: "" }],
      ["write_file", { path: "../up.txt", content: "" }],
      ["edit_file", { path: "notes/win.txt", oldText: "\n", newText: "" }],
    ),
  );
  expect(JSON.parse(response)).toEqual([
    expect.stringMatching(
      /^attachments\/image.png \(10 bytes\)\nattachments\/report-2.pdf .*\nattachments\/report.pdf .*$/,
    ),
    "attachments/report-2.pdf:1: PROFIT fell\nattachments/report.pdf:1: Profit rose\nnotes/win.txt:2: profit?\n[Files without text, which were not searched: 1.]",
    "[Lines 2 to 2 of 3. Read on with line 3.]\nprofit?\r\n",
    "PROFIT fell",
    expect.stringContaining("has no file"),
    expect.stringContaining("read-only"),
    expect.stringContaining('has ".."'),
    expect.stringContaining("3 times"),
  ]);
  await session.files.edit("notes/win.txt", { oldText: "café\nprofit?", newText: "thé\nloss" });
  expect(await session.files.readText("notes/win.txt")).toBe("thé\r\nloss\r\nend\r\n");
  expect(await session.files.read("attachments/image.png")).toEqual(PNG);
  await session.setHistory([]);
  expect(await session.files.list("attachments")).toEqual([]);
});

test("files go in and out over HTTP, never as a page, and a full workspace takes only what does not add to it", async () => {
  const app = await startApp();
  const [api, session] = [await startServer(app.client), await app.session()];
  const url = `/sessions/${session.id}/files`;
  expect((await api.send("PUT", `${url}/site/%C3%BC%20100%25.html`, "<script>1</script>")).status).toBe(204);
  await api.send("PUT", `${url}/${encodeURIComponent("site/a.png")}`, PNG);

  const page = await api.send("GET", `${url}/${encodeURIComponent("site/ü 100%.html")}`);
  expect([await page.text(), Object.fromEntries(page.headers)]).toMatchObject([
    "<script>1</script>",
    {
      "content-type": "text/html",
      "content-disposition": "attachment; filename*=UTF-8''%C3%BC%20100%25.html",
      "content-security-policy": expect.stringContaining("sandbox"),
    },
  ]);
  expect(await api.get(`${url}?limit=1`)).toMatchObject({
    items: [{ size: 10, mediaType: "image/png" }],
    next: "site/a.png",
  });
  expect(await api.get(`${url}?after=site/a.png`)).toMatchObject({ items: [{ path: "site/ü 100%.html" }], next: null });
  expect((await api.send("DELETE", `${url}/site/a.png`)).status).toBe(204);
  expect(await api.call("GET", `${url}/site/a.png`)).toMatchObject({
    status: 404,
    body: { error: { code: "FILE_NOT_FOUND" } },
  });

  const huge = { sessionId: session.id, path: "huge", version: 1, turnId: null, digest: "x", mediaType: "text/plain" };
  const db = await openRows(app);
  await db.write((queries) =>
    fileTable.insert({ queries }, [{ ...huge, size: LIMITS.workspaceBytes, createdAt: new Date() }]),
  );
  expect((await api.call("PUT", `${url}/more.txt`, "x")).status).toBe(413);
  await session.files.write("site/ü 100%.html", "less");
  await session.files.delete("huge");
  await session.files.write("more.txt", "x");
  expect(await contentsOf(session)).toEqual({ "more.txt": "x", "site/ü 100%.html": "less" });
  await expect(session.files.write("big", Buffer.alloc(LIMITS.contentBytes + 1))).rejects.toMatchObject({
    code: "TOO_LARGE",
  });
});
