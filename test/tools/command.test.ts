import { commandTool } from "everloop/tools";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { parsePlan } from "../../tools/command/parse-plan.js";
import { gate } from "../support/app.js";
import { call, toolError } from "./call.js";
import { expectAllToEnd, pidsIn } from "./processes.js";
import { stubbornFamily } from "./stubborn-family.js";

const node = { name: "node", description: "", command: process.execPath };
const script = (code: string, options = {}) => commandTool({ ...node, args: ["-e", code], ...options });
const task = { task: "go" };

test("the task reaches stdin, and arguments reach the program, as plain text", async () => {
  const text = "$(echo hi); `id` 'a' \"b\" * 日本語";
  const byArgument = commandTool({
    ...node,
    input: z.object({ text: z.string() }),
    args: ({ text }) => ["-p", "process.argv[1]", "--", text],
  });

  expect(await call(script("process.stdin.pipe(process.stdout)"), { task: text.repeat(9000) })).toBe(text.repeat(9000));
  expect(await call(byArgument, { text })).toBe(text);
  expect(byArgument.atMostOnce).toBe(true);
});

test("the program gets only the chosen variables, and a key that it prints is hidden", async () => {
  vi.stubEnv("WORKER_ONLY", "private");
  const progress = vi.fn();
  const tool = script("console.log(JSON.stringify(process.env))", {
    env: { MODE: "fast", AGENT_API_KEY: "sk-1234567890" },
  });

  const env = JSON.parse(await call(tool, task, { progress }));

  expect(env).toMatchObject({
    MODE: "fast",
    PATH: process.env.PATH,
    AGENT_API_KEY: "[redacted]",
    EVERLOOP_CALL_ID: "call-1",
  });
  expect(env).not.toHaveProperty("WORKER_ONLY");
  expect(progress.mock.calls.join()).toContain('"AGENT_API_KEY":"[redacted]"');
});

test("a failure tells the model the exit code and the end of the output, without colours", async () => {
  const tool = script("console.error('\\x1b[31mno such branch\\x1b[0m'); process.exit(3)");

  await expect(call(tool, { task: "x".repeat(1e6) })).rejects.toMatchObject(
    toolError(/code 3.\nEnd of stderr:\nno such branch$/),
  );
});

test("a program that is not installed is named", async () => {
  const tool = commandTool({ ...node, command: "everloop-no-such-program" });

  await expect(call(tool, task)).rejects.toMatchObject(toolError(/"everloop-no-such-program" could not be started/));
});

test("a program is stopped at its time limit", async () => {
  const tool = script("setTimeout(() => {}, 150_000)", { timeout: 200 });

  await expect(call(tool, task)).rejects.toMatchObject(toolError(/time limit of 0.2 s/));
});

test("a flood of output ends the whole group, even one that ignores SIGTERM", async () => {
  const reported = gate<string>();
  const flood = "setInterval(() => console.log('x'.repeat(999)), 1)";
  const args = stubbornFamily(`process.on('SIGUSR2', () => ${flood}); console.error('ready', process.pid, child.pid)`);
  const running = call(commandTool({ ...node, args, maxOutputBytes: 50_000 }), task, {
    progress: (text: string) => text.startsWith("ready") && reported.open(text),
  });
  // The flood waits for this, or it could push the ids out of the report that holds them.
  const pids = pidsIn(await reported);
  process.kill(pids[0], "SIGUSR2");

  await expect(running).rejects.toMatchObject(toolError(/printed more than 50000 bytes/));
  await expectAllToEnd(pids);
});

test("what a finished program left running is ended, and does not hold up the result", async () => {
  await expectAllToEnd(pidsIn(await call(commandTool({ ...node, args: stubbornFamily("process.exit(0)") }), task)));
});

test("a misspelt option is refused", () => {
  expect(() => script("", { timeOut: 5 })).toThrow(/timeOut/);
});

test.each([
  ['[{ "title": "Design", "details": "Two tables" }, "Build"]'],
  [
    'Here is [my] plan:\n```json\n[{ "title": "Design", "details": "Two tables" }, { "title": "Build" }]\n```\nGood luck.',
  ],
  ["Plan:\n1. **Design**\n   Two tables\n2) Build"],
  ["- Design\n  Two tables\n- Build"],
])("an agent's plan is read from %j", (answer) => {
  expect(parsePlan(answer)).toEqual([
    { title: "Design", note: "Two tables" },
    { title: "Build", note: null },
  ]);
});

test("an answer that is no plan goes back to the model", () => {
  expect(() => parsePlan("Which database?")).toThrow(/none was saved. It was:\nWhich database\?/);
});
