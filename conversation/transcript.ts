import { z } from "zod";
import { EverloopError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { MEDIA_TYPE } from "./files.js";
import { continuesReply, convertItem } from "./histories/convert.js";
import { Unconvertible } from "./histories/parts.js";
import { type Content, callsOf, type Message, textOf } from "./message.js";
import { describeIssues } from "./validate.js";

const IMAGE_URL = /^(https?:\/\/\S+$|data:image\/[\w.+-]+[;,])/i;
const FILE_URL = /^(https?:\/\/\S+$|data:[^,]{0,400},)/i;

export const contentPartSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.literal("image_url"),
    image_url: z.object({
      url: z.string().regex(IMAGE_URL, "Use an http(s) URL or a data URL of an image"),
      detail: z.enum(["auto", "low", "high"]).optional(),
    }),
  }),
  z.object({
    type: z.literal("file"),
    file: z.object({
      filename: z.string().max(LIMITS.fileNameLength).default("file"),
      file_data: z.string().regex(FILE_URL, "Use an http(s) URL or a data URL"),
      media_type: z.string().regex(MEDIA_TYPE, "Expected a media type, such as application/pdf").optional(),
    }),
  }),
]);

export const contentSchema: z.ZodType<Content> = z.union([z.string(), z.array(contentPartSchema).min(1)], {
  error: "Expected text, or a list of text, image_url and file parts whose images and files are http(s) or data URLs",
});

function isJsonObject(text: string): boolean {
  try {
    return /^\s*\{/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

const name = z.string().optional();
const toolCallSchema = z.object({
  id: z.string().min(1),
  type: z.literal("function").default("function"),
  function: z.object({
    name: z.string().min(1),
    arguments: z
      .string()
      .transform((text) => (text.trim() === "" ? "{}" : text))
      .refine(isJsonObject, "Expected the JSON text of an object"),
  }),
});

export const messageSchema: z.ZodType<Message> = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["system", "developer"]).transform(() => "system" as const), content: contentSchema, name }),
  z.object({ role: z.literal("user"), content: contentSchema, name }),
  z.object({
    role: z.literal("assistant"),
    content: contentSchema.nullish().transform((content) => (content == null ? null : textOf(content))),
    tool_calls: z
      .array(toolCallSchema)
      .nullish()
      .transform((calls) => (calls?.length ? calls : undefined))
      .optional(),
    name,
  }),
  z.object({ role: z.literal("tool"), tool_call_id: z.string().min(1), content: contentSchema }),
]);

/** Says why a provider would reject these messages, naming the first one at fault by its index, or by that in `origins`. */
export function findTranscriptFault(messages: Message[], origins: number[] = []): string | undefined {
  let unanswered = new Set<string>();
  let caller = 0;
  const missingResult = (): string =>
    `messages[${caller}] makes the tool call "${[...unanswered][0]}", and no result follows it. Add its tool message, or remove the call`;
  for (const [place, message] of messages.entries()) {
    const index = origins[place] ?? place;
    if (message.role === "tool") {
      if (unanswered.delete(message.tool_call_id)) continue;
      return `messages[${index}] is a result for "${message.tool_call_id}", which the assistant message before it does not call, or which has a result already. Keep the call with it, or remove it`;
    }
    if (unanswered.size > 0) return missingResult();
    unanswered = new Set(callsOf(message).map((call) => call.id));
    if (unanswered.size < callsOf(message).length) return `messages[${index}] uses a call id twice. Make them differ`;
    caller = index;
  }
  return unanswered.size > 0 ? missingResult() : undefined;
}

/** A message in Chat Completions form, or an item of a history from the AI SDK, Anthropic's API or Responses. */
export type HistoryItem = Message | object;

function refuse(what: string, fault: string): EverloopError {
  return new EverloopError("INVALID_HISTORY", `${what} is not valid: ${fault}.`);
}

function messagesOf(item: unknown, index: number, previous: Message | undefined, what: string): Message[] {
  try {
    return convertItem(item, index, previous).map((message) => messageSchema.parse(message));
  } catch (error) {
    if (error instanceof z.ZodError) throw refuse(what, `in messages[${index}], ${describeIssues(error)}`);
    throw error instanceof Unconvertible ? refuse(what, `in messages[${index}], ${error.message}`) : error;
  }
}

/** @throws EverloopError `INVALID_HISTORY` unless `value` is a list of `HistoryItem`s in which every call has its result. */
export function parseTranscript(value: unknown, what: string): Message[] {
  if (!Array.isArray(value)) throw refuse(what, 'pass a list, such as [{ role: "user", content: "Hi" }]');
  const messages: Message[] = [];
  const origins: number[] = [];
  for (const [index, item] of value.entries()) {
    for (const message of messagesOf(item, index, messages.at(-1), what)) {
      const last = messages.at(-1);
      if (last?.role === "assistant" && message.role === "assistant" && continuesReply(item, last)) {
        last.content = [last.content, message.content].filter(Boolean).join("\n") || null;
        last.tool_calls = [...callsOf(last), ...callsOf(message)];
      } else {
        messages.push(message);
        origins.push(index);
      }
    }
  }
  const fault = findTranscriptFault(messages, origins);
  if (fault) throw refuse(what, fault);
  return messages;
}
