// The sessions that a release leaves behind: finished ones of every kind, and ones that are in the middle of something.
import type { Client, Session, SessionEvent } from "everloop";
import { z } from "zod";
import { call, IMAGE, UNUSUAL_TEXT } from "./app.js";
import { delegatesIn } from "./read.js";

async function until(source: Pick<Session, "events">, type: SessionEvent["type"]) {
  for await (const event of source.events()) if (event.type === type) return event;
  throw new Error(`The events ended without ${type}.`);
}

const starter =
  (client: Client) =>
  (id: string, assistant = "helper") =>
    client.startSession(assistant, id, { userId: "ada", env: { plan: "pro" }, templateParams: { tone: "dry" } });

export async function finishSessions(client: Client) {
  const start = starter(client);
  const chat = await start("chat", "friend");
  await chat.processMessage(`I live in Lisbon. ${UNUSUAL_TEXT}`, { id: "first" });
  await chat.processMessage({ text: "Look", imageUrl: IMAGE }, { id: "image" });
  await chat.processMessage(call(["picture"], ["note"], ["add_todo", { title: "Buy milk" }], ["missing"]));
  await chat.processMessage("think", { context: "It rains." });
  await chat.processMessage("json", { schema: z.object({ city: z.string() }) });
  await chat.addMessages([{ role: "user", content: "An added note" }]);
  await chat.fork("fork 世界/1", { afterTurn: "image" });

  await (await start("large")).processMessage(call(["large"]));
  await (await start("hasty", "hasty")).processMessage(call(["note"], ["list_todos"]));
  await (await start("delegated")).processMessage(call(["buyer", { task: call(["note"]) }]));

  const summarized = await start("summarized", "brief");
  for (let index = 0; index < 5; index++) await summarized.processMessage(`${index} ${"walrus ".repeat(150)}`);
  await until(summarized, "context.compacted");

  const troubled = await start("troubled");
  await troubled.processMessage(call(["expire"]));
  const denied = await troubled.send(call(["pay"]));
  await until(denied, "approval.requested");
  await troubled.send("And hurry", { mode: "steer" });
  await troubled.deny((await troubled.info()).pendingApprovals[0]?.id as string, "Too dear");
  await denied.result();
  const cancelled = await troubled.send("stall");
  await until(cancelled, "text.delta");
  await cancelled.cancel();
  await cancelled.result();
  await until(await troubled.send("fail"), "turn.failed");
  await until(await troubled.send(call(["pay"])), "approval.requested");
  await troubled.send("Never answered");
  await troubled.close();

  const memory = client.memory("ada");
  const { id } = await memory.add("User has a dog", { metadata: { topic: "animals" } });
  await memory.update(id, { content: "User has a cat" });
  await memory.addConversation("call", [{ speaker: "Bob", text: "The ferry leaves at nine", at: "2024-05-01" }]);
}

/** Each session's unfinished turn has the id "open". */
export async function openSessions(client: Client) {
  const start = starter(client);
  const open = async (session: Session, text: string, type: SessionEvent["type"]) =>
    until(await session.send(text, { id: "open" }), type);

  const approval = await start("approval");
  await open(approval, call(["pay"]), "approval.requested");
  await approval.send("And after that?", { id: "queued" });
  await open(await start("delegate-approval"), call(["buyer", { task: call(["pay"]) }]), "approval.requested");

  const loop = await start("loop", "surveyor");
  await loop.processMessage("Hi");
  await loop.processMessage("Ada");

  await open(await start("tool"), call(["slow"]), "tool.progressed");
  await open(await start("tool-once"), call(["slow_once"]), "tool.progressed");
  await open(await start("stream"), "stall", "text.delta");
  const delegated = await open(
    await start("delegate-tool"),
    call(["buyer", { task: call(["slow"]) }]),
    "delegate.started",
  );
  await until(await client.getSession(delegatesIn([delegated])[0] as string), "tool.progressed");

  // Last, since these come due soon after the worker has gone.
  await open(await start("loop-asleep", "surveyor"), "nap", "text.delta");
  const soon = new Date(Date.now() + 20_000).toISOString();
  await (await start("reminder")).processMessage(
    call(
      ["set_reminder", { text: "Retire", at: "2070-01-01T09:00:00Z" }],
      ["set_reminder", { text: "Stretch", at: soon }],
    ),
  );
}
