import { type EverloopError, type LogEntry, ToolError } from "everloop";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { redactCredentials, redactorFor } from "../../conversation/secrets.js";
import { LIMITS } from "../../protocol/limits.js";
import { collect, eventOf, gate, startApp, thenEcho, tool } from "../support/app.js";

const never = () => new Promise<never>(() => {});
const once = { maxAttempts: 1 };

function recordedLog() {
  const entries: LogEntry[] = [];
  return { entries, onLog: (entry: LogEntry) => void entries.push(entry) };
}

test("what would end the process fails the call that caused it, and one that comes late is only logged", async () => {
  const [log, late] = [recordedLog(), gate()];
  const thrower = (message: string) => () => {
    throw new Error(message);
  };
  const tools = [
    tool("rejects", () => Promise.reject(new Error("forgotten")) && never(), once),
    tool("timer", () => setTimeout(thrower("from a timer")) && never(), once),
    tool("exits", () => process.exit(3), once),
    tool("listener", (_input, { signal }) => signal.addEventListener("abort", thrower("on abort")) ?? never(), {
      timeout: 20,
    }),
    tool("late", () => late.then(thrower("too late")) && "fine"),
  ];
  const app = await startApp({
    model: thenEcho(calls(...tools.map(({ name }) => [name]))),
    assistant: { tools },
    everloop: { onLog: log.onLog },
  });

  await (await app.session()).processMessage("Go");
  late.open();

  expect(app.model.requests[1]?.toolResults).toEqual([
    "Error: The tool failed: forgotten",
    "Error: The tool failed: from a timer",
    expect.stringMatching(/^Error: The tool failed: It called process.exit\(3\)/),
    expect.stringMatching(/^Error: The tool timed out after 20 ms/),
    "fine",
  ]);
  await expect
    .poll(() => log.entries.flatMap((entry) => (entry.event === "tool.threw" ? entry.tool : [])).sort())
    .toEqual(["exits", "late", "listener", "rejects", "timer"]);
});

test("a hook, a tools function, an approval rule and a refinement each have a time limit", async () => {
  const tools = [
    tool("rule", () => "ran", { needsApproval: never }),
    tool("refined", () => "ran", { input: z.object({}).refine(async () => never()) }),
  ];
  const app = await startApp({
    model: thenEcho(calls(["rule"], ["refined"])),
    assistant: {
      tools: ({ env }) => (env.get("hangs") === "tools" ? never() : tools),
      hooks: { beforeTurn: (_event, { env }) => (env.get("hangs") === "hook" ? never() : undefined) },
    },
    everloop: { hookTimeout: 100 },
  });
  const ask = async (hangs: string) => (await app.session({ env: { hangs } })).processMessage("Go");

  expect((await ask("calls")).response).toMatch(/needs approval.*timed out after 100 ms \| .*timed out after 100 ms/);
  await expect(ask("hook")).rejects.toMatchObject({
    code: "HOOK_FAILED",
    message: expect.stringContaining("raise hookTimeout"),
  });
  await expect(ask("tools")).rejects.toMatchObject({
    code: "INVALID_ASSISTANT",
    message: expect.stringContaining("timed out"),
  });
});

test("an error is logged with its stack, and no secret in it is logged, stored or sent", async () => {
  const log = recordedLog();
  const env = { crm: { token: "hush-env/+1" }, db: "postgres://app:hush-in-url@db/shop", city: "Amsterdam" };
  const text = `${encodeURIComponent(env.crm.token)} hush-in-url hush-of-turn redis://:hush@cache in Amsterdam`;
  function leak(): never {
    throw new Error(text, { cause: new Error(`GET /x?api_key=hush&page=2`) });
  }
  const tools = [
    tool("throws", leak, { maxAttempts: 2 }),
    tool("tells", (_input, { env, progress }) => {
      env.set("freshToken", "hush-just-set");
      progress(text);
      throw new ToolError(`${text} hush-just-set`);
    }),
    tool("echoes", (_input, { secrets }) => ({ seen: secrets.user })),
    tool("rule", () => "ran", { needsApproval: leak }),
    tool("refined", () => "ran", { input: z.object({}).refine(leak) }),
  ];
  const app = await startApp({
    model: thenEcho(calls(...tools.map(({ name }) => [name]))),
    assistant: { tools, env, hooks: { afterTurn: leak } },
    everloop: { onLog: log.onLog, logLevel: "debug" },
  });
  const session = await app.session();

  const turn = await session.send("Go", { secrets: { user: "hush-of-turn" } });
  const failure = await turn.result().catch((error: EverloopError) => error.message);

  const clean =
    "[redacted] [redacted] [redacted] redis://[redacted]@cache in Amsterdam: GET /x?api_key=[redacted]&page=2";
  expect(failure).toContain(`The afterTurn hook failed: ${clean}`);
  expect(app.model.requests[1]?.toolResults[0]).toBe(`Error: The tool failed 2 times: ${clean}`);
  const seen = [log.entries, await collect(turn.events()), await session.getHistory(), app.model.requests[1]?.messages];
  expect(JSON.stringify(seen)).not.toContain("hush");
  const stack = expect.stringMatching(/at .*leak.*user-code.test.ts[\s\S]*Caused by: .*api_key=\[redacted]&page=2/);
  for (const source of [{ tool: "throws" }, { hook: "afterTurn" }]) {
    expect(log.entries).toContainEqual(expect.objectContaining({ level: "warn", turnId: turn.id, stack, ...source }));
  }
});

test.for([
  [{ apiKey: "abcdefgh" }, "bad abcdefgh", "bad [redacted]"],
  [{ crm: "sk-live-4eC39HqLyjWDarjtT1zd" }, "bad sk-live-4eC39HqLyjWDarjtT1zd", "bad [redacted]"],
  [{ headers: { Authorization: "Bearer abcdefgh" } }, "bad abcdefgh", "bad [redacted]"],
  [{ password: 'say "friend"' }, '{"p":"say \\"friend\\""}', '{"p":"[redacted]"}'],
  [{}, "postgres://app:p@ss@db:5432/shop refused", "postgres://[redacted]@db:5432/shop refused"],
  [{}, "https://h/p?X-Amz-Signature=abc&v=1", "https://h/p?X-Amz-Signature=[redacted]&v=1"],
  [{ token: "1", order: "123e4567-e89b-12d3-a456-426614174000" }, "1 of 123e4567-e89b-12d3-a456-426614174000"],
  [{}, "https://host/@ann?q=a@b.c, or write to ann@host"],
])("secrets are hidden and other text stays: %j in %s", ([values, text, expected = text]) => {
  expect(redactCredentials(redactorFor(values, { byShape: true })(text))).toBe(expected);
});

test("an id that only looks like a key stays in a program's results", () => {
  const id = "8a5c1f0e4b7d49c2a3e6f9b0d1c2e3f4";
  expect(redactorFor({ NOTION_DATABASE: id, URL: "postgres://postgres@db" })(`${id} postgres`)).toBe(`${id} postgres`);
});

test("a tool that asks too much of ctx is told at once, and stores nothing", async () => {
  const at = new Date(Date.now() + 3600_000);
  const endless = (name: string, use: (ctx, count: number) => unknown) =>
    tool(name, (_input, ctx) => {
      for (let count = 0; ; count++) use(ctx, count);
    });
  const tools = [
    endless("schedule", (ctx) => ctx.schedule({ text: "Hi", at })),
    endless("keys", (ctx, count) => ctx.env.set(`key${count}`, 1)),
    endless("bytes", (ctx, count) => ctx.env.set(`key${count}`, "x".repeat(2 ** 22))),
    endless("commit", (ctx) => ctx.commit(() => {})),
    endless("unschedule", (ctx) => ctx.unschedule("x")),
  ];
  const app = await startApp({ model: thenEcho(calls(...tools.map(({ name }) => [name]))), assistant: { tools } });
  const session = await app.session();

  const turn = await session.send("Go");
  await eventOf(turn, "turn.finished");

  expect(app.model.requests[1]?.toolResults).toEqual(
    [`${LIMITS.callReminders} times`, "env.set at most", "32 MB", "commit at most", "unschedule at most"].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(await session.getEnv()).toEqual({});
});
