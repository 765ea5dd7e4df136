import type { Turn } from "everloop";
import { calls, fails, type ScriptedModel, stalls } from "everloop/testing";
import { expect, test } from "vitest";
import { dump, open } from "../memory/support.js";
import { eventOf, startApp, tool } from "../support/app.js";
import { dialects } from "../support/database.js";
import { extract, tell } from "./support.js";

const PIXEL =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

async function requestsOf(turns: Turn[]) {
  const requests = [];
  for (const turn of turns) {
    for (const { step } of (await turn.steps()).filter(({ kind }) => kind === "model"))
      requests.push(await turn.request(step));
  }
  return requests;
}

const received = (model: ScriptedModel) =>
  model.requests.map(({ model, messages, tools, body }) => ({
    model,
    messages,
    tools,
    params: { temperature: body.temperature },
  }));

test.each(dialects)(
  "every request reads as it was sent, after compactions, corrections and a rewind, on %s",
  async (dialect) => {
    const app = await startApp({
      dialect,
      model: ({ userText, step }) => (userText === "Look" && step === 0 ? calls("look") : "word ".repeat(150)),
      memory: extract,
      assistant: {
        memory: true,
        contextTokens: 2500,
        template: "You serve {{ shop }}.",
        params: { temperature: 0.2 },
        tools: [tool("look", () => "row ".repeat(9000))],
        hooks: {
          beforeModel: ({ messages, step }) =>
            step === 1
              ? { messages: [...messages, { role: "user", content: "Be brief." }], params: { temperature: 1 } }
              : undefined,
        },
      },
    });
    const session = await app.session({
      userId: "ada",
      templateParams: { shop: "A" },
      env: { timeZone: "Asia/Tokyo" },
    });
    await session.memory.addConversation("old", [
      { speaker: "user", text: `${"padding ".repeat(200)}I look at Paris maps` },
    ]);
    const turns = [];
    for (const text of ["I live in Paris", "Look", "I live in Oslo", "Look", "Hi", "Look", "Hello", "Look", "Bye"]) {
      turns.push(session.turn(await tell(session, text)));
      await app.client.startSession(app.assistant, session.id, { templateParams: { shop: text } });
    }
    turns.push(await session.send({ text: "See", imageUrl: PIXEL }, { context: "It is Monday." }));
    await turns.at(-1)?.result();
    await eventOf(session, "context.compacted");
    expect(await requestsOf(turns)).toEqual(received(app.model));

    const edited = await session.edit(turns[7]?.id as string, "Other");
    await edited.result();
    expect(await requestsOf([...turns, edited])).toEqual(received(app.model));
  },
);

test("results that gave way to stubs read as they were sent, and are stored as references", async () => {
  const app = await startApp({
    model: ({ step }) => (step < 14 ? calls(["long", { step }], [step % 4 === 3 ? "short" : "long"]) : "Done."),
    assistant: {
      contextTokens: 12_000,
      stepsPerActivity: 25,
      params: { temperature: 0 },
      tools: [tool("long", (_input, { callId }) => `${callId} ${"row ".repeat(450)}`), tool("short", () => "None.")],
    },
  });
  const turn = await (await app.session()).send("Read");
  await turn.result();

  expect(JSON.stringify(app.model.requests.at(-1)?.messages).match(/of long is left out/g)?.length).toBeGreaterThan(9);
  expect(await requestsOf([turn])).toEqual(received(app.model));
  const db = await open(app.settings.databaseUrl);
  const blobs = await db.read((reader) => reader.blobChunk.findMany());
  expect(blobs.map(({ data }) => Buffer.from(data)).join()).not.toContain("row row");
});

test("what is forgotten or removed leaves the requests too, and no key is stored with one", async () => {
  const app = await startApp({
    memory: extract,
    assistant: {
      memory: true,
      hooks: {
        beforeModel: ({ messages }, { secrets }) =>
          secrets.token
            ? { messages: [{ role: "user", content: `${secrets.token} ${messages.map(({ content }) => content)}` }] }
            : undefined,
      },
    },
  });
  const session = await app.session({ userId: "ada" });
  const { id } = await session.memory.add("User's code word is zanzibar");
  await session.memory.add("User likes tea");
  const plain = await session.send("One");
  const hooked = await session.send("Two", { secrets: { token: "sesame-1234" } });
  await hooked.result();
  expect((await hooked.request(0)).messages).toEqual([
    { role: "user", content: expect.stringMatching(/^\[redacted\].*zanzibar/s) },
  ]);

  await session.memory.delete(id);

  expect(await plain.request(0)).toMatchObject({
    incomplete: true,
    messages: [{ content: expect.stringContaining("tea") }, { content: "One" }],
  });
  expect(JSON.stringify([await plain.request(0), await hooked.request(0)])).not.toContain("zanzibar");
  const db = await open(app.settings.databaseUrl);
  const blobs = await db.read((reader) => reader.blobChunk.findMany());
  expect((await dump(db)) + blobs.map(({ data }) => Buffer.from(data))).not.toMatch(/zanzibar|sesame/);
  await session.setHistory([]);
  expect(JSON.stringify(await plain.request(0))).not.toContain("One");
});

test("a call that was rejected or cancelled has its request too", async () => {
  const app = await startApp({ model: [fails(401), stalls("So")] });
  const session = await app.session();
  const [rejected, stalled] = [await session.send("One"), await session.send("Two")];
  await eventOf(stalled, "text.delta");
  expect((await rejected.request(0)).messages).toEqual([{ role: "user", content: "One" }]);
  await expect(stalled.request(0)).rejects.toMatchObject({
    code: "REQUEST_NOT_FOUND",
    message: expect.stringContaining("still running"),
  });
  await expect(rejected.request(1)).rejects.toMatchObject({ code: "REQUEST_NOT_FOUND" });

  await stalled.cancel();

  await expect
    .poll(() => stalled.request(0).catch(() => ({})), { timeout: 100_000 })
    .toMatchObject({ messages: app.model.requests[1]?.messages });
});
