// An assistant whose sessions can be left at every kind of wait, and ways to look at them that wake no workflow.
import { asTool, type Client, createAssistant, type Session } from "everloop";
import { calls, type ScriptedModel, type ScriptedRequest } from "everloop/testing";
import { z } from "zod";
import { openDatabase } from "../../dist/prisma/database.js";
import { enqueue } from "../../dist/prisma/store/queue.js";
import { writeSession } from "../../dist/prisma/store/session-transaction.js";
import { eventOf, tool, uniqueId } from "../support/app.js";

/** Calls the tools that a message names after "call", one a step, and otherwise repeats the message. */
export const obedient = ({ userText, step, toolResults }: ScriptedRequest) => {
  const [verb, ...names] = userText.split(" ");
  const name = verb === "call" ? names[step] : undefined;
  if (name) return calls(name, name === "expert" ? { task: "call pay" } : {});
  return toolResults[0] ?? `Re: ${userText}`;
};

export function shop(provider: ScriptedModel["provider"], waitMs = 2000) {
  const pay = tool("pay", () => "paid", { needsApproval: true });
  const expert = createAssistant({ name: "expert", model: "gpt-4o", provider, memory: false, tools: [pay] });
  const tools = [
    pay,
    tool("hurry", () => "hurried", { needsApproval: true, approvalTimeout: waitMs }),
    tool("remind", (_, ctx) => ctx.schedule({ text: "ring", at: new Date(Date.now() + waitMs) }), {
      input: z.object({}),
    }),
    asTool(expert),
  ];
  return createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, tools });
}

/** A new session that has been sent `text` under the id "m1", once it has emitted `until`. */
export async function sessionAt(client: Client, text: string, until: "approval.requested" | "turn.finished") {
  const session = await client.startSession("helper", uniqueId());
  await session.send(text, { id: "m1" });
  await eventOf(session, until);
  return session;
}

export async function approvalOf(session: Session) {
  return (await session.info()).pendingApprovals[0]?.id as string;
}

/** Unlike `turn.result()`, this never starts or signals a workflow. */
export async function replyTo(session: Session, matches: string | RegExp) {
  return (await eventOf(session, "turn.finished", ({ response }) => response.match(matches) !== null)).response;
}

/** Does what a sender did that died before it could signal. */
export async function storeWithoutSignal(
  databaseUrl: string,
  { id }: Session,
  text: string,
  mode: "queue" | "interrupt" = "queue",
) {
  const db = await openDatabase(databaseUrl);
  await writeSession(db, { sessionId: id }, (tx) => enqueue(tx, { id: text, mode, input: { content: text } }));
  await db.close();
}
