import { type } from "arktype";
import { createApp } from "everloop/server";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { booking, strategies } from "../fixtures/loops/booking.js";
import { eventOf, gate, startApp, thenEcho, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const ID = "4102938475610293847";
const range = z
  .object({ from: z.int(), to: z.int() })
  .refine(async ({ from, to }) => from < to, "from must be before to");
const [BACKWARDS, FORWARDS] = ['{"from":9,"to":3}', '{"from":3,"to":9}'];

test("a long id stays whole through HTTP, a hook, an approval, a generator's progress, env and the steps", async () => {
  const seen: unknown[] = [];
  const remove = tool(
    "remove",
    async function* ({ id, at }, ctx) {
      yield { removing: id };
      ctx.env.set("removed", new Map([[id, at]]));
      yield `removed ${id} in ${at.getUTCFullYear()}`;
    },
    { input: z.object({ id: z.bigint(), at: z.date(), why: z.string().optional() }), needsApproval: true },
  );
  const app = await startApp({
    model: thenEcho(calls("remove", `{"id":${ID},"at":"2031-05-04","why":null}`)),
    assistant: { tools: [remove], hooks: { beforeTool: ({ input }) => (seen.push(input) ? { input } : {}) } },
  });
  const api = createApp(app.client, { authorize: () => true });
  const body = `{"content":"Has an account.","metadata":{"account":${ID}}}`;
  const stored = await api.request("/v1/users/ann/memory", { method: "POST", body });
  expect(await stored.json()).toMatchObject({ metadata: { account: ID } });
  const session = await app.session();

  const turn = await session.send("Remove it.");
  const { approval } = await eventOf(turn, "approval.requested");
  const at = "2031-05-04T00:00:00.000Z";
  expect([seen[0], approval.input]).toEqual([
    { id: ID, at: "2031-05-04" },
    { id: ID, at },
  ]);
  await session.approve(approval.id);
  expect((await turn.result()).response).toBe(`removed ${ID} in 2031`);
  expect((await eventOf(turn, "tool.progressed")).text).toBe(`{"removing":"${ID}"}`);
  expect((await turn.steps())[1]).toMatchObject({ input: { id: ID } });
  expect(await session.getEnv()).toEqual({ removed: { [ID]: at } });
});

test("a strategy's dates and bigints reach its loop as such, also when the step runs again", async () => {
  const wait = { description: "Waits.", input: type({ until: "Date" }) };
  const app = await startApp({
    model: [calls("wait", { until: 7 }), calls("book", `{"days":["2031-05-04"],"id":${ID}}`)],
    assistant: {
      loop: booking,
      strategies: { read: { ...strategies.read, functions: { ...strategies.read.functions, wait } } },
    },
  });
  const session = await app.session();
  await session.processMessage("Book it.");
  expect((await session.processMessage("Yes.")).response).toBe("2031 4102938475610293848");
  expect(app.model.requests[1]?.userText).toContain("until must be a Date");
});

test.each(dialects)("on %s, a reply that misses a refinement is corrected within its turn", async (dialect) => {
  const ended: string[] = [];
  const app = await startApp({
    dialect,
    model: [BACKWARDS, FORWARDS, "Next.", BACKWARDS, BACKWARDS, BACKWARDS, FORWARDS],
    assistant: { hooks: { afterTurn: ({ response }) => void ended.push(response) } },
  });
  const session = await (await app.connect()).getSession((await app.session()).id);
  const events: string[] = [];
  const [result] = await Promise.all([
    session.processMessage("Fill it in.", { schema: range, onEvent: (event) => events.push(event.type) }),
    session.processMessage("And then?"),
  ]);
  expect([result.output, ended]).toEqual([{ from: 3, to: 9 }, [FORWARDS, "Next."]]);
  expect(events.filter((name) => name.endsWith(".finished"))).toEqual([
    "model.finished",
    "model.finished",
    "turn.finished",
  ]);
  expect((await session.getHistory()).map(({ content }) => content)).toEqual([
    "Fill it in.",
    BACKWARDS,
    expect.stringContaining("from must be before to"),
    FORWARDS,
    "And then?",
    "Next.",
  ]);

  const ark = type({ from: "number", to: "number" }).narrow(({ from, to }, ctx) => from < to || ctx.mustBe("in order"));
  const turn = await session.send("Again.", { schema: ark });
  await expect(turn.result()).rejects.toMatchObject({
    code: "INVALID_OUTPUT",
    message: expect.stringMatching(/3 times.*in order/),
  });
  expect((await (await turn.retry()).result()).output).toEqual({ from: 3, to: 9 });
});

test("a turn ends without its sender: one that never waits, gives up, has another schema or goes silent", async () => {
  const asked = { left: gate(), other: gate() };
  const answer = { left: gate(), other: gate() };
  const app = await startApp({
    async model({ userText }) {
      asked[userText]?.open();
      await answer[userText];
      return userText === "flags" ? `{"code":"KL42","id":${ID}}` : BACKWARDS;
    },
  });
  const warnings = async (turn) => (await turn.pastEvents()).filter(({ type }) => type === "warning.raised");
  const silence = gate();
  const silent = await app.session();
  const stuck = await silent.send("stuck", { schema: range.refine(() => silence.then(() => true)) });
  const stuckResult = stuck.result().catch((error) => error.code);

  const session = await app.session();
  const flags = await session.send("flags", {
    schema: z.object({ code: z.string().regex(/^[a-z]+\d+$/i), id: z.bigint() }),
  });
  expect((await session.turn(flags.id).result()).output).toEqual({ code: "KL42", id: ID });
  expect((await flags.result()).output).toEqual({ code: "KL42", id: BigInt(ID) });

  const left = await session.send("left", { schema: range });
  const stop = new AbortController();
  const waiting = left.result({ signal: stop.signal });
  await asked.left;
  stop.abort();
  await expect(waiting).rejects.toMatchObject({ name: "AbortError" });
  answer.left.open();
  expect([(await session.turn(left.id).result()).response, await warnings(left)]).toEqual([BACKWARDS, []]);
  await expect(left.result()).rejects.toThrow(/from must be before to. Wait for the result/);

  const other = await session.send("other", { schema: range });
  const reading = session.turn(other.id, { schema: z.object({ to: z.string() }) }).result();
  await asked.other;
  answer.other.open();
  await expect(reading).rejects.toMatchObject({ code: "INVALID_OUTPUT" });
  expect(await other.info()).toMatchObject({ outcome: "completed" });

  await eventOf(silent, "turn.finished");
  expect(await warnings(stuck)).toMatchObject([{ message: expect.stringContaining("did not check the reply") }]);
  silence.open();
  expect([await stuckResult, app.model.requests.length]).toEqual(["INVALID_OUTPUT", 4]);
});

test("a schema that takes too long ends only its own turn, whose usage counts", async () => {
  const app = await startApp({
    model: ({ userText }) => (/^id|2\^53/.test(userText) ? `{"id":${ID}}` : JSON.stringify(`${"word".repeat(20)}!`)),
  });
  const bad = await (await app.session({ userId: "mallory" })).send("bad", {
    schema: { type: "string", pattern: "^(\\w+\\s?)*$" },
  });
  const session = await app.session();
  expect((await session.processMessage("good", { schema: { type: "string" } })).output).toMatch(/^word/);
  const integer = { type: "object", properties: { id: { type: "integer" } } };
  const rounded = await session.send("id", { schema: integer });
  await expect(rounded.result()).rejects.toMatchObject({
    code: "INVALID_OUTPUT",
    message: expect.stringContaining(`id: ${ID} is past 2^53`),
  });
  await expect(bad.result()).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining("more than 3 s"),
  });
  expect((await bad.info()).usage.totalTokens).toBeGreaterThan(0);
  await expect(session.send("big", { schema: { description: "x".repeat(2 ** 20) } })).rejects.toMatchObject({
    code: "TOO_LARGE",
  });
});
