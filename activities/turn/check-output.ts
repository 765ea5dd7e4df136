// Whether a reply fits its message's schema. The sender has the last word if it is waiting, and the worker if not.
import { parseExact } from "../../conversation/exact-json.js";
import { checkValue } from "../../conversation/schema/check.js";
import { describeInexact, fitValue } from "../../conversation/schema/fit-value.js";
import { cleanJson } from "../../conversation/text.js";
import { messageOf } from "../../protocol/errors.js";
import type { JsonSchema } from "../../protocol/json.js";
import type { ModelAttempt } from "../step/model-attempt.js";
import { askSender } from "./ask-sender.js";

/** The reply as JSON text that fits, what is wrong with it, or why its schema gave no verdict. */
export type CheckedOutput = { json: string } | { fault: string } | { unusable: string };

function withoutFence(reply: string): string {
  const text = reply.trim();
  return text.startsWith("```") && text.endsWith("```") ? text.slice(3, -3).replace(/^json/i, "").trim() : reply;
}

export async function checkOutput(attempt: ModelAttempt, reply: string, schema: JsonSchema): Promise<CheckedOutput> {
  const text = withoutFence(reply);
  let written: unknown;
  try {
    written = parseExact(text);
  } catch (error) {
    return { fault: `It is not JSON (${messageOf(error)})` };
  }
  const { value, inexact } = fitValue(written, schema);
  if (inexact) return { fault: `${describeInexact(inexact)}.` };
  const json = value === written ? text : cleanJson(value);
  const { turn, session, signal } = attempt.scope;
  const verdict =
    (await askSender(attempt, json)) ??
    (await checkValue(turn.options?.checkedSchema ?? schema, value, session.userId, signal));
  if ("unusable" in verdict) return verdict;
  return verdict.fault === undefined ? { json } : { fault: verdict.fault };
}
