import { calls, type Reply, type ScriptedRequest } from "everloop/testing";

export const COMPLAINT = "The lamp of order A7 came broken. Please refund the 49 euros.";
export const QUESTION = "How long does a refund take?";
export const REMINDER = "Is there any news?";
export const OBJECTION = "That is 10 euros short. I want to talk to a person.";
export const THANKS = "Thanks. What did your colleague promise?";

/** Stands in for a model. It answers from the request alone, so it does not mind a worker dying. */
export function script({ userText, step, tools, messages }: ScriptedRequest): Reply {
  if (!tools.some(({ name }) => name === "refund")) return calls("transfer_to_billing", {});
  if (userText === COMPLAINT) {
    return step === 1
      ? calls("refund", { orderId: "A7", cents: 4900 })
      : "I have asked our staff to approve the refund.";
  }
  if (userText === QUESTION) return "A day or two, once it is approved.";
  if (userText === REMINDER) return "Not yet. I will tell you as soon as it is paid.";
  if (userText === THANKS) {
    return `They said: "${messages.findLast(({ role }) => role === "assistant")?.content}"`;
  }
  const paid = /"paidCents":(\d+)/.exec(userText)?.[1];
  return paid ? `${Number(paid) / 100} euros are back on your card.` : `The refund did not go through. ${userText}`;
}
