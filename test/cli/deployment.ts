import { randomUUID } from "node:crypto";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "everloop/client";
import { calls, fails, refuses, type ScriptedRequest, stalls, startScriptedModel } from "everloop/testing";
import { inject } from "vitest";
import { everloop, MAIN, start } from "./command.js";

export const LONG_NOTE = `${"rent ".repeat(600)}and one more thing`;

function reply({ userText, step, toolResults }: ScriptedRequest) {
  const [verb, argument] = userText.split(/ (.*)/s);
  if (step > 0) return `Result: ${toolResults.join()}`;
  if (verb === "echo") return calls("echo", { text: argument }, { text: "One moment." });
  if (verb === "pay") return calls("pay", { note: LONG_NOTE });
  if (verb === "wait") return calls("wait_for_file", { path: argument });
  if (verb === "ramble") return stalls("Once upon a time");
  if (verb === "fail") return fails(400, "The request is not to my taste.");
  if (verb === "refuse") return refuses();
  return `You said: ${userText}`;
}

/** A user's folder as `npm init` and `npm install` leave it, with an app and a `.env`, and a model that obeys. */
export async function createDeployment(variables: Record<string, string> = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "everloop-test-"));
  const root = join(import.meta.dirname, "../..");
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(root, join(cwd, "node_modules/everloop"));
  symlinkSync(join(root, "node_modules/zod"), join(cwd, "node_modules/zod"));
  writeFileSync(join(cwd, "package.json"), '{ "type": "commonjs" }');
  copyFileSync(join(import.meta.dirname, "app.ts"), join(cwd, "app.ts"));

  const model = await startScriptedModel(reply);
  const settings = {
    home: join(cwd, "home"),
    taskQueue: randomUUID(),
    temporal: { address: inject("temporalAddress") },
  };
  const dotenv = {
    EVERLOOP_HOME: settings.home,
    EVERLOOP_TASK_QUEUE: settings.taskQueue,
    TEMPORAL_ADDRESS: settings.temporal.address,
    OPENAI_BASE_URL: model.baseURL,
    ...variables,
  };
  writeFileSync(
    join(cwd, ".env"),
    Object.entries(dotenv)
      .map((pair) => pair.join("="))
      .join("\n"),
  );
  const place = { cwd, env: { EVERLOOP_HOME: undefined } };
  const client = await connect(settings);
  const started: ReturnType<typeof start>[] = [];
  const startCommand = (...args: string[]) => {
    const command = start(process.execPath, [MAIN, ...args], place);
    started.push(command);
    return command;
  };

  return {
    place,
    model,
    client,
    run: (args: string[], input?: string | Buffer) => everloop(args, { ...place, input }),
    json: async (...args: string[]) => JSON.parse((await everloop([...args, "--json"], place)).stdout),
    start: startCommand,
    async startWorker() {
      const worker = startCommand("worker", "app.ts");
      await worker.prints("Worker ready, with clerk.");
      return worker;
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(started.map(({ child, ended }) => child.kill("SIGKILL") && ended));
      await Promise.all([client.close(), model.close()]);
      rmSync(cwd, { recursive: true, force: true });
    },
  };
}

export type Deployment = Awaited<ReturnType<typeof createDeployment>>;
