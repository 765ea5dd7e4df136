import { codeTool } from "everloop/tools";
import { expect, test } from "vitest";
import { call, toolError } from "./call.js";

const patient = codeTool({ timeout: "60s", memoryMb: 32 });
const run = (code: string) => call(patient, { code });

test.each([
  [
    "console.log('a', { b: [1n, new Map([[1, 'x']])] }); 6 * 7",
    { output: 'a {"b": [1, Map {1 => "x"}]}', result: "42" },
  ],
  ["const n = await Promise.resolve(2); n + 1", { output: "", result: "3" }],
  ["const a = []; a.push(a); return a", { output: "", result: "[[Circular]]" }],
  ["function f() { f() } try { f() } catch (error) { error.message }", { output: "", result: "stack overflow" }],
])("%s gives its output and its value", async (code, outcome) => {
  expect(await run(code)).toEqual(outcome);
});

test("a program sees no host, and nothing of an earlier program", async () => {
  await run("globalThis.left = 1");
  const names = "process require fetch std os WebAssembly left".split(" ");

  expect(
    await run(`const g = console.log.constructor("return this")(); ${JSON.stringify(names)}.filter((n) => n in g)`),
  ).toMatchObject({ result: "[]" });
  await expect(run("await import('node:fs')")).rejects.toMatchObject(toolError(/could not load module/));
});

test.each([
  ["console.log('before');\nnull.x", /TypeError.*program\.js:2.*Output:\nbefore/s],
  ["let = = 1", /SyntaxError/],
  ["await new Promise(() => {})", /never settles/],
  ["throw null", /^Uncaught null$/],
  ["const all = []; for (;;) all.push(new Uint8Array(1e6))", /memory limit of 32 MB/],
  ["let list; for (;;) list = { list }", /memory limit of 32 MB/],
  ["'x'.repeat(5e8)", /memory limit of 32 MB/],
  ["eval('('.repeat(1e5))", /stack overflow/],
])("%s is a tool error that says why", async (code, reason) => {
  await expect(run(code)).rejects.toMatchObject(toolError(reason));
});

test.each(["for (;;) {}", "/(a+)+$/.test('a'.repeat(80) + '!')", "for (;;) await 0"])(
  "%s is stopped at the time limit",
  async (code) => {
    await expect(call(codeTool({ timeout: 200 }), { code })).rejects.toMatchObject(toolError(/time limit of 200 ms/));
  },
);

test("a flood of output is cut", async () => {
  const outcome = await call(codeTool({ maxOutputLength: 100 }), {
    code: "for (let i = 0; i < 1e4; i++) console.log('123456789')",
  });

  expect(outcome).toEqual({ output: `${"123456789\n".repeat(10)}\n[Output was cut at 100 characters.]` });
});

test("cancelling ends a program, and frees its thread for the next", async () => {
  const tool = codeTool({ timeout: "1 hour", concurrency: 1 });
  const cancel = new AbortController();
  const endless = call(tool, { code: "for (;;) {}" }, { signal: cancel.signal }).catch((error) => error.message);
  const queued = call(tool, { code: "1" });

  await run("'meanwhile'");
  cancel.abort(new Error("cancelled"));

  expect(await endless).toBe("cancelled");
  expect(await queued).toMatchObject({ result: "1" });
});
