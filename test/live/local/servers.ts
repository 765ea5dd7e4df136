// Ollama and llama.cpp on loopback, with one small model. Ollama also converts the weights, so no Python is needed.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { TestProject } from "vitest/node";
import { freePort, LOOPBACK } from "../../../client/temporal/ports.js";
import { CACHE, downloadWeights, install } from "./downloads.js";

declare module "vitest" {
  interface ProvidedContext {
    llamaCppUrl: string;
    ollamaUrl: string;
  }
}

const MODEL = "smollm2";
const START_TIMEOUT_MS = 120_000;
// None of the developer's keys or settings reach a server.
const ENV = { PATH: process.env.PATH, HOME: CACHE };

/** Starts a server that ends with this process, and waits until `readyUrl` answers. */
async function serve(name: string, [program, ...args]: string[], env: NodeJS.ProcessEnv, readyUrl: string) {
  const logPath = join(CACHE, `${name}.log`);
  const log = openSync(logPath, "w");
  const child = spawn(program as string, args, { env, stdio: ["ignore", log, log] });
  child.unref();
  process.once("exit", () => child.kill());
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await fetch(readyUrl).catch(() => undefined))?.ok) {
    const hasEnded = child.exitCode !== null || child.signalCode !== null;
    if (hasEnded || Date.now() > deadline) throw new Error(`${name} did not start. See ${logPath}.`);
    await delay(100);
  }
}

async function startOllama(weights: string) {
  const ollama = install("ollama", "0.24.0", "ollama");
  const host = `${LOOPBACK}:${await freePort()}`;
  // With its cloud on, Ollama asks ollama.com for recommendations.
  const env = { ...ENV, OLLAMA_HOST: host, OLLAMA_NO_CLOUD: "1" };
  await serve("ollama", [ollama, "serve"], env, `http://${host}`);

  if (spawnSync(ollama, ["show", MODEL], { env }).status !== 0) {
    console.log("Converting the weights");
    const modelfile = join(CACHE, "Modelfile");
    writeFileSync(modelfile, `FROM "${weights}"\nPARAMETER num_ctx 256\nPARAMETER num_thread 1\n`);
    execFileSync(ollama, ["create", MODEL, "--quantize", "q8_0", "--file", modelfile], { env, stdio: "pipe" });
  }
  const shown = execFileSync(ollama, ["show", MODEL, "--modelfile"], { env, encoding: "utf8" });
  return { url: `http://${host}/v1`, gguf: /^FROM (.+)$/m.exec(shown)?.[1] as string };
}

async function startLlamaCpp(gguf: string) {
  const port = await freePort();
  const command = [
    install("llama.cpp", "9222", "llama-server"),
    ...["--model", gguf, "--chat-template-file", join(import.meta.dirname, "chat-template.jinja")],
    ...["--host", LOOPBACK, "--port", `${port}`, "--offline", "--no-ui"],
    // One thread, because several spin while they wait for each other, and starve the worker on a small machine.
    ...["--ctx-size", "2048", "--parallel", "1", "--threads", "1", "--temp", "0", "--n-predict", "120"],
  ];
  await serve("llama.cpp", command, ENV, `http://${LOOPBACK}:${port}/health`);
  return `http://${LOOPBACK}:${port}/v1`;
}

export default async function setup(project: TestProject) {
  const ollama = await startOllama(await downloadWeights());
  project.provide("ollamaUrl", ollama.url);
  project.provide("llamaCppUrl", await startLlamaCpp(ollama.gguf));
}
