import {
  type AssistantMessage,
  attachmentsOf,
  type Content,
  type ContentPart,
  callsOf,
  type Message,
  type StoredMessage,
  type ToolMessage,
  textOf,
  type UserMessage,
} from "../conversation/message.js";
import { markCachePoint } from "./cache-points.js";
import { type IdRule, WireIds } from "./call-ids.js";
import type { Fields } from "./loose-json.js";
import type { ModelCall, ModelMessage } from "./model.js";
import type { Quirks } from "./quirks.js";

/** The `data` of a stored message's `replay`. */
export interface ReplayData {
  echo?: Fields;
  /** By the id under which the call is stored. */
  calls?: Record<string, Pick<ModelCall, "id" | "echo">>;
}

export interface Destination {
  /** Only messages that carry this mark get their replay data back. */
  replayMark: string;
  quirks: Quirks;
  /** The API takes images and files inside tool results. */
  toolImages: boolean;
  /** By the index of the stored message. */
  cachePoints: Map<number, Fields>;
}

export const TOOL_IMAGES_HEADING = "[Images and files from the tool results above]";
const IMAGE_LEFT_OUT = "[An image was here, but cannot be shown to you.]";
const NO_RESULT = "No result was recorded for this call.";
const EMPTY = "(empty)";

export function partsOf(content: Content): ContentPart[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

/** Plain text unless there are images or files, as some servers take nothing else, and never empty. */
function sendable(content: Content, withImages: boolean): Content {
  if (typeof content === "string") return content || EMPTY;
  const parts = content
    .filter((part) => part.type !== "text" || part.text)
    .map(
      (part): ContentPart => (part.type === "image_url" && !withImages ? { type: "text", text: IMAGE_LEFT_OUT } : part),
    );
  return attachmentsOf(parts).length > 0 ? parts : textOf(parts) || EMPTY;
}

function userMessage({ content, name }: UserMessage, quirks: Quirks, withImages: boolean): UserMessage {
  if (name && quirks.messageNames && /^[\w-]{1,64}$/.test(name)) {
    return { role: "user", content: sendable(content, withImages), name };
  }
  return {
    role: "user",
    content: sendable(name ? [...partsOf(`${name}:`), ...partsOf(content)] : content, withImages),
  };
}

/** The results that follow the assistant message at `index`, even if something was put between them. */
function resultsAfter(messages: StoredMessage[], index: number): ToolMessage[] {
  const results: ToolMessage[] = [];
  for (let i = index + 1; i < messages.length; i++) {
    const message = messages[i];
    if (message?.role === "assistant") break;
    if (message?.role === "tool") results.push(message);
  }
  return results;
}

function exchange(
  message: AssistantMessage & StoredMessage,
  results: ToolMessage[],
  { replayMark, quirks, toolImages }: Destination,
  ids: WireIds,
  withImages: boolean,
): ModelMessage[] {
  const own = quirks.replay && message.replay?.provider === replayMark ? (message.replay.data as ReplayData) : {};
  const calls: ModelCall[] = [];
  const answers: ModelMessage[] = [];
  const images: ContentPart[] = [];
  for (const { id: storedId, function: called } of callsOf(message)) {
    const original = own.calls?.[storedId];
    const id = ids.next(storedId, original?.id);
    // A model can make up any name, and providers check the names in the transcript too.
    const name = called.name.replace(/[^\w-]/g, "_").slice(0, 64);
    calls.push({ id, name, arguments: called.arguments, echo: original?.echo });

    const index = results.findIndex((result) => result.tool_call_id === storedId);
    let content = sendable(index < 0 ? NO_RESULT : (results.splice(index, 1)[0]?.content ?? ""), withImages);
    if (!toolImages && typeof content !== "string") {
      images.push({ type: "text", text: `From ${name} (${id}):` }, ...attachmentsOf(content));
      content = textOf(content) || "The result follows.";
    }
    answers.push({ role: "tool", tool_call_id: id, content });
  }
  if (images.length > 0) answers.push({ role: "user", content: [...partsOf(TOOL_IMAGES_HEADING), ...images] });
  const content = message.content ?? "";
  if (calls.length === 0 && !content.trim()) return [];
  return [{ role: "assistant", content, calls, echo: own.echo }, ...answers];
}

/**
 * Any stored transcript, made valid for one provider: each call is followed by exactly one result, and nothing
 * goes out that the provider does not know. Messages added at the end change nothing before them.
 */
export function outgoingTranscript(messages: StoredMessage[], destination: Destination): ModelMessage[] {
  const { quirks } = destination;
  const ids = new WireIds(quirks.callIds);
  const latest = messages.findLastIndex((message) => message.role === "user");
  const imagesFrom = { all: 0, latest, none: messages.length }[quirks.images];
  const outgoing = (message: StoredMessage, index: number): ModelMessage[] => {
    const withImages = index >= imagesFrom;
    if (message.role === "user") return [userMessage(message, quirks, withImages)];
    if (message.role === "assistant")
      return exchange(message, resultsAfter(messages, index), destination, ids, withImages);
    // A tool message has gone out with its call, or has none.
    const content = message.role === "system" && textOf(message.content);
    return content ? [{ role: "system", content }] : [];
  };
  const sent: ModelMessage[] = [];
  for (const [index, message] of messages.entries()) {
    sent.push(...outgoing(message, index));
    const point = destination.cachePoints.get(index);
    if (point) markCachePoint(sent, point, quirks);
  }
  return sent;
}

/** The messages with the call ids that `outgoingTranscript` gives them under a rule, and without replay data. */
export function withSentIds(messages: StoredMessage[], { form, mark }: IdRule): Message[] {
  const ids = new WireIds(form);
  const sent = new Map<string, string>();
  return messages.map(({ replay, ...message }): Message => {
    if (message.role === "tool")
      return { ...message, tool_call_id: sent.get(message.tool_call_id) ?? message.tool_call_id };
    if (message.role !== "assistant" || !message.tool_calls) return message;
    const own = replay && replay.provider === mark ? (replay.data as ReplayData).calls : undefined;
    for (const { id } of message.tool_calls) sent.set(id, ids.next(id, own?.[id]?.id));
    return { ...message, tool_calls: message.tool_calls.map((call) => ({ ...call, id: sent.get(call.id) as string })) };
  });
}
