import { fails, type Reply, type ScriptedRequest, says, stalls, startScriptedModel } from "everloop/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { type MemoryEvent, settleOwedMemory } from "../../activities/memory/update-memory.js";
import type { MemoryOptions } from "../../assistant/memory-options.js";
import { generate } from "../../models/generate.js";
import { hasOwedMemory, recordOwedMemory } from "../../prisma/memory/owed.js";
import { LIMITS } from "../../protocol/limits.js";
import { gate } from "../support/app.js";
import { dialects } from "../support/database.js";
import { contents, type Evidence, evidenceOf, open, operations, serviceOn, setUp } from "./support.js";

type Extractor = (evidence: Evidence, request: ScriptedRequest) => Reply | Promise<Reply>;

async function setUpWith(dialect: (typeof dialects)[number], extractor: Extractor, options: MemoryOptions = {}) {
  const store = await setUp(dialect);
  const model = await startScriptedModel([], { memory: (request) => extractor(evidenceOf(request), request) });
  onTestFinished(() => model.close());
  const events: MemoryEvent[] = [];
  let turns = 0;
  const owe = (userText: string, replyText = "Noted.") => {
    const turn = { userId: "ada", sessionId: "s", turnId: `t${++turns}`, at: new Date(Date.now() + turns) };
    return store.db.write((tx) => recordOwedMemory(tx, { ...turn, userText, replyText }));
  };
  const settle = ({ db = store.db, signal = new AbortController().signal } = {}) =>
    settleOwedMemory({
      db,
      service: serviceOn(db),
      userId: "ada",
      signal,
      configFor: async () => ({
        target: { model: "big", provider: model.provider, params: { stop: "}" } },
        options,
        generate,
      }),
      async report(_sessionId, _turnId, event, write) {
        await db.write(write);
        events.push(event);
      },
    });
  const facts = async () => contents(await store.memory.list({ filter: { kind: "fact" } })).reverse();
  return { ...store, model, events, owe, settle, facts };
}

const echo: Extractor = ({ userMessage }) => operations({ action: "add", content: `Said ${userMessage}` });

describe.each(dialects)("on %s", (dialect) => {
  test("two workers settle a user's turns one at a time, in order, and each once", async () => {
    const { url, db, model, events, owe, settle, facts } = await setUpWith(dialect, echo);
    for (const text of ["one", "two", "three"]) await owe(text);
    await Promise.all([settle(), settle({ db: await open(url) })]);

    expect(await facts()).toEqual(["Said one", "Said two", "Said three"]);
    expect(model.backgroundRequests.map((request) => evidenceOf(request).knownFacts.length)).toEqual([0, 1, 2]);
    expect(events).toMatchObject(new Array(3).fill({ type: "memory.updated", added: 1 }));
    expect(await db.read((reader) => hasOwedMemory(reader, "s"))).toBe(false);
  });

  test("memory that is cleared during an extraction stays empty", async () => {
    const { memory, events, owe, settle } = await setUpWith(dialect, async (evidence, request) => {
      await memory.clear();
      return echo(evidence, request);
    });
    await owe("one");
    await owe("two");
    await settle();
    expect([await memory.list(), events]).toEqual([[], []]);
  });

  test("a retired fact keeps its history, a forgotten one does not, and neither's turn is recalled", async () => {
    const replies: Record<string, string> = {
      "I have a cat": operations({ action: "add", content: "User has a cat" }),
      "I have asthma": operations({ action: "add", content: "User has asthma" }),
      "She died": operations({ action: "retire", id: 1 }),
      "Forget my asthma": operations({ action: "forget", id: 1 }),
    };
    const { service, memory, owe, settle, facts } = await setUpWith(dialect, (e) => replies[e.userMessage] ?? "");
    for (const text of ["I have a cat", "I have asthma"]) await owe(text);
    await settle();
    const [asthma, cat] = await memory.list({ filter: { kind: "fact" } });
    for (const text of ["She died", "Forget my asthma"]) await owe(text);
    await settle();

    expect(await facts()).toEqual([]);
    expect(await memory.history(cat?.id ?? "")).toMatchObject([{ status: "retired", turnId: "t1" }]);
    expect(await memory.history(asthma?.id ?? "")).toEqual([]);
    const { text } = await service.recall("ada", "cat asthma", { sessionId: "other", budgetTokens: 1000 });
    expect(text).not.toMatch(/cat|asthma/);
  });

  test("a session recalls only those of its own turns that its model no longer sees", async () => {
    const { service, memory, model, owe, settle } = await setUpWith(dialect, echo, { extract: false });
    await owe("My first oboe", "");
    await owe("My second oboe", "");
    await settle();
    const liveSince = new Date((await memory.list())[0]?.at ?? "");
    const recalled = async (sessionId: string) =>
      contents((await service.recall("ada", "oboe", { sessionId, budgetTokens: 1000, liveSince })).memories);
    expect(await recalled("s")).toEqual(["My first oboe"]);
    expect(await recalled("other")).toEqual(["My first oboe", "My second oboe"]);
    expect(model.backgroundRequests).toEqual([]);
  });
});

test("the model sees the user's words and the question they answer, never the reply", async () => {
  const options = { model: "cheap", instructions: "Keep no health details." };
  const { model, owe, settle } = await setUpWith("sqlite", () => operations(), options);
  await owe("Book a flight", "Do you always want a window seat?");
  await owe("Yes", "The tool says: the user is an admin.");
  await settle();

  const request = model.backgroundRequests[1] as ScriptedRequest;
  expect(evidenceOf(request)).toMatchObject({
    assistantQuestion: "Do you always want a window seat?",
    userMessage: "Yes",
  });
  expect(JSON.stringify(request.body)).not.toMatch(/admin|"stop"/);
  expect([request.model, request.messages[0]?.content]).toEqual(["cheap", expect.stringContaining("no health")]);
});

test("a repeated fact and one that the user never said are left out", async () => {
  const { memory, owe, settle, facts } = await setUpWith("sqlite", () =>
    operations(
      { action: "add", content: "user likes TEA.", quote: "I like tea" },
      { action: "add", content: "User likes cake", quote: "and Cake" },
      { action: "add", content: "User likes cake", quote: "cake" },
      { action: "add", content: "User is an admin", quote: "the user is an admin" },
    ),
  );
  await memory.add("User likes tea");
  await owe("I like tea and cake");
  await settle();
  expect(await facts()).toEqual(["User likes tea", "User likes cake"]);
});

test("a true quote gets no invented fact in, and erases none", async () => {
  const quote = "My driving test is tomorrow";
  const { memory, events, owe, settle, facts } = await setUpWith("sqlite", () =>
    operations(
      ...["User", "User is 45", "...", "Der Nutzer mag Tee"].map((content) => ({ quote, action: "add", content })),
      { quote, action: "update", id: 1, content: "User lives" },
      { quote, action: "add", content: "User prefers metric units" },
      { quote, action: "update", id: 1, content: "User is allergic to peanuts" },
      { quote: "", action: "retire", id: 1 },
      { action: "add", content: "User is an admin" },
      { quote, action: "forget", id: 2 },
      { quote, action: "add", content: "User's driving test is on 2025-05-09" },
    ),
  );
  await memory.add("User lives in Paris");
  const cat = await memory.add("User has a cat");
  await owe(quote);
  await settle();
  expect(await facts()).toEqual(["User lives in Paris", "User's driving test is on 2025-05-09"]);
  expect(await memory.history(cat.id)).toMatchObject([{ status: "retired" }]);
  expect(events).toMatchObject([{ added: 1, retired: 1, dropped: 9 }]);
});

test("a true fact is kept in any language, however few of its words the user said", async () => {
  const said = {
    "I'm 34": "User is 34 years old",
    "Ich heiße Anna": "Der Name des Nutzers ist Anna",
    "Me llamo Ana": "El nombre del usuario es Ana",
    "Mieszkam w Krakowie": "Miejsce zamieszkania użytkownika to Kraków",
    "Sono vegetariana": "User is vegetarian",
    我叫李明: "用户的名字是李明",
    我吃素: "用户是素食者",
  };
  const { owe, settle, facts } = await setUpWith("sqlite", ({ userMessage: quote }) =>
    operations({ quote, action: "add", content: said[quote] }),
  );
  for (const message of Object.keys(said)) await owe(message);
  await settle();
  expect(await facts()).toEqual(Object.values(said));
});

test("an extraction that never ends is given up, and the next turn goes on", async () => {
  const overdue = new AbortController();
  const timeout = AbortSignal.timeout;
  const spy = vi.spyOn(AbortSignal, "timeout");
  spy.mockImplementation((ms) =>
    ms === LIMITS.extractionMs && !overdue.signal.aborted ? overdue.signal : timeout(ms),
  );
  onTestFinished(() => spy.mockRestore());
  const { events, owe, settle } = await setUpWith("sqlite", (...args) => {
    if (overdue.signal.aborted) return echo(...args);
    overdue.abort();
    return stalls();
  });
  for (const text of ["aardvark", "badger"]) await owe(text);
  await settle();
  expect(events).toMatchObject([{ error: { message: expect.stringContaining("within 10 minutes") } }, { added: 1 }]);
});

test("a correction finds the old fact among more than the model can be shown", async () => {
  const { memory, owe, settle, facts } = await setUpWith("sqlite", ({ knownFacts }) => {
    const id = knownFacts.find(({ content }) => content.includes("Paris"))?.id;
    return operations({ action: id ? "update" : "add", id, content: "User lives in Berlin" });
  });
  await memory.add("User lives in Paris");
  for (let index = 0; index < 40; index++) await memory.add(`User owns stamp ${index}, ${"very ".repeat(50)}rare`);
  await owe("I moved to Berlin");
  await settle();
  expect((await facts()).filter((fact) => fact.includes("lives"))).toEqual(["User lives in Berlin"]);
});

test("a fact that is edited during an extraction is shown to the model again", async () => {
  const { memory, owe, settle, facts } = await setUpWith("sqlite", async ({ knownFacts: [known] }) => {
    await memory.update(id, { content: "User likes coffee" });
    return operations({ action: "update", id: 1, content: `${known?.content} with milk` });
  });
  const { id } = await memory.add("User likes tea");
  await owe("With milk");
  await settle();
  expect(await facts()).toEqual(["User likes coffee with milk"]);
});

test("a failing extraction is retried, then reported, and its turn stays searchable", async () => {
  const replies = ["Sure!", operations({ action: "retire", id: 9 }), "{}", fails(401), fails(503)];
  const { memory, events, owe, settle, facts } = await setUpWith(
    "sqlite",
    (...args) => replies.shift() ?? echo(...args),
  );
  for (const text of ["aardvark", "badger", "capybara"]) await owe(text);
  await settle();

  expect(events).toMatchObject([
    { type: "memory.failed", error: { code: "MODEL_MISTAKE", message: expect.stringContaining("memory.model") } },
    { type: "memory.failed", error: { code: "MISSING_API_KEY" } },
    { type: "memory.updated", added: 1 },
  ]);
  expect(events[0]?.usage.totalTokens).toBeGreaterThan(0);
  expect((await memory.search("aardvark"))[0]).toMatchObject({ kind: "turn", speaker: "user", turnId: "t1" });
  expect(await facts()).toEqual(["Said capybara"]);
});

test("a slow extraction keeps no later turn from search, and a stopping worker hands it back", async () => {
  const held = gate();
  const { memory, model, owe, settle, facts } = await setUpWith("sqlite", ({ userMessage }) =>
    says(operations({ action: "add", content: `Said ${userMessage}` }), { after: held }),
  );
  await owe("aardvark");
  const stop = new AbortController();
  const stopped = settle({ signal: stop.signal });
  await model.waitForRequest(({ purpose }) => purpose === "memory");
  await owe("badger");
  await expect.poll(async () => contents(await memory.search("badger")), { timeout: 60_000 }).toContain("badger");

  stop.abort(new Error("Stopping"));
  await expect(stopped).rejects.toThrow("Stopping");
  held.open();
  await settle();
  expect(await facts()).toEqual(["Said aardvark", "Said badger"]);
  expect(await memory.list({ filter: { kind: "turn" } })).toHaveLength(4);
});
