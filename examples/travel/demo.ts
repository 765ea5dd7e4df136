// `npm start`: one turn, with its worker killed in the middle of a tool.
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { connect, EverloopError, type Session } from "everloop/client";
import { startScriptedModel } from "everloop/testing";
import { startDevServer } from "../../dist/cli/commands/serve.js";
import { exitOnInterrupt } from "../../dist/cli/connection.js";
import { converse } from "../../dist/cli/conversation.js";
import { loadDotenv } from "../../dist/cli/dotenv.js";
import { defaultModel, hasProvider } from "../../dist/cli/model-settings.js";
import { note, print } from "../../dist/cli/terminal.js";
import { TurnView } from "../../dist/cli/turn-view.js";
import { travelScript } from "./script.js";

// Its own queue, so that no other worker of yours takes part.
const TASK_QUEUE = "travel-demo";
const MESSAGE = "Plan a trip to Paris";

const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const workers: ChildProcess[] = [];

async function startWorker(): Promise<ChildProcess> {
  const command = [beside("../../dist/cli/main.js"), "worker", beside("app.ts"), "--task-queue", TASK_QUEUE];
  const worker = spawn(process.execPath, command, { stdio: ["ignore", "pipe", "inherit"] });
  workers.push(worker);
  await Promise.race([once(worker.stdout, "data"), once(worker, "exit")]);
  if (worker.exitCode !== null) throw new EverloopError("INTERNAL", "The worker did not start. Its error is above.");
  print(`Worker ${worker.pid} is running.`, "cyan");
  return worker;
}

async function stopWorkers(): Promise<void> {
  await Promise.all(workers.map((worker) => worker.kill() && once(worker, "exit")));
}

async function planTripThroughACrash(session: Session): Promise<void> {
  const first = await startWorker();
  print(`\n> ${MESSAGE}`, "bold");
  const turn = await session.send(MESSAGE);
  const view = new TurnView(true);
  for await (const event of turn.events()) {
    view.show(event);
    if (event.type === "approval.requested") await session.deny(event.approval.id, "The user wants only a plan.");
    if (event.type === "tool.progressed" && !first.killed) {
      first.kill("SIGKILL");
      print(`Killed worker ${first.pid} with SIGKILL, in the middle of ${event.tool}.`, "red");
      await startWorker();
    }
  }
  const { outcome, usage } = await turn.result();
  const where = first.killed ? "on the new worker" : "without a flight search, so no worker was killed";
  print(`\nThe turn ended ${where}: ${outcome}, ${usage.totalTokens} tokens.`, "cyan");
}

async function main(): Promise<void> {
  await loadDotenv();
  await using scripted = hasProvider() ? undefined : await startScriptedModel(travelScript);
  if (scripted) {
    process.env.OPENAI_BASE_URL = scripted.baseURL;
    print("OPENAI_API_KEY and OPENAI_BASE_URL are not set, so a scripted model on loopback answers.", "yellow");
  } else {
    print(`The model is ${defaultModel()}. EVERLOOP_MODEL names another.`, "yellow");
  }
  print("The weather and the flights are sample data. Temporal, the database and the crash are real.\n", "yellow");

  const releaseSignals = exitOnInterrupt();
  await using client = await connect({ taskQueue: TASK_QUEUE });
  await using _workers = { [Symbol.asyncDispose]: stopWorkers };
  const session = await client.startSession("travel", `trip-${randomBytes(3).toString("hex")}`);
  await planTripThroughACrash(session);
  releaseSignals();

  if (!process.stdin.isTTY) return;
  await using server = await startDevServer(client);
  print(`Console      ${server.consoleUrl}&session=${session.id}`);
  const uiUrl = await client.temporalUiUrl(session.id);
  if (uiUrl) print(`Temporal UI  ${uiUrl}\n`);
  await converse(session);
}

process.once("exit", () => {
  for (const worker of workers) worker.kill();
});
await main().catch((error: unknown) => {
  if (!(error instanceof EverloopError)) throw error;
  note(`${error.code}: ${error.message}`, "red");
  process.exitCode = 1;
});
