import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { reindexMemory } from "../../memory/reindex.js";
import { dialects } from "../support/database.js";
import { contents, indexedTokens, setUp } from "./support.js";

describe.each(dialects)("on %s", (dialect) => {
  test("search sees through inflection, case, accents and width, and into scripts without spaces", async () => {
    const { memory } = await setUp(dialect);
    const cases = {
      "She was running marathons": ["run", "MARATHON"],
      "He bought two tickets": ["What did he buy?"],
      "Crème brûlée in Łódź": ["creme", "bru\u0302le\u0301e", "lodz"],
      "Wohnt in der Goethestraße": ["GOETHESTRASSE"],
      "Ada’s ＬＡＰＴＯＰ": ["ada", "laptop"],
      我喜欢在北京吃烤鸭: ["北京", "鸭"],
      来週は東京でラーメンを食べます: ["東京", "ラーメン", "ﾗｰﾒﾝ"],
      "저는 서울에 삽니다": ["서울"],
      ฉันชอบกินข้าวผัด: ["ข้าวผัด"],
      "Живёт в Москве с кошкой": ["живет", "Москва", "кошки"],
      "المستخدم يحب القهوة والسيارات": ["قهوة", "بالقهوة", "قهوتي", "سيارة", "القـهوة"],
      "המשתמש גר בירושלים עם הכלבים": ["ירושלים", "ולירושלים", "כלב"],
      "Evlerde kedi var": ["evler", "kediler"],
      "Μένει στο σπίτι": ["σπιτιού"],
      "Sucht zwei Wohnungen": ["Wohnung"],
      "मुझे चाय पसंद है": ["चाय"],
      新しいiPhoneを買った: ["iphone"],
      "The Who": ["the who"],
    };
    for (const content of Object.keys(cases)) await memory.add(content);
    for (const [content, queries] of Object.entries(cases)) {
      for (const query of queries) expect(contents(await memory.search(query))[0], query).toBe(content);
    }
    expect(await memory.search("submarine")).toEqual([]);
  });

  test("the start of a word finds it, unless that is a word of its own or a number", async () => {
    const { memory } = await setUp(dialect);
    for (const content of ["Flew to Lisbon", "Has a car", "Has a carpet", "Order 12345"]) await memory.add(content);
    for (const query of ["lis", "Lisb", "lisbo"]) {
      expect(contents(await memory.search(query)), query).toEqual(["Flew to Lisbon"]);
    }
    expect(contents(await memory.search("car"))).toEqual(["Has a car"]);
    for (const query of ["list", "1234", "12346"]) expect(await memory.search(query), query).toEqual([]);
  });

  test("a relative date finds that period of the user's calendar", async () => {
    const { memory } = await setUp(dialect);
    const days = { march: "2025-03-03T12:00Z", week: "2025-05-07T12:00Z", late: "2025-05-13T23:00Z" };
    for (const [id, at] of Object.entries(days)) {
      await memory.addConversation(id, [{ id, speaker: "Ada", text: "I finished a book", at }]);
    }
    const now = "2025-05-14T10:00Z";
    const found = async (query: string, timeZone?: string) =>
      (await memory.search(query, { now, timeZone })).map(({ id }) => id);
    expect(await found("The book I finished last week")).toEqual(["week", "late", "march"]);
    expect(await found("What came up two months ago?")).toEqual(["march"]);
    expect(await found("yesterday")).toEqual(["late"]);
    expect(await found("yesterday", "Asia/Tokyo")).toEqual([]);
    expect(await found("today", "Asia/Tokyo")).toEqual(["late"]);
    await expect(found("today", "Mars")).rejects.toThrow("Use an IANA name");
  });

  test("a wordy speaker does not crowd out the other, and is found when asked for", async () => {
    const { memory } = await setUp(dialect);
    const advice = `A bike needs care. Oil the bike, and lock the bike. ${"Check each part now and then. ".repeat(8)}`;
    for (const chat of ["a", "b", "c"]) {
      const texts = ["Hello", "Hello!", chat === "b" ? "My bike is a Brompton" : "Any tips?", advice];
      await memory.addConversation(
        chat,
        texts.map((text, index) => ({ speaker: index % 2 ? "Helper" : "Customer", text })),
      );
    }
    expect(contents(await memory.search("Which bike do I ride, and lock?"))[0]).toBe("My bike is a Brompton");
    expect(contents(await memory.search("What did you say about my bike lock?"))[0]).toBe(advice);
  });

  test("query text is never read as syntax", async () => {
    const { memory } = await setUp(dialect);
    await memory.add("Likes green tea");
    for (const query of ['"tea', "NOT tea", "tea* AND (", "terms: -tea ^", "!tea & <-> |", "tea'); --", "$1 ? tea\\"]) {
      expect(contents(await memory.search(query)), query).toEqual(["Likes green tea"]);
    }
    expect(await memory.search(" \n")).toEqual([]);
    await fc.assert(
      fc.asyncProperty(
        fc.string({ unit: "binary" }),
        async (noise) => (await memory.search(`tea ${noise}`)).length === 1,
      ),
      { numRuns: 50 },
    );
  });

  test("a turn is found by its question, its speaker and its date", async () => {
    const { memory } = await setUp(dialect);
    await memory.addConversation("spring", [
      { id: "q", speaker: "Ada", text: "Where was your holiday?", at: "2023-05-08" },
      { id: "a", speaker: "Bob", text: "Lisbon, and I loved it.", at: "2023-05-08" },
    ]);
    await memory.addConversation("autumn", [{ id: "bob", speaker: "Bob", text: "I baked bread", at: "2023-10-02" }]);
    await memory.addConversation("winter", [{ id: "ada", speaker: "Ada", text: "I baked bread", at: "2024-01-09" }]);
    const best = async (query: string) => (await memory.search(query))[0]?.id;

    expect(await best("Where was Bob's holiday?")).toBe("a");
    expect(await best("What did Bob bake?")).toBe("bob");
    expect(await best("What did Ada bake?")).toBe("ada");
    for (const date of ["in October", "2 Oct 2023", "October 2nd", "2023-10-02", "2023年10月", "2023"]) {
      expect(await best(`baking ${date}`), date).toBe("bob");
    }
    expect(await memory.search("May I?")).toEqual([]);
  });

  test("another user's entries do not change a score", async () => {
    const { service, memory } = await setUp(dialect);
    for (const content of ["green tea", "black tea", "green apples"]) await memory.add(content);
    const before = await memory.search("green tea");
    await service.forUser("bob").addConversation("c", new Array(30).fill({ speaker: "Bob", text: "tea tea tea" }));
    expect(await memory.search("green tea")).toEqual(before);
  });

  test("the index of a copied database is rebuilt from its rows", async () => {
    const source = await setUp("sqlite");
    const target = await setUp(dialect);
    await source.memory.add("Likes green tea");
    await source.memory.addConversation("c", [{ speaker: "Ada", text: "Tea time" }]);
    const [owners, entries] = await source.db.read((q) =>
      Promise.all([q.memoryOwner.findMany(), q.memoryEntry.findMany()]),
    );
    await target.db.write(async (tx) => {
      await tx.memoryOwner.createMany({ data: owners });
      await tx.memoryEntry.createMany({ data: entries });
    });
    await reindexMemory(target.db);
    expect(await indexedTokens(target.db)).toEqual(await indexedTokens(source.db));
    expect(await target.memory.search("tea")).toEqual(await source.memory.search("tea"));
  });
});
