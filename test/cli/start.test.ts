import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startScriptedModel } from "everloop/testing";
import { expect, onTestFinished, test } from "vitest";
import { isRunning } from "../../dist/client/temporal/dev-server.js";
import { travelScript } from "../../examples/travel/script.js";
import { temporaryFolder } from "../support/database.js";
import { hasTerminal, start, startOnTerminal } from "./command.js";

const root = join(import.meta.dirname, "../..");
// What `npm start` runs after its set-up, which must not rebuild the package under the other tests.
const demo = [process.execPath, join(root, "node_modules/tsx/dist/cli.mjs"), join(root, "examples/travel/demo.ts")];

test("npm start finishes a turn on a new worker, asks the configured model nothing twice and leaves nothing running", async () => {
  await using model = await startScriptedModel(travelScript);
  const cwd = temporaryFolder();
  const env = { EVERLOOP_HOME: cwd, OPENAI_BASE_URL: model.baseURL };

  const { status, stdout, stderr } = await start(demo[0], demo.slice(1), { cwd, env }).ended;

  expect(stdout).toMatch(/Killed worker \d+ with SIGKILL, in the middle of search_flights.\nWorker \d+ is running/);
  expect(stdout).toContain("Weather in Paris: Sunny, 20°C. The cheapest of 3 flights is EL205");
  expect(stdout).not.toContain("scripted");
  expect(stderr.match(/→ \w+/g)).toEqual(["→ get_weather", "→ search_flights", "→ search_flights"]);
  const [before, after] = stderr.match(/idempotency key \S+/g) ?? [];
  expect(after).toBe(before ?? "a key");
  expect(model.requests).toHaveLength(3);
  expect(status).toBe(0);
  expect(isRunning(JSON.parse(readFileSync(join(cwd, "temporal/server.json"), "utf8")))).toBe(false);
  for (const pid of stdout.match(/(?<=Worker )\d+/g) ?? []) expect(() => process.kill(Number(pid), 0)).toThrow("ESRCH");
});

test.runIf(hasTerminal)(
  "with no key it says that the model is scripted, and on a terminal it stays in chat",
  async () => {
    const cwd = temporaryFolder();
    const terminal = startOnTerminal(demo, { cwd, env: { EVERLOOP_HOME: cwd } });
    onTestFinished(() => void terminal.child.kill());

    await terminal.prints("a scripted model on loopback answers");
    await terminal.prints("/console#token=");
    await terminal.prints("Temporal UI  http://127.0.0.1:");
    await terminal.prints("> ");
    terminal.type("Book EL205\r");
    await terminal.prints("Allow it?");
    terminal.type("y\r");
    await terminal.prints("Booked EL205");
    await terminal.prints("> ");
    terminal.type("\u0004");

    expect((await terminal.ended).status).toBe(0);
  },
);
