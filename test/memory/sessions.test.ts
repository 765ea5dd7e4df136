import { existsSync, readFileSync } from "node:fs";
import type { Session } from "everloop";
import { calls, fails, type ScriptedModel, type ScriptedRequest, says, stalls } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { eventOf, gate, startApp, startKillableApp } from "../support/app.js";
import { dialects } from "../support/database.js";
import { byTopic, contents, dump, evidenceOf, indexedTokens, open, operations } from "./support.js";

const assistant = { memory: true };
const ada = { userId: "ada" };
const FACTS = { filter: { kind: "fact" } } as const;

function extract(request: ScriptedRequest) {
  const { userMessage: quote, knownFacts } = evidenceOf(request);
  const city = /I (?:live in|moved to) (\w+)/.exec(quote)?.[1];
  const id = knownFacts.find(({ content }) => content.startsWith("User lives"))?.id;
  if (city) return operations({ quote, action: id ? "update" : "add", id, content: `User lives in ${city}` });
  if (quote.includes("metric")) return operations({ quote, action: "add", content: "User prefers metric units" });
  return operations();
}

/** One turn, and its memory update. */
async function tell(session: Session, text: string) {
  const { id } = await session.processMessage(text);
  return eventOf(session, "memory.updated", ({ turnId }) => turnId === id);
}

const lastPrompt = (model: ScriptedModel) => JSON.stringify(model.requests.at(-1)?.messages);

describe.each(dialects)("on %s", (dialect) => {
  test("what a user says in one session reaches their next one as quoted data, and nobody else's", async () => {
    const app = await startApp({ dialect, assistant, memory: extract });
    const first = await app.session(ada);
    await first.memory.add("User prefers dark mode for all apps", { metadata: { category: "ui" } });
    const { turnId, added, usage } = await tell(first, "I prefer metric units.");
    expect(added).toBe(1);
    expect((await app.client.listSessions())[0]?.memoryUsage).toEqual(usage);
    expect((await first.memory.list(FACTS))[0]).toMatchObject({ sessionId: first.id, turnId });

    const second = await app.session(ada);
    await tell(second, "What's the weather in Paris?");
    const quoted = app.model.requests[1]?.messages.filter(({ content }) => String(content).includes("metric units"));
    expect(quoted).toEqual([{ role: "user", content: expect.stringMatching(/^<memory>.*dark mode.*<\/memory>/s) }]);
    expect(contents((await eventOf(second, "memory.recalled")).memories)).toEqual([
      "User prefers dark mode for all apps",
      "User prefers metric units",
    ]);
    expect(JSON.stringify(await second.getHistory())).not.toContain("metric");
    expect(contents(await second.memory.search("interface preferences"))).toContain(
      "User prefers dark mode for all apps",
    );

    await tell(await app.session({ userId: "bob" }), "Which units do I prefer?");
    expect(lastPrompt(app.model)).not.toMatch(/metric|dark/);
  });

  test("moving to Berlin replaces living in Paris", async () => {
    const app = await startApp({ dialect, assistant, memory: extract });
    const [first, second, third] = [await app.session(ada), await app.session(ada), await app.session(ada)];
    await tell(first, "I live in Paris");
    expect(await tell(second, "I moved to Berlin")).toMatchObject({ added: 0, updated: 1 });
    await tell(third, "Where do I live?");

    expect(lastPrompt(app.model)).toContain("User lives in Berlin");
    expect(lastPrompt(app.model)).not.toContain("Paris");
    const facts = await third.memory.list(FACTS);
    expect(contents(facts)).toEqual(["User lives in Berlin"]);
    expect(await third.memory.history(facts[0]?.id ?? "")).toMatchObject([
      { content: "User lives in Paris", status: "superseded", sessionId: first.id },
      { content: "User lives in Berlin", status: "current", sessionId: second.id },
    ]);
    expect(contents((await eventOf(second, "memory.recalled")).memories)).toEqual(["User lives in Paris"]);
  });

  test("workers killed in a tool and in the memory update leave each fact exactly once", async () => {
    let extractions = 0;
    const app = await startKillableApp({
      dialect,
      module: new URL("./remembering-assistant.ts", import.meta.url),
      model: [calls("note", { fact: "User has a dog" }), "Done."],
      memory: (request) => (++extractions === 1 ? stalls('{"operations":[') : extract(request)),
    });
    const session = await app.session(ada);
    app.probe.hold("noted");
    await session.send("I have a dog, and I live in Oslo");
    await app.probe.waitFor("noted");
    await app.worker.crashAndRestart();
    await app.model.waitForRequest(({ purpose }) => purpose === "memory");
    await app.worker.crashAndRestart();

    expect(await eventOf(session, "memory.updated")).toMatchObject({ added: 1 });
    expect(contents(await session.memory.list()).sort()).toEqual([
      "Done.",
      "I have a dog, and I live in Oslo",
      "User has a dog",
      "User lives in Oslo",
    ]);
    expect([extractions, app.probe.seen("noted").length]).toEqual([2, 2]);
  });

  test("an erased session leaves no trace, also in sessions that recalled it and from an update under way", async () => {
    const held = gate();
    const app = await startApp({
      dialect,
      assistant,
      everloop: { embeddings: { embed: (texts) => byTopic(texts) } },
      model: ({ userText }) => (userText.includes("Fail") ? fails(400) : "Hello."),
      memory: (request) => says(extract(request), { after: request.userText.includes("Timbuktu") ? held : undefined }),
    });
    const db = await open(app.settings.databaseUrl);
    const [doomed, other] = [await app.session(ada), await app.session(ada)];
    await tell(other, "Good day");
    const tokensBefore = await indexedTokens(db);
    await tell(doomed, "I live in Zanzibar");
    await tell(doomed, "I moved to Kathmandu");
    await tell(other, "Good day");
    await expect(other.processMessage("Fail")).rejects.toMatchObject({ code: "PROVIDER_BAD_REQUEST" });
    // Later requests leave parts out, to find what the provider rejects.
    expect(JSON.stringify(app.model.requests.find(({ userText }) => userText === "Fail"))).toContain("Kathmandu");
    await doomed.processMessage("I moved to Timbuktu");
    await app.model.waitForRequest(({ purpose, userText }) => purpose === "memory" && userText.includes("Timbuktu"));

    await doomed.erase();
    held.open();
    await tell(other, "Good day");

    const traces = new RegExp(`Zanzibar|Kathmandu|Timbuktu|${doomed.id}`, "i");
    expect(JSON.stringify(await dump(db))).not.toMatch(traces);
    for (const file of [db.location, `${db.location}-wal`].filter(existsSync)) {
      expect(traces.exec(readFileSync(file, "latin1"))?.[0]).toBeUndefined();
    }
    expect(await indexedTokens(db)).toEqual(tokensBefore);
    expect(await other.memory.list()).toHaveLength(6);
  });
});

test("a failing update is reported and costs the turn nothing", async () => {
  const held = gate();
  const app = await startApp({ assistant, memory: () => held.then(() => fails(400, "No such luck")) });
  const session = await app.session(ada);
  expect(await session.processMessage("I play the oboe")).toMatchObject({ outcome: "completed" });
  expect(await session.processMessage("And the flute")).toMatchObject({ outcome: "completed" });
  held.open();
  expect((await eventOf(session, "memory.failed")).error.message).toContain("No such luck");
  expect(contents(await session.memory.search("oboe"))[0]).toBe("I play the oboe");
});

test("a session does not recall what its model still sees", async () => {
  const app = await startApp({ assistant });
  const session = await app.session(ada);
  await tell(session, "I play the oboe");
  await tell(session, "Is the oboe hard?");
  expect(lastPrompt(app.model)).not.toContain("<memory>");
});

test("extraction and recall go by the user's own calendar", async () => {
  const app = await startApp({ assistant, memory: extract });
  // One of them is always on another date than UTC.
  const timeZone = new Date().getUTCHours() >= 10 ? "Pacific/Kiritimati" : "Pacific/Pago_Pago";
  await tell(await app.session({ ...ada, env: { timeZone } }), "I prefer metric units.");
  await tell(await app.session({ ...ada, env: { timeZone } }), "Hello");
  const [fact] = await app.client.memory("ada").list(FACTS);
  const date = new Date(fact?.at ?? "").toLocaleDateString("sv", { timeZone });

  expect(evidenceOf(app.model.backgroundRequests[0] as ScriptedRequest)).toMatchObject({ date });
  expect(lastPrompt(app.model)).toContain(date);
});

test("turns that sessions record are ranked exactly like the same turns from addConversation", async () => {
  const advice = (topic: string) =>
    `Here is advice on ${topic}. ${`Take care of ${topic}, and plan ahead. `.repeat(20)}`;
  const conversations = [
    { "My puppy is called Rex. Which food suits him?": advice("puppy food"), "Thanks, and toys?": advice("toys") },
    { "I drive an old car. Is a puppy safe in it?": "How old is the car?", "Twelve years.": advice("an old car") },
  ];
  const replies = Object.assign({}, ...conversations);
  const app = await startApp({
    assistant: { memory: { extract: false } },
    everloop: { embeddings: { embed: (texts) => byTopic(texts) } },
    model: ({ userText }) => replies[userText],
  });
  for (const [index, conversation] of conversations.entries()) {
    const session = await app.session(ada);
    for (const text of Object.keys(conversation)) await tell(session, text);
    const turns = Object.entries(conversation).flatMap(([question, reply]) => [
      { speaker: "user", text: question },
      { speaker: "assistant", text: reply },
    ]);
    await app.client.memory("imported").addConversation(`chat-${index}`, turns);
  }

  for (const query of ["puppy food", "How old is my vehicle?", "What did you recommend about toys?"]) {
    const ranking = async (userId: string) =>
      (await app.client.memory(userId).search(query)).map(({ content, score }) => [content, score]);
    expect((await ranking("ada")).length).toBeGreaterThan(2);
    expect(await ranking("ada")).toEqual(await ranking("imported"));
  }
});
