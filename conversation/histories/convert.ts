// Turns an item of another tool's history into messages in Chat Completions form. The caller checks them.
import { z } from "zod";
import { type ContentPart, callsOf, type Message } from "../message.js";
import {
  asText,
  type Call,
  type Fields,
  FOR_DISPLAY,
  fieldsSchema,
  type Piece,
  piecesOf,
  type Result,
  read,
  result,
  unconvertible,
} from "./parts.js";

/** Fields in which other tools keep what was said or done. To ignore one would lose it. */
const UNREAD_FIELDS = ["toolCalls", "toolInvocations", "experimental_attachments", "attachments", "images", "audio"];
/** In a message with no content, any other field may be where its words are. */
const KNOWN_FIELD = /^(role|type|name|id|status|metadata|created_?at|reasoning.*|provider.*)$/i;

const WORDS_FIELD = /^(text|message|body|value|output)$/i;

function holdsSomething(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

/** Beside a `content` of "", a time or an id is only an application's own note on an empty message. */
function mayHoldWords({ content }: Fields, field: string, value: unknown): boolean {
  if (KNOWN_FIELD.test(field) || !holdsSomething(value) || value instanceof Date) return false;
  return typeof value === "string" ? content !== "" || WORDS_FIELD.test(field) : typeof value === "object";
}

function toolCall({ id, name, input }: Call): Fields {
  return { id, type: "function", function: { name, arguments: asText(input ?? {}) } };
}

function toolMessage({ id, content }: Result): Fields {
  return { role: "tool", tool_call_id: id, content };
}

/** One message for each step, followed by the results that the step holds. */
function assistantMessages(pieces: Piece[], name: unknown): Fields[] {
  const steps: { texts: string[]; calls: Call[]; results: Result[] }[] = [];
  let step: (typeof steps)[number] | undefined;
  for (const piece of pieces) {
    if (piece.type === "image_url" || piece.type === "file") {
      throw unconvertible("an image or file in an assistant message", "Move it to a user message, or remove it");
    }
    // Text after the results is the model's answer to them.
    const isAnswered = step && step.calls.length > 0 && step.results.length === step.calls.length;
    if (piece.type === "step-start" || (piece.type === "text" && isAnswered)) step = undefined;
    if (piece.type === "step-start") continue;
    if (!step) {
      step = { texts: [], calls: [], results: [] };
      steps.push(step);
    }
    if (piece.type === "text") step.texts.push(piece.text);
    else if (piece.type === "call") step.calls.push(piece);
    else step.results.push(piece);
  }
  return steps.flatMap(({ texts, calls, results }) => [
    {
      role: "assistant",
      content: texts.length > 0 ? texts.join("\n") : null,
      ...(calls.length > 0 && { tool_calls: calls.map(toolCall) }),
      ...(name != null && { name }),
    },
    ...results.map(toolMessage),
  ]);
}

/** Anthropic puts results into a user message, and the AI SDK several into one tool message. */
function otherMessages(pieces: Piece[], { role, name }: Fields): Fields[] {
  const [results, content]: [Result[], ContentPart[]] = [[], []];
  for (const piece of pieces) {
    if (piece.type === "call")
      throw unconvertible(`a tool call in a ${role} message`, "Only the assistant makes calls");
    if (piece.type === "result") results.push(piece);
    else if (piece.type !== "step-start") content.push(piece);
  }
  return [
    ...results.map(toolMessage),
    ...(content.length > 0 ? [{ role, content, ...(name != null && { name }) }] : []),
  ];
}

/** The calls and the refusal that Chat Completions keeps beside the content. */
function chatPieces({ refusal, tool_calls, function_call }: Fields, index: number): Piece[] {
  const calls = read(z.array(fieldsSchema), tool_calls ?? [], "tool_calls");
  // The older form has no ids.
  if (function_call) calls.push({ id: `call_${index}`, function: function_call });
  return [
    ...piecesOf(refusal || null),
    ...calls.map(({ id, type = "function", function: called }): Call => {
      if (type !== "function") throw unconvertible(`a tool call of type "${type}"`);
      const { name, arguments: input } = read(fieldsSchema, called, "the function of a call");
      return { type: "call", id, name, input };
    }),
  ];
}

function fromMessage(item: Fields, index: number, previous: Message | undefined): Fields[] {
  const { role, content, parts, name } = item;
  if (role === "function") {
    const call = previous && callsOf(previous).find((made) => made.function.name === name);
    if (!call) throw unconvertible(`the result of the function "${name}"`, "Put it right after its function_call");
    return [toolMessage(result(call.id, content))];
  }
  if (typeof role !== "string" || !/^(system|developer|user|assistant|tool)$/.test(role)) {
    throw unconvertible(`the role ${JSON.stringify(role)}`, "Use system, developer, user, assistant or tool");
  }
  // Version 4 of the AI SDK repeats its parts in `content` and `toolInvocations`.
  const hasParts = holdsSomething(parts);
  const unread = UNREAD_FIELDS.find(
    (field) => holdsSomething(item[field]) && !(hasParts && field === "toolInvocations"),
  );
  if (unread) throw unconvertible(`the field "${unread}"`, "Put what it holds into content or tool_calls");
  const unknown = Object.keys(item).find((field) => mayHoldWords(item, field, item[field]));
  const isBlank =
    role !== "tool" && ![content, parts, item.tool_calls, item.function_call, item.refusal].some(holdsSomething);
  if (unknown && isBlank) {
    throw unconvertible(`a message with "${unknown}" and no content`, "Put its text into content");
  }
  if (role === "tool" && (item.tool_call_id !== undefined || !Array.isArray(content))) {
    const isParts = Array.isArray(content) && content.length > 0;
    return [{ role, tool_call_id: item.tool_call_id, content: isParts ? piecesOf(content) : content }];
  }
  if (role !== "assistant" && !hasParts && !(Array.isArray(content) && content.length > 0)) return [item];

  const pieces = piecesOf(hasParts ? parts : content);
  if (hasParts && !pieces.some(({ type }) => type === "text")) pieces.push(...piecesOf(content || null));
  if (role === "assistant") pieces.push(...chatPieces(item, index));
  const messages = role === "assistant" ? assistantMessages(pieces, name) : otherMessages(pieces, item);
  if (messages.length > 0) return messages;

  const given = [parts, content].flatMap((list) => (Array.isArray(list) ? (list as Fields[]) : []));
  const shown = given.find(({ type }) => FOR_DISPLAY.test(String(type)));
  if (shown) throw unconvertible(`a message that holds only a "${shown.type}" part`);
  return content == null && parts === undefined ? [item] : [];
}

/** The messages that `given` stands for. `previous` is the message before it. @throws Unconvertible */
export function convertItem(given: unknown, index: number, previous: Message | undefined): Fields[] {
  const item = read(fieldsSchema, given, "the message");
  if (item.role !== undefined || item.type === undefined) return fromMessage(item, index, previous);
  // The items of Responses that are not messages.
  if (item.type === "reasoning") return [];
  if (item.type === "function_call_output") return [toolMessage(result(item.call_id, item.output))];
  if (item.type !== "function_call") throw unconvertible(`an item of type ${JSON.stringify(item.type)}`);
  return assistantMessages([{ type: "call", id: item.call_id, name: item.name, input: item.arguments }], undefined);
}

/** Responses gives one reply as several items: its text, and each of its calls. */
export function continuesReply(given: unknown, previous: Message): boolean {
  const { type } = given as Fields;
  return type === "function_call" || (type === "message" && callsOf(previous).length > 0);
}
