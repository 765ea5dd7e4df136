// The story of examples/support, as a scenario.
import assert from "node:assert/strict";
import type { CrashTestOptions } from "everloop/testing";
import type { Payments } from "../../examples/support/payments.js";
import { script } from "../../examples/support/script.js";
import { playStory } from "../../examples/support/story.js";

export const STORY = `Customer: The lamp of order A7 came broken. Please refund the 49 euros.
Assistant: I have asked our staff to approve the refund.
  The customer tries to approve it, and gets FORBIDDEN.
Customer: How long does a refund take?
Assistant: A day or two, once it is approved.
  desk 4 approves 39 euros.
  The provider is asked for 3900 cents, with the customer's access token.
Customer: Is there any news?
Assistant: Not yet. I will tell you as soon as it is paid.
  Its webhook is answered with {"accepted":true,"status":"completed"}.
  Its repeat is answered with {"accepted":false,"status":"completed"}.
Assistant: 39 euros are back on your card.
  desk 4 takes over.
Customer: That is 10 euros short. I want to talk to a person.
  The message is kept, and no model answers.
desk 4: You are right. A voucher for 10 euros is on its way.
Customer: Thanks. What did your colleague promise?
Assistant: They said: "You are right. A voucher for 10 euros is on its way."`;

export function support(payments: Payments): CrashTestOptions {
  return {
    app: new URL("../../examples/support/app.ts", import.meta.url),
    // The kit puts its own receiver in the CRM's place.
    env: { PAYMENTS_URL: payments.url, CRM_URL: payments.url },
    model: script,
    async scenario({ client, id }) {
      const lines: string[] = [];
      await playStory(client, payments, id, (line) => lines.push(line));
      assert.equal(lines.join("\n"), STORY);
    },
    effects: ({ id }) => payments.refundsOf(id).map(({ orderId, cents }) => `refunded ${cents} for ${orderId}`),
  };
}
