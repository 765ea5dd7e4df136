import { calls, fails } from "everloop/testing";
import { expect, test } from "vitest";
import { startApp, tool, uniqueId } from "../support/app.js";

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

test("a rejection without a reason is tried once after compacting, unless it names a setting", async () => {
  let reply = (request) => (sizeOf(request) > 3500 ? fails(400, "Something went wrong.") : "OK.");
  const app = await startApp({ model: (request) => reply(request) });
  const session = await app.session();
  for (let turn = 0; turn < 6; turn++) expect(await outcomeOf(session, LONG)).toBe("completed");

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
  }
});

test.each([
  ["a message", "poison", fails(400, "Bad input.")],
  ["a tool's result", "Look", fails(400, "Bad input.")],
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

  expect(await outcomeOf(session, text)).toMatch(/^PROVIDER_/);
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
