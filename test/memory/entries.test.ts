import { describe, expect, test } from "vitest";
import { dialects } from "../support/database.js";
import { addSessions, contents, open, serviceOn, setUp } from "./support.js";

describe.each(dialects)("on %s", (dialect) => {
  test("a fact is added, found, corrected with its history kept, and deleted", async () => {
    const { memory } = await setUp(dialect);
    const added = await memory.add("User prefers dark mode for all apps", { metadata: { category: "ui" } });
    expect(await memory.get(added.id)).toEqual(added);
    expect(await memory.search("interface preferences")).toEqual([{ ...added, score: 1 }]);

    const updated = await memory.update(added.id, { content: "User likes a light theme" });
    expect(updated).toMatchObject({ id: added.id, metadata: { category: "ui" } });
    expect(await memory.search("dark")).toEqual([]);
    await memory.update(added.id, { metadata: { category: "look" } });
    expect(await memory.history(added.id)).toMatchObject([
      { status: "superseded", content: added.content, metadata: { category: "ui" }, endedAt: updated.at },
      { status: "current", content: "User likes a light theme", metadata: { category: "look" } },
    ]);

    expect(await memory.delete(added.id)).toBe(true);
    expect(await memory.delete(added.id)).toBe(false);
    expect([await memory.get(added.id), await memory.history(added.id)]).toEqual([undefined, []]);
  });

  test("metadata keeps what a Map or a Set holds", async () => {
    const { memory } = await setUp(dialect);
    const { id } = await memory.add("User cooks", { metadata: { dishes: new Map([["soup", new Set([1])]]) } });

    expect((await memory.get(id))?.metadata).toEqual({ dishes: { soup: [1] } });
  });

  test("no call reaches another user's memory, also by id", async () => {
    const { service, memory } = await setUp(dialect);
    const { id } = await memory.add("The safe's code is 4711");
    await memory.update(id, { content: "The safe's code is 1234" });
    const bob = service.forUser("bob");
    await bob.add("Bob has no safe");

    expect(await bob.get(id)).toBeUndefined();
    expect(await bob.history(id)).toEqual([]);
    expect(contents(await bob.search("safe code"))).toEqual(["Bob has no safe"]);
    expect(contents(await bob.list())).toEqual(["Bob has no safe"]);
    await expect(bob.update(id, { content: "mine" })).rejects.toMatchObject({ code: "MEMORY_NOT_FOUND" });
    expect(await bob.delete(id)).toBe(false);
    await bob.addConversation("chat", [{ id, speaker: "Bob", text: "The same id" }]);
    await bob.clear();
    expect(contents(await memory.history(id))).toEqual(["The safe's code is 4711", "The safe's code is 1234"]);
  });

  test("list and search filter by kind, metadata, time and conversation, and list pages", async () => {
    const { memory } = await setUp(dialect);
    await memory.add("tea one", { metadata: { n: 1, 'a."b': null } });
    await memory.add("tea text", { metadata: { n: "1" } });
    await memory.add("tea true", { metadata: { n: true } });
    await memory.addConversation("old", [{ speaker: "Ada", text: "tea then", at: "2020-01-01T00:00:00Z" }]);

    for (const [filter, expected] of [
      [{ metadata: { n: 1 } }, ["tea one"]],
      [{ metadata: { n: "1" } }, ["tea text"]],
      [{ metadata: { n: true } }, ["tea true"]],
      [{ metadata: { 'a."b': null } }, ["tea one"]],
      [{ kind: "turn" }, ["tea then"]],
      [{ conversationId: "old" }, ["tea then"]],
      [{ sessionId: "old" }, []],
      [{ after: "2020-01-01", before: new Date("2020-01-02") }, ["tea then"]],
      [{ before: "2020-01-01" }, []],
    ] as const) {
      expect(contents(await memory.list({ filter }))).toEqual(expected);
      expect(contents(await memory.search("tea", { filter }))).toEqual(expected);
    }
    const first = await memory.list({ limit: 3 });
    expect(contents(first)).toEqual(["tea then", "tea true", "tea text"]);
    expect(contents(await memory.list({ after: first[2]?.id }))).toEqual(["tea one"]);
  });

  test("adding a conversation again appends what is new and corrects what changed", async () => {
    const { memory } = await setUp(dialect);
    const turns = [
      { id: "1", speaker: "Ada", text: "Which instrument do you play?" },
      { speaker: "Bob", text: "The oboe." },
    ];
    await memory.addConversation("chat", turns.slice(0, 1));
    await memory.addConversation("chat", turns);
    await memory.addConversation("chat", turns);
    await memory.addConversation("chat", [{ id: "1", speaker: "Ada", text: "Which woodwind do you play?" }]);

    expect(contents(await memory.search("woodwind"))).toEqual(["Which woodwind do you play?", "The oboe."]);
    expect(await memory.list()).toHaveLength(2);
    expect(await memory.get("1")).toMatchObject({ kind: "turn", speaker: "Ada", conversationId: "chat" });
    await expect(memory.addConversation("other", turns)).rejects.toThrow(/"1" is already used by conversation "chat"/);
    expect(await memory.list()).toHaveLength(2);
  });

  test("a retried tool adds each fact once", async () => {
    const { db, service, memory } = await setUp(dialect);
    await addSessions(db, "s");
    for (const _attempt of [1, 2]) {
      const scoped = service.forUser("ada", { sessionId: "s", turnId: "t", idempotencyKey: "key" });
      await Promise.all([scoped.add("Likes tea"), scoped.add("Likes cake")]);
    }
    expect(await memory.list()).toMatchObject([{ sessionId: "s", turnId: "t" }, { sessionId: "s" }]);
  });

  test("a tool that outlives its erased session stores nothing", async () => {
    const { service, memory } = await setUp(dialect);
    const late = service.forUser("ada", { sessionId: "gone", turnId: "t" }).add("Likes tea");
    await expect(late).rejects.toMatchObject({ code: "SESSION_ERASED" });
    expect(await memory.list()).toEqual([]);
  });

  test("writers on two connections lose nothing, also as their users are first created", async () => {
    const { url, service } = await setUp(dialect);
    const services = [service, serviceOn(await open(url))];
    const users = ["a", "b", "c", "d"];
    await Promise.all(users.flatMap((user) => services.map((each) => each.forUser(user).add(`note of ${user}`))));
    for (const user of users) {
      expect(contents(await service.forUser(user).search("note"))).toEqual([`note of ${user}`, `note of ${user}`]);
    }
  });

  test("text that a database rejects is kept readable, and a long text is found by its last word", async () => {
    const { memory } = await setUp(dialect);
    const { id } = await memory.add("a\0b \ud800 broken", { metadata: { note: "\0", gone: undefined as never } });
    expect(await memory.get(id)).toMatchObject({ content: "a\uFFFDb \uFFFD broken", metadata: { note: "\uFFFD" } });
    expect(await memory.search("broken\0", { filter: { metadata: { note: "\0" } } })).toHaveLength(1);
    await memory.add(`${"lorem ipsum ".repeat(50_000)}${"x".repeat(100_000)} zebra`);
    expect(await memory.search("zebra")).toHaveLength(1);
  });
});

test("bad input is refused with the cause", async () => {
  const { service, memory } = await setUp("sqlite");
  const circular: Record<string, never> = {};
  circular.self = circular as never;
  for (const [call, message] of [
    [() => memory.add(" "), /content: Give some text/],
    [() => memory.add("x".repeat(1_000_001)), /at most 1,000,000 characters/],
    [() => memory.add("x", { category: "ui" } as never), /category/],
    [() => memory.add("x", { metadata: circular }), /no cycle/],
    [() => memory.add("x", { metadata: { deep: { "a\0": 1 } } }), /keys without NUL/],
    [() => memory.search("x", { limit: 0 }), /limit/],
    [() => memory.search("x", { filter: { topic: "a" } as never }), /as in \{ metadata/],
    [() => memory.list({ filter: { after: "soon" } }), /ISO 8601/],
    [() => memory.update("id", "text" as never), /\{ content, metadata \}/],
    [() => memory.get(undefined as never), /memory's id/],
    [() => memory.addConversation("c", [{ text: "Hi" } as never]), /turns.0.speaker/],
    [async () => service.forUser(""), /user id/],
  ] as const) {
    await expect(call()).rejects.toMatchObject({ code: "INVALID_ARGUMENT", message: expect.stringMatching(message) });
  }
});
