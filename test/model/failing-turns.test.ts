import { defineTool } from "everloop";
import { calls, cutsOff, fails, says, stalls, startScriptedModel, throttles } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { collect, eventOf, gate, startApp, streamedText } from "../support/app.js";
import { APIS } from "./support.js";

test.each(APIS)(
  "throttling, 5xx, resets and cut-offs are retried, and a reader ends with the stored text (%s)",
  async (api) => {
    const [seen, finish] = [gate(), gate()];
    const app = await startApp({
      api,
      model: [
        cutsOff(["Half a", seen]),
        throttles(),
        fails(503),
        cutsOff("Half", { reset: true }),
        says(["Whole", finish, "."]),
      ],
    });
    const turn = await (await app.session()).send("Hi");
    const events = [];
    for await (const event of turn.events()) {
      events.push(event);
      if (event.type === "text.delta") (event.text === "Whole" ? finish : seen).open();
    }
    const retries = events.filter(({ type }) => type === "model.retried");
    expect(retries.map(({ attempt, error }) => [attempt, error.code])).toEqual([
      [2, "PROVIDER_UNAVAILABLE"],
      [3, "RATE_LIMITED"],
      [4, "PROVIDER_UNAVAILABLE"],
      [5, "PROVIDER_UNAVAILABLE"],
    ]);
    expect([streamedText(events), (await turn.result()).response]).toEqual(["Whole.", "Whole."]);
    expect(streamedText(await collect(turn.events()))).toBe("Whole.");
  },
);

test("a stalled stream is hung up and asked again", async () => {
  // On a busy machine the whole reply can seem to stall too, so it is given as often as it is asked for.
  let asked = 0;
  await using model = await startScriptedModel(() => (++asked === 1 ? stalls("Half") : "Whole."));
  const app = await startApp({ assistant: { provider: { ...model.provider, timeouts: { idleMs: 200 } } } });
  expect((await (await app.session()).processMessage("Hi")).response).toBe("Whole.");
  await model.requests[0].closed;
});

test("a waiting user sees why and until when, and a wait of days is held to the ceiling", async () => {
  const app = await startApp({ model: [throttles({ retryAfterSeconds: 259_200 })] });
  const session = await app.session();
  const turn = await session.send("Hi");
  const { at, retryAt } = await eventOf(turn, "model.retried");
  expect((Date.parse(retryAt) - Date.parse(at)) / 60_000).toBeCloseTo(2, 0);
  expect((await session.state()).turn.retry).toMatchObject({ attempt: 2, retryAt, error: { code: "RATE_LIMITED" } });
  await session.cancel();
  expect((await turn.result()).outcome).toBe("cancelled");
  expect(app.model.requests).toHaveLength(1);
});

test("the next attempt comes no sooner than Retry-After", async () => {
  const app = await startApp({ model: [throttles({ retryAfterSeconds: 110 })] });
  const session = await app.session();
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);
  await eventOf(await session.send("Hi"), "model.retried");
  async function secondsUntilNextAttempt() {
    const [call] = (await workflow.describe()).raw.pendingActivities;
    return Number(call.nextAttemptScheduleTime?.seconds) - Number(call.lastAttemptCompleteTime?.seconds);
  }
  // Temporal's two times are cut to whole seconds.
  await expect.poll(secondsUntilNextAttempt, { timeout: 60_000 }).toBeGreaterThanOrEqual(109);
  expect(app.model.requests).toHaveLength(1);
});

test("errors that only a person can fix fail the turn at once, in the provider's words, and the session goes on", async () => {
  const faults = [
    ["PROVIDER_AUTH", 401, "Incorrect API key provided: a-secret-key"],
    ["PROVIDER_QUOTA", 429, "Check your plan", "insufficient_quota"],
    ["MODEL_NOT_FOUND", 404, "No such model"],
    ["PROVIDER_BAD_REQUEST", 400, "Unknown parameter"],
  ];
  await using model = await startScriptedModel([
    ...faults.map(([, status, words, code]) => fails(status, words, { code })),
    "ok",
  ]);
  const app = await startApp({
    assistant: { provider: { ...model.provider, apiKey: "a-secret-key" }, fallbacks: ["other"] },
  });
  const session = await app.session();
  for (const [code, , words] of faults) {
    const message = expect.stringContaining(words.replace("a-secret-key", "[hidden]"));
    await expect(session.processMessage("Hi")).rejects.toMatchObject({ code, message });
  }
  expect((await session.processMessage("Hi")).response).toBe("ok");
});

test("a fallback on another provider takes over when the retries are used up, for that turn only", async () => {
  await using spare = await startScriptedModel(["From the spare."], { api: "responses" });
  const app = await startApp({
    model: [fails(500), fails(500), "From the first."],
    assistant: { retry: { maxAttempts: 2 }, fallbacks: [{ model: "spare", provider: spare.provider }] },
  });
  const session = await app.session();
  const turn = await session.send("Hi");
  expect((await turn.result()).response).toBe("From the spare.");
  expect((await eventOf(turn, "model.finished")).model).toBe("spare");
  expect((await session.processMessage("Again")).response).toBe("From the first.");
});

test("5xx retries are bounded, and the failed turn goes on from its last finished step", async () => {
  let runs = 0;
  const charge = defineTool({
    name: "charge",
    description: "Charges.",
    input: z.object({}),
    run: () => `charge ${++runs}`,
  });
  const down = fails(500, "no user query found in messages");
  const app = await startApp({
    model: [calls("charge"), down, down, down, ({ toolResults }) => `Done: ${toolResults}`],
    assistant: { tools: [charge], retry: { maxAttempts: 2 } },
  });
  const turn = await (await app.session()).send("Pay");
  await expect(turn.result()).rejects.toMatchObject({
    code: "PROVIDER_UNAVAILABLE",
    message: expect.stringContaining("no user query"),
  });
  expect(app.model.requests).toHaveLength(3);
  await turn.retry();
  expect([(await turn.result()).response, runs]).toEqual(["Done: charge 1", 1]);
});

test("an overflow shrinks the conversation before it is sent again", async () => {
  const app = await startApp({ model: () => "ok", contextTokens: 2000 });
  const session = await app.session();
  const long = (role) => ({ role, content: "word ".repeat(200) });
  await session.setHistory(Array.from({ length: 20 }, (_, i) => long(i % 2 ? "assistant" : "user")));
  expect((await session.processMessage("Hi")).response).toBe("ok");
  expect(app.model.rejected[0].reason).toContain("maximum context length");
  expect(app.model.backgroundRequests[0].purpose).toBe("summary");
  expect(app.model.requests.map(({ userText }) => userText)).toEqual(["Hi"]);
});

test("the model is told of a call that the server rejected, a bounded number of times", async () => {
  const rejection = fails(400, "missing property 'city'", { code: "tool_use_failed" });
  const app = await startApp({ model: [rejection, "Mended.", rejection, rejection, rejection, "Fine."] });
  const session = await app.session();
  expect((await session.processMessage("Hi")).response).toBe("Mended.");
  expect(app.model.requests[1].messages.at(-1).content).toContain("missing property 'city'");
  await expect(session.processMessage("Again")).rejects.toMatchObject({ code: "MODEL_MISTAKE" });
  expect((await session.processMessage("Once more")).response).toBe("Fine.");
});
