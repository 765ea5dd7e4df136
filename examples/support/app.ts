// A shop's support desk. Triage hands over to billing, whose refunds wait for staff and then for the payment provider.
import { createAssistant, defineTool, type EverloopOptions, handoffTool, ToolError } from "everloop";
import { z } from "zod";
import { model } from "../model.js";

const { PAYMENTS_URL, CRM_URL, CRM_SECRET = "" } = process.env;

const refund = defineTool({
  name: "refund",
  description: "Return money for an order. Staff must agree first, and the payment can take days.",
  input: z.object({ orderId: z.string(), cents: z.int().positive() }),
  // The chat goes on while staff decide, and while the provider pays.
  background: true,
  approver: "operator",
  approvalTimeout: "3 days",
  // `run` only asks the provider. Its webhook brings the result: see webhook.ts.
  external: true,
  output: z.object({ paidCents: z.int() }),
  timeout: "7 days",
  async run(order, { callId, idempotencyKey, secrets, signal }) {
    if (!PAYMENTS_URL) throw new ToolError("There is no payment provider. Set PAYMENTS_URL.");
    const response = await fetch(`${PAYMENTS_URL}/refunds`, {
      method: "POST",
      headers: { authorization: `Bearer ${secrets.accessToken}`, "idempotency-key": idempotencyKey },
      body: JSON.stringify({ ...order, reference: callId }),
      signal,
    });
    if (!response.ok) throw new Error(`The payment provider answered ${response.status}.`);
  },
});

const billing = createAssistant({
  name: "billing",
  model,
  systemMessage: "You handle a bicycle shop's refunds. Start one as soon as you know the order and the sum. Be brief.",
  tools: [refund, handoffTool("triage", { description: "For anything that is not about money." })],
  memory: false,
});

const triage = createAssistant({
  name: "triage",
  model,
  systemMessage: "You greet a bicycle shop's customers, and pass them on to whoever can help. Be brief.",
  tools: [handoffTool(billing, { description: "For invoices and refunds." })],
  memory: false,
});

export default {
  assistants: [triage],
  onEvent: {
    "approval.requested": ({ approval }) =>
      console.log(`  [desk] To decide: ${approval.tool} ${JSON.stringify(approval.input)}`),
    "assistant.changed": ({ from, to }) => console.log(`  [desk] ${from} has handed over to ${to}.`),
  },
  webhooks: CRM_URL
    ? [
        {
          name: "crm",
          url: CRM_URL,
          secret: CRM_SECRET,
          events: [
            "approval.decided",
            "call.settled",
            "background.finished",
            "session.paused",
            "reply.sent",
            "session.resumed",
            "turn.finished",
          ],
        },
      ]
    : [],
} satisfies EverloopOptions;
