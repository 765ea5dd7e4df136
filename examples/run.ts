// npm run example -- <name> [message…]
import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline/promises";
import { EverloopError, type Session, startEverloop, type Turn } from "everloop";
import { startScriptedModel } from "everloop/testing";
import { model } from "./model.js";
import { Printer } from "./printer.js";
import type { Responder } from "./script.js";

const EXAMPLES = ["research", "code", "personal", "team", "objective", "support", "analyst"];
const LONGEST_WAIT_FOR_A_REMINDER_MS = 60_000;

/** One with more parts than the user's plays them itself. */
type Demo = { script: Responder } & ({ messages: string[] } | { play(taskQueue: string): Promise<void> });

async function askAtTerminal(prompt: string): Promise<string> {
  if (!process.stdin.isTTY) return "";
  const terminal = createInterface(process.stdin, process.stdout);
  const answer = await terminal.question(prompt).catch(() => "");
  terminal.close();
  return answer.trim();
}

async function follow(session: Session, turn: Turn): Promise<void> {
  const printer = new Printer();
  for await (const event of turn.events()) {
    printer.show(event);
    if (event.type === "approval.requested") {
      const { id, tool, input } = event.approval;
      const answer = await askAtTerminal(`Allow ${tool} ${JSON.stringify(input)}? [y/N] `);
      await (/^y/i.test(answer) ? session.approve(id) : session.deny(id, "The user did not allow it."));
    }
  }
  const { outcome } = await turn.result();
  if (outcome !== "completed") console.log(`The turn ended early: ${outcome}.`);
}

async function say(session: Session, message: string): Promise<void> {
  const turn = await session.send(message);
  await follow(session, turn);
  // A reminder is a turn of its own, which no caller has sent.
  for (const { id, dueAt } of await session.turns({ after: (await turn.info()).sequence })) {
    if (!dueAt || Date.parse(dueAt) - Date.now() > LONGEST_WAIT_FOR_A_REMINDER_MS) continue;
    console.log("\nWaiting for the reminder…");
    await follow(session, session.turn(id));
  }
}

async function run(name: string, ownMessages: string[]): Promise<void> {
  const demo: Demo = await import(`./${name}/demo.js`);
  const live = Boolean(process.env.OPENAI_API_KEY || process.env.OPENAI_BASE_URL);
  if ("play" in demo && ownMessages.length > 0) {
    throw new EverloopError("INVALID_ARGUMENT", `The example "${name}" plays its own messages. Leave yours out.`);
  }
  if (!live && ownMessages.length > 0) {
    throw new EverloopError(
      "MISSING_API_KEY",
      "Your own messages need a model. Set OPENAI_API_KEY or OPENAI_BASE_URL.",
    );
  }
  await using scripted = live ? undefined : await startScriptedModel(demo.script);
  if (scripted) {
    process.env.OPENAI_BASE_URL = scripted.baseURL;
    console.log("OPENAI_API_KEY and OPENAI_BASE_URL are not set, so a script stands in for the model.");
    console.log("The tools, Temporal and the database are real.");
  } else {
    console.log(`The model is ${model}. EVERLOOP_MODEL names another.`);
  }

  // A queue of its own, so that no other worker of yours takes part.
  const taskQueue = `example-${name}`;
  if ("play" in demo) return await demo.play(taskQueue);
  const { default: options } = await import(`./${name}/app.js`);
  const id = `${name}-${randomBytes(4).toString("hex")}`;
  await using app = await startEverloop({ ...options, taskQueue });
  const session = await app.startSession(name, id, {
    env: { timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone },
  });
  for (const message of ownMessages.length > 0 ? ownMessages : demo.messages) {
    console.log(`\n> ${message}`);
    await say(session, message);
  }
  while (live) {
    const message = await askAtTerminal("\n(Enter alone ends) > ");
    if (!message) break;
    await say(session, message);
  }
  await session.close();
}

const [name = "", ...ownMessages] = process.argv.slice(2);
try {
  if (!EXAMPLES.includes(name)) {
    throw new EverloopError("INVALID_ARGUMENT", `Name an example: npm run example -- ${EXAMPLES.join(" | ")}`);
  }
  await run(name, ownMessages);
} catch (error) {
  if (!(error instanceof EverloopError)) throw error;
  console.error(`${error.code}: ${error.message}`);
  process.exitCode = 1;
}
