import { attachmentsOf, callsOf, type FilePart, type Message, textOf } from "../../conversation/message.js";
import { isRecord, parseJson } from "../internals.js";
import { anthropicFault } from "./messages-request.js";
import { itemsOf, type ScriptedRequest } from "./request.js";

const NAME = /^[A-Za-z0-9_-]{1,64}$/;
const MAX_CALL_ID_LENGTH = { chat: 40, responses: 64, messages: 256 };
const NOT_STRICT = /"\$ref":"#\/(?!\$defs|definitions)|"(enum":\[("[^"\\]*",)*|const":)"[^"\\]*\\["n]/;
const ROLES = new Set(["system", "developer", "user", "assistant", "tool"]);

const FILE_DATA = {
  messages: /^(https?:\/\/|data:(application\/pdf|text\/plain);base64,.)/,
  chat: /^data:application\/pdf;base64,./,
  responses: /^(https?:\/\/|data:(text\/[\w.+-]+|application\/(pdf|json|xml|rtf|msword|vnd\.[\w.+-]+));base64,.)/,
};

function fileFault(
  { file: { filename, file_data = "", ...unknown } }: FilePart,
  api: ScriptedRequest["api"],
): string | undefined {
  if (Object.keys(unknown).length > 0) return `a file has the unknown field ${Object.keys(unknown)[0]}`;
  if (!FILE_DATA[api].test(file_data)) return "file_data is not a base64 data URL of a type that this API takes";
  return filename || !file_data.startsWith("data:") ? undefined : "a file with file_data needs a filename";
}

function messageFault(message: Message, api: ScriptedRequest["api"]): string | undefined {
  const calls = callsOf(message);
  if (!ROLES.has(message.role)) return `"${message.role}" is not a role`;
  if (message.content == null && calls.length === 0) return "it has neither content nor tool calls";
  if ("tool_calls" in message && calls.length === 0) return "tool_calls is empty";
  if (!textOf(message.content ?? null).isWellFormed()) return "its text has half of a surrogate pair";
  if (api === "chat" && message.role !== "user" && attachmentsOf(message.content).length > 0) {
    return "only user messages may hold images and files";
  }
  for (const part of attachmentsOf(message.content)) {
    const fault = part.type === "file" && fileFault(part, api);
    if (fault) return fault;
  }
  for (const { id, function: called } of calls) {
    if (!id || id.length > MAX_CALL_ID_LENGTH[api]) return `the call id "${id}" is empty or too long`;
    if (!NAME.test(called.name)) return `"${called.name}" is not a tool name`;
    if (!isRecord(parseJson(called.arguments))) return `the arguments of call ${id} are not a JSON object`;
  }
  return undefined;
}

function transcriptFault({ messages, api }: ScriptedRequest): string | undefined {
  const used = new Set<string>();
  const unanswered = new Set<string>();
  const missingResults = (): string => `No tool message answers the calls ${[...unanswered].join(", ")}.`;
  for (const [index, message] of messages.entries()) {
    const fault = messageFault(message, api);
    if (fault) return `Message ${index} is not valid: ${fault}.`;
    if (message.role !== "tool" && unanswered.size > 0) return missingResults();
    if (message.role === "tool" && !unanswered.delete(message.tool_call_id)) {
      return `Message ${index} is a tool message, but answers no call of the assistant message before it.`;
    }
    for (const { id } of callsOf(message)) {
      if (used.has(id)) return `The call id ${id} is used twice.`;
      used.add(id);
      unanswered.add(id);
    }
  }
  return unanswered.size > 0 ? missingResults() : undefined;
}

function isClosed(schema: unknown): boolean {
  if (Array.isArray(schema)) return schema.every(isClosed);
  if (!isRecord(schema)) return true;
  if ([schema.type].flat().includes("object")) {
    const required = [schema.required].flat();
    const allRequired = Object.keys(schema.properties ?? {}).every((key) => required.includes(key));
    if (schema.additionalProperties !== false || !allRequired) return false;
  }
  return Object.values(schema).every(isClosed);
}

function schemaFault({ body }: ScriptedRequest): string | undefined {
  const holders = [body.tools, body.response_format, isRecord(body.text) && body.text.format].flat().filter(isRecord);
  for (const holder of holders) {
    const spec = [holder.function, holder.json_schema].find(isRecord) ?? holder;
    const schema = spec.parameters ?? spec.schema;
    if (isRecord(schema) && schema.type !== "object") return `The schema of ${spec.name} must have the type "object".`;
    if (spec.strict === true && !isClosed(schema)) {
      return `The strict schema of ${spec.name} must require every property, and allow no others.`;
    }
    if (spec.strict === true && NOT_STRICT.test(JSON.stringify(schema))) {
      return `Invalid schema for response_format '${spec.name}': a reference points to no definition, or a literal holds a quote or a line break.`;
    }
  }
  return undefined;
}

function apiFault({ api, body }: ScriptedRequest): string | undefined {
  if (api === "messages") return anthropicFault(body);
  if (api === "chat") return undefined;
  const items = itemsOf(body);
  for (const [index, item] of items.entries()) {
    if (item.type !== "reasoning") continue;
    if (!item.encrypted_content) return `Reasoning item ${index} was not stored, and has no encrypted_content.`;
    const next = items[index + 1];
    if (next?.role !== "assistant" && !next?.type?.endsWith("_call") && next?.type !== "reasoning") {
      return `Reasoning item ${index} lacks the item that followed it.`;
    }
  }
  return undefined;
}

/** Why a strict provider would answer this request with 400, if it would. */
export function faultOf(request: ScriptedRequest): string | undefined {
  const { model, messages, tools, body } = request;
  if (!model) return "The request names no model.";
  if (messages.length === 0) return "The request has no messages.";
  const toolCount = [body.tools ?? []].flat().length;
  if (body.tools && toolCount === 0) return "tools is empty.";
  if (body.tool_choice && toolCount === 0) return "tool_choice needs tools.";
  const misnamed = tools.find((tool) => !NAME.test(tool.name));
  if (misnamed) return `The tool name "${misnamed.name}" does not match ${NAME.source}.`;
  return transcriptFault(request) ?? schemaFault(request) ?? apiFault(request);
}
