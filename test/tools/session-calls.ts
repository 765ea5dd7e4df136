import type { Session } from "everloop";
import { calls, type ScriptedCall, type ScriptedRequest } from "everloop/testing";

/** A model that makes the calls which a message lists, and then repeats their results. Any other message it echoes. */
export function obedient({ userText, step, toolResults }: ScriptedRequest) {
  if (!userText.startsWith("[[")) return `Heard: ${userText}`;
  return step === 0 ? calls(...(JSON.parse(userText) as [ScriptedCall])) : JSON.stringify(toolResults);
}

export const asking = (...wanted: ScriptedCall[]) => JSON.stringify(wanted);

/** What the obedient model was given for one call: parsed, where it is JSON. */
export function resultIn({ response }: { response: string }) {
  const [result] = JSON.parse(response);
  return /^[[{]/.test(result) ? JSON.parse(result) : result;
}

export async function use(session: Session, tool: string, input: object = {}) {
  return resultIn(await session.processMessage(asking([tool, input])));
}
