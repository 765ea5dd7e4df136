// With tool search the model writes call_tool({ name, input }), and the transcript keeps the call that this stands for.
// So only requests know of the wrapping, and a conversation can go on with or without it.
import { parseExact } from "../../conversation/exact-json.js";
import { callsOf, type StoredMessage, type ToolCall } from "../../conversation/message.js";
import { isRecord } from "../../models/loose-json.js";
import type { OfferedTools } from "./offered-tools.js";

/** What wrapping adds to the weight of a call. */
export const WRAPPING_TOKENS = 10;

function mapCalls<Message extends StoredMessage>(message: Message, map: (call: ToolCall) => ToolCall): Message {
  const calls = callsOf(message);
  return calls.length > 0 ? { ...message, tool_calls: calls.map(map) } : message;
}

/** Some models write a nested object as its JSON text. */
function objectIn(value: unknown): Record<string, unknown> | undefined {
  try {
    const parsed = typeof value === "string" ? parseExact(value) : value;
    return isRecord(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** A call that names no tool, or has no object for it, stays as it is. Running it tells the model what is wrong. */
export function unwrapCalls<Message extends StoredMessage>(
  message: Message,
  { listed, search }: OfferedTools,
): Message {
  if (!search) return message;
  return mapCalls(message, (call) => {
    if (call.function.name !== search.caller) return call;
    const { name, input: given, ...rest } = objectIn(call.function.arguments) ?? {};
    const input = objectIn(given ?? {});
    const tool = [...search.hidden, ...listed].find((one) => one.name === name);
    if (!tool || !input || Object.keys(rest).length > 0) return call;
    return { ...call, function: { name: tool.name, arguments: JSON.stringify(input) } };
  });
}

/** The record of a request knows a message by its identity, so the same one must come back at each step. */
const wrappings = new WeakMap<StoredMessage, { names: string; wrapped: StoredMessage }>();

/** The model is shown no call of a tool that is not in its list, which it would imitate and its provider might refuse. */
export function wrapCalls(message: StoredMessage, { listed, search }: OfferedTools): StoredMessage {
  const isListed = (call: ToolCall): boolean => listed.some(({ name }) => name === call.function.name);
  if (!search || callsOf(message).every(isListed)) return message;
  const names = `${search.caller} ${callsOf(message).map(isListed)}`;
  const known = wrappings.get(message);
  if (known?.names === names) return known.wrapped;
  const wrapped = mapCalls(message, (call) => {
    const written = `{"name":${JSON.stringify(call.function.name)},"input":${call.function.arguments}}`;
    return isListed(call) ? call : { ...call, function: { name: search.caller, arguments: written } };
  });
  wrappings.set(message, { names, wrapped });
  return wrapped;
}
