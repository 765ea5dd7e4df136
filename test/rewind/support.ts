import type { Session } from "everloop";
import { calls, type ScriptedModel, type ScriptedRequest, stalls } from "everloop/testing";
import { evidenceOf, operations } from "../memory/support.js";
import { eventOf } from "../support/app.js";

/** "I live in X" adds or corrects a fact, "I am homeless" retires it, and "My card is N" adds one. */
export function extract(request: ScriptedRequest) {
  const { userMessage: quote, knownFacts } = evidenceOf(request);
  const id = knownFacts.find(({ content }) => content.startsWith("User lives"))?.id;
  const [city, card] = [/I live in (\w+)/.exec(quote)?.[1], /My card is (\d+)/.exec(quote)?.[1]];
  if (city) return operations({ quote, action: id ? "update" : "add", id, content: `User lives in ${city}` });
  if (card) return operations({ quote, action: "add", content: `User's card is ${card}` });
  return quote.includes("homeless") && id ? operations({ quote, action: "retire", id }) : operations();
}

/** One turn, and its memory update. Resolves to the turn's id. */
export async function tell(session: Session, text: string) {
  const { id } = await session.processMessage(text);
  await eventOf(session, "memory.updated", ({ turnId }) => turnId === id);
  return id;
}

export const lastPrompt = (model: ScriptedModel) => JSON.stringify(model.requests.at(-1)?.messages);
export const said = async (session: Session) => (await session.getHistory()).map(({ content }) => content);

/** "name {json}" calls that tool, once for each line. */
export function obey({ userText, step }: ScriptedRequest) {
  const [, name, input] = /^(\w+) (\{.*\})$/.exec(userText.split("\n")[step] ?? "") ?? [];
  if (userText === "stall") return stalls("So far");
  return name ? calls(name, JSON.parse(input as string)) : step > 0 ? "Done." : `Re: ${userText}`;
}
