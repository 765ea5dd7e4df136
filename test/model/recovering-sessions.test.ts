import { calls, fails } from "everloop/testing";
import { expect, test } from "vitest";
import { eventOf, startApp, tool, uniqueId } from "../support/app.js";
import { calling, result, storedCall } from "./support.js";

const LONG = "Some words about the sea. ".repeat(150);
const sizeOf = ({ body }) => JSON.stringify(body).length / 4;
const outcomeOf = (session, text) =>
  session.processMessage(text).then(
    ({ outcome }) => outcome,
    ({ code }) => code,
  );
const sentIn = (app) => JSON.stringify(app.model.requests.at(-1).messages);

test("past a key's tokens for a minute, a session compacts and then stays below the limit", async () => {
  let refused = 0;
  const app = await startApp({
    model(request) {
      if (sizeOf(request) <= 3000) return "OK.";
      refused++;
      return fails(429, "Request too large for m on tokens per min (TPM): Limit 3000, Requested 3900.");
    },
  });
  const session = await app.session();

  for (let turn = 0; turn < 8; turn++) expect(await outcomeOf(session, LONG)).toBe("completed");

  expect(refused).toBe(1);
});

test("a rejection without a reason is tried once after compacting, unless it names a setting or meets every request", async () => {
  let reply = (request) => (sizeOf(request) > 3500 ? fails(400, "Something went wrong.") : "OK.");
  const app = await startApp({ model: (request) => reply(request) });
  const session = await app.session();
  for (let turn = 0; turn < 6; turn++) expect(await outcomeOf(session, LONG)).toBe("completed");
  const summaries = app.model.backgroundRequests.length;

  for (const [words, requests] of [
    ["Unknown parameter: 'x'.", 1],
    ["Something went wrong.", 2],
  ]) {
    const [fork, before] = [await session.fork(uniqueId()), app.model.requests.length];
    reply = () => fails(400, words);
    expect([await outcomeOf(fork, LONG), app.model.requests.length - before]).toEqual([
      "PROVIDER_BAD_REQUEST",
      requests,
    ]);
    expect(app.model.backgroundRequests).toHaveLength(summaries);
  }
});

test.each([
  ["a message", "poison", fails(400, "Bad input.")],
  ["a tool's result", "Look", fails(400, "Bad input.")],
  ["a tool's result, with a firewall's 403", "Look", fails(403, "Request blocked.")],
  ["a message, with a 500", "poison", fails(500)],
])("after the provider has choked on %s, the session and its fork answer hi", async (_name, text, rejection) => {
  const app = await startApp({
    model({ messages, userText, step }) {
      if (JSON.stringify(messages).includes("poison")) return rejection;
      return userText === "Look" && step === 0 ? calls("look") : "OK.";
    },
    assistant: { tools: [tool("look", () => "poison")], retry: { maxAttempts: 2 } },
  });
  const session = await app.session();
  await session.processMessage("I am Ada.");

  expect(await outcomeOf(session, text)).toMatch(/^PROVIDER_|^MISSING_API_KEY/);
  expect(await outcomeOf(session, "hi")).toBe("completed");
  expect(await outcomeOf(await session.fork(uniqueId()), "hi")).toBe("completed");
  expect(sentIn(app)).toMatch(/I am Ada.*OK\..*left out/);
  expect(JSON.stringify(await session.getHistory())).toContain("poison");
});

test("a reply that trips the provider's filter when it is sent back costs one turn", async () => {
  const filtered = fails(400, "Blocked.", { code: "content_filter" });
  const app = await startApp({
    model: ({ messages }) =>
      JSON.stringify(messages).includes("rude") ? filtered : messages.length === 1 ? "Something rude." : "OK.",
  });
  const session = await app.session();

  const outcomes = [
    await outcomeOf(session, "Tell me."),
    await outcomeOf(session, "hi"),
    await outcomeOf(session, "hi"),
  ];

  expect(outcomes).toEqual(["completed", "refused", "completed"]);
});

test("messages that were not the cause are shown again", async () => {
  let isBroken = true;
  const app = await startApp({ model: () => (isBroken ? fails(400, "Bad input.") : "OK.") });
  const session = await app.session();
  for (const text of ["one", "two"]) expect(await outcomeOf(session, text)).toBe("PROVIDER_BAD_REQUEST");

  isBroken = false;
  await session.processMessage("three");

  expect(sentIn(app)).toMatch(/one.*two.*three/);
});

const rejecting = (rejection) => (request) => (JSON.stringify(request.messages).includes("poison") ? rejection : "OK.");
const REJECTIONS = [
  ["refused", fails(400, "Blocked.", { code: "content_filter" })],
  ["PROVIDER_BAD_REQUEST", fails(400, "Bad input.")],
];

test.each(REJECTIONS)("a memory that would end every turn as %s is left out of the request", async (_, rejection) => {
  const app = await startApp({ model: rejecting(rejection), assistant: { memory: { extract: false } } });
  const session = await app.session();
  await session.memory.add("User studies poison");

  expect([await outcomeOf(session, "hi"), await outcomeOf(session, "hi")]).toEqual(["completed", "completed"]);
  expect((await eventOf(session, "warning.raised")).message).toContain("without the recalled memories");
});

test.each(REJECTIONS)(
  "an older message or call that ends a turn as %s is found, and only that is left out",
  async (outcome, rejection) => {
    const app = await startApp({ model: rejecting(rejection) });
    const session = await app.session();
    await session.setHistory([
      { role: "user", content: "I am Ada." },
      { role: "assistant", content: "About poison." },
      { role: "user", content: "Look it up." },
      calling(storedCall("a", "look", '{"for":"poison"}')),
      result("a", "A frog."),
      { role: "assistant", content: "Found." },
    ]);

    expect([await outcomeOf(session, "hi"), await outcomeOf(session, "hi")]).toEqual([outcome, "completed"]);
    expect(sentIn(app)).toMatch(/I am Ada.*left out.*Look it up.*left out.*A frog.*Found/);

    // Bad messages of the turn's own cost the history nothing.
    for (const text of ["poison", "poison"]) expect(await outcomeOf(session, text)).toBe(outcome);
    expect([await outcomeOf(session, "hi"), app.model.rejected]).toEqual(["completed", []]);
    expect(sentIn(app)).toMatch(/I am Ada.*Found.*OK/);
  },
);

test("a summary that trips the provider's filter loses only that line", async () => {
  const app = await startApp({
    model: rejecting(REJECTIONS[0][1]),
    summary: "Ada is here.\nShe asked about poison.\nShe likes the sea.",
    assistant: { contextTokens: 2000 },
  });
  const session = await app.session();
  await session.setHistory(["user", "assistant", "user", "assistant"].map((role) => ({ role, content: LONG })));

  expect([await outcomeOf(session, "hi"), await outcomeOf(session, "hi")]).toEqual(["refused", "completed"]);
  expect(sentIn(app)).toContain("Ada is here.\\nShe likes the sea.");
});
