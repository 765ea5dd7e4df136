import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { calls } from "everloop/testing";
import { expect, onTestFinished, test } from "vitest";
import { eventOf, startApp, thenEcho, tool, uniqueId } from "../support/app.js";

function runScript(options: object, env: Record<string, string> = {}) {
  const script = fileURLToPath(new URL("./sigterm-script.mjs", import.meta.url));
  const child = spawn(process.execPath, [script, JSON.stringify(options)], { env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].on("data", (chunk) => {
      output[name] += chunk;
    });
  }
  const prints = async (name: "stdout" | "stderr", text: string) => {
    while (!output[name].includes(text)) await once(child[name], "data");
  };
  return { child, output, prints, exited: once(child, "close") };
}

test("SIGTERM lets a script's running tool finish, ends its process, and another worker goes on", async () => {
  const app = await startApp({
    model: thenEcho(calls("work", {})),
    assistant: { tools: [tool("work", () => "again")] },
  });
  await app.client.close();
  const env = {
    EVERLOOP_LOG_LEVEL: "INFO",
    EVERLOOP_LOG_FORMAT: "json",
    EVERLOOP_DRAIN_TIMEOUT: "1m",
    EVERLOOP_MONITOR_PORT: "0",
  };
  const script = runScript({ provider: app.model.provider, settings: app.settings }, env);
  const turn = await (await (await app.connect()).startSession("helper", uniqueId())).send("Work");
  await script.prints("stdout", "working");

  script.child.kill("SIGTERM");
  await script.prints("stderr", "worker.draining");
  const log = () =>
    script.output.stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const { monitorUrl } = log()[0];
  expect([(await fetch(`${monitorUrl}/readyz`)).status, (await fetch(`${monitorUrl}/healthz`)).status]).toEqual([
    503, 200,
  ]);
  script.child.stdin.write("go");

  expect(await script.exited).toEqual([143, null]);
  expect(log().map(({ event }) => event)).toEqual(["worker.started", "worker.draining", "worker.stopped"]);
  await eventOf(turn, "tool.finished");
  await app.startWorker();
  expect((await turn.result()).response).toBe("finished by the draining worker");
});

test("a program that listens for SIGTERM keeps its worker until it closes it, then ends in silence", async () => {
  const app = await startApp({ model: ["Still here."] });
  await app.client.close();
  const script = runScript({ provider: app.model.provider, settings: app.settings, handlesSignal: uniqueId() });
  await script.prints("stdout", "ready");

  script.child.kill("SIGTERM");

  expect(await script.exited).toEqual([0, null]);
  expect(script.output).toEqual({ stdout: "ready\nStill here.\n", stderr: "" });
});
