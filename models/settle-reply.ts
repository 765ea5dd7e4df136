import type { ToolCall } from "../conversation/message.js";
import { fitValue } from "../conversation/schema/fit-value.js";
import { cleanJson, cleanText, preview } from "../conversation/text.js";
import type { JsonSchema } from "../protocol/json.js";
import { mintCallId } from "./call-ids.js";
import { replyError } from "./classify-error.js";
import { type Fields, isRecord, parseJson } from "./loose-json.js";
import type { ModelCall, ModelReply } from "./model.js";
import type { ReplayData } from "./transcript.js";
import type { Generation, GenerationRequest } from "./types.js";

const RAW_PREVIEW_LENGTH = 200;
const MAX_NAME_LENGTH = 200;

function inputOf({ arguments: text }: ModelCall): Fields | undefined {
  if (!text.trim()) return {};
  const once = parseJson(text);
  const value = typeof once === "string" ? parseJson(once) : once;
  if (value === null) return {};
  return isRecord(value) ? value : undefined;
}

/** The model's own text where it is fine, so that the model reads back what it wrote. */
function argumentsOf(call: ModelCall, input: Fields, schema: JsonSchema = {}): string {
  const mended = cleanJson(fitValue(input, schema).value);
  return mended === JSON.stringify(parseJson(call.arguments)) ? cleanText(call.arguments) : mended;
}

export interface Circumstances {
  request: GenerationRequest;
  replayMark: string;
  answerTool: string | undefined;
  /** As many tokens were written as were allowed. */
  atOutputLimit: boolean;
}

/** Turns what a provider sent into a message that is safe to store. */
export function settleReply(
  { calls = [], ...reply }: ModelReply,
  text: string,
  { request, replayMark, answerTool, atOutputLimit }: Circumstances,
): Omit<Generation, "usage" | "warnings"> {
  // Some servers report "tool_calls" for a call that the limit cut short.
  const last = calls.at(-1);
  const cutAtLimit = atOutputLimit && last !== undefined && parseJson(last.arguments) === undefined;
  const finish = cutAtLimit && reply.finish !== "refusal" ? "length" : reply.finish;
  const answer = calls.findLast((call) => call.name === answerTool);
  // An answer given beside other calls was given before their results.
  const wanted = calls.filter((call) => call.name !== answerTool);
  const content = answer && wanted.length === 0 ? cleanText(answer.arguments) : text;
  if (finish === "length" || finish === "refusal") {
    const cutCall = finish === "length" && wanted.length > 0;
    return { message: { role: "assistant", content }, finish, malformed: {}, ...(cutCall && { cutCall }) };
  }

  const malformed: Record<string, string> = {};
  const originals: ReplayData["calls"] = {};
  const tool_calls = wanted.map((call, index): ToolCall => {
    const name = cleanText(preview(call.name.trim(), MAX_NAME_LENGTH));
    if (!name) throw replyError("The reply held a tool call with no name.");
    const id = mintCallId(`${request.idSeed}/${index}`);
    originals[id] = { id: call.id, echo: call.echo };
    const input = inputOf(call);
    if (!input) malformed[id] = cleanText(preview(call.arguments, RAW_PREVIEW_LENGTH));
    const schema = request.tools?.find((tool) => tool.name === name)?.parameters;
    return { id, type: "function", function: { name, arguments: input ? argumentsOf(call, input, schema) : "{}" } };
  });

  const calling = tool_calls.length > 0;
  const message: Generation["message"] = calling
    ? { role: "assistant", content: content || null, tool_calls }
    : { role: "assistant", content };
  if (calling || reply.echo) {
    const data: ReplayData = { echo: reply.echo, calls: calling ? originals : undefined };
    message.replay = { provider: replayMark, data: JSON.parse(cleanJson(data)) };
  }
  return { message, finish: calling ? "tool_calls" : "stop", malformed };
}
