import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { eraseSessionMemory } from "../../prisma/memory/erase.js";
import { recordOwedMemory } from "../../prisma/memory/owed.js";
import { dialects } from "../support/database.js";
import { addSessions, byTopic, contents, dump, indexedTokens, query, setUp } from "./support.js";

const embeddings = { embed: (texts: string[]) => byTopic(texts) };

describe.each(dialects)("on %s", (dialect) => {
  test("erasing a session removes its facts, their history, terms and vectors, and nothing else", async () => {
    const { db, service, memory } = await setUp(dialect, embeddings);
    await memory.addConversation("doomed", [{ speaker: "Ada", text: "A conversation of the same name" }]);
    await addSessions(db, "doomed", "other");
    const tokensBefore = await indexedTokens(db);
    const doomed = service.forUser("ada", { sessionId: "doomed", turnId: "t" });
    const { id } = await doomed.add("Lives in Zanzibar");
    await doomed.add("Keeps a quokka");
    await service.forUser("ada", { sessionId: "other", turnId: "t" }).update(id, { content: "A conversation" });
    const owed = { userId: "ada", sessionId: "doomed", turnId: "t", userText: "quokka", replyText: "", at: new Date() };
    await db.write((tx) => recordOwedMemory(tx, owed));
    const secretTokens = (await indexedTokens(db)).filter((token) => !tokensBefore.includes(token));
    expect(secretTokens).toHaveLength(2);

    await db.write((tx) => eraseSessionMemory(tx, dialect, "doomed"));
    await db.scrub();

    expect(contents(await memory.list())).toEqual(["A conversation", "A conversation of the same name"]);
    expect(await indexedTokens(db)).toEqual(tokensBefore);
    expect(await query(db, "SELECT key FROM memory_vectors")).toHaveLength(2);
    // The index stores only the end of a token that starts like the one before it.
    const traces = new RegExp(["Zanzibar", "quokka", "s:doomed", ...secretTokens.map((t) => t.slice(-6))].join("|"));
    expect(JSON.stringify(await dump(db))).not.toMatch(traces);
    for (const file of [db.location, `${db.location}-wal`].filter(existsSync)) {
      expect(readFileSync(file, "latin1")).not.toMatch(traces);
    }
  });

  test("clearing leaves no row, and the emptied index works on", async () => {
    const { db, service, memory } = await setUp(dialect, embeddings);
    const turns = Array.from({ length: 300 }, (_, index) => ({ speaker: "Ada", text: `word${index} tea tea` }));
    await memory.addConversation("c", turns);
    await memory.update((await memory.add("Old")).id, { content: "New" });
    await memory.clear();

    const filled = Object.entries(await dump(db)).filter(([, rows]) => rows.length > 0);
    expect(
      filled
        .map(([name]) => name)
        .filter((name) => !/migrations|^everloop_deployment$|memory_terms_|session_trigrams_/.test(name)),
    ).toEqual([]);
    expect(await indexedTokens(db)).toEqual([]);
    await service.forUser("bob").add("Likes tea");
    expect(contents(await service.forUser("bob").search("tea word7"))).toEqual(["Likes tea"]);
    expect(await memory.search("tea")).toEqual([]);
  });
});
