// Plays the customer, the staff and the payment provider. Each could be a process of its own, days apart.
import { type Client, EverloopError, type Session, type SessionEvent } from "everloop/client";
import { listen } from "./http.js";
import type { Payments } from "./payments.js";
import { COMPLAINT, OBJECTION, QUESTION, REMINDER, THANKS } from "./script.js";
import { onRefundPaid } from "./webhook.js";

const STAFF = "desk 4";

async function firstEvent<Type extends SessionEvent["type"]>(
  session: Session,
  type: Type,
  after?: number,
): Promise<Extract<SessionEvent, { type: Type }>> {
  for await (const event of session.events({ after })) {
    if (event.type === type) return event as Extract<SessionEvent, { type: Type }>;
  }
  throw new Error("A session's events never end.");
}

export async function playStory(
  client: Client,
  payments: Payments,
  customer: string,
  print: (line: string) => void,
): Promise<void> {
  await using shop = await listen((request) => onRefundPaid(request, client, payments.secret));
  const session = await client.startSession("triage", `ticket-${customer}`, { userId: customer });
  const secrets = { accessToken: payments.signIn(customer) };
  async function customerSays(text: string): Promise<void> {
    print(`Customer: ${text}`);
    const { outcome, response } = await session.processMessage(text, { secrets });
    print(outcome === "paused" ? "  The message is kept, and no model answers." : `Assistant: ${response}`);
  }

  await customerSays(COMPLAINT);
  if ((await session.backgroundCalls()).length === 0) {
    throw new EverloopError("INVALID_ARGUMENT", "The model started no refund, so the story cannot go on. Try another.");
  }
  const { approval } = await firstEvent(session, "approval.requested");
  await session.approve(approval.id, { asUser: customer }).catch((error: EverloopError) => {
    print(`  The customer tries to approve it, and gets ${error.code}.`);
  });
  await customerSays(QUESTION);

  for (const { id, input } of await client.listApprovals({ status: "pending", userId: customer })) {
    await session.approve(id, {
      by: STAFF,
      input: { ...(input as object), cents: 3900 },
      reason: "Less the shipping.",
    });
    print(`  ${STAFF} approves 39 euros.`);
  }
  const refund = await payments.firstRefundOf(customer);
  print(`  The provider is asked for ${refund.cents} cents, with the customer's access token.`);
  await customerSays(REMINDER);

  print(`  Its webhook is answered with ${JSON.stringify(await payments.report(refund, shop.url))}.`);
  print(`  Its repeat is answered with ${JSON.stringify(await payments.report(refund, shop.url))}.`);
  // The result opens a turn that nobody has sent.
  const { cursor } = await firstEvent(session, "background.finished");
  print(`Assistant: ${(await firstEvent(session, "turn.finished", cursor)).response}`);

  await session.pause({ by: STAFF });
  print(`  ${STAFF} takes over.`);
  await customerSays(OBJECTION);
  const promise = "You are right. A voucher for 10 euros is on its way.";
  await session.reply(promise, { by: STAFF });
  print(`${STAFF}: ${promise}`);
  await session.resume({ by: STAFF });
  await customerSays(THANKS);
}
