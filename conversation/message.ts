import type { Json } from "../protocol/json.js";

export interface TextPart {
  type: "text";
  text: string;
}

export interface ImagePart {
  type: "image_url";
  image_url: { url: string; detail?: "auto" | "low" | "high" };
}

export type ContentPart = TextPart | ImagePart;
export type Content = string | ContentPart[];

export interface ToolCall {
  id: string;
  type: "function";
  /** `arguments` is always the JSON text of an object. */
  function: { name: string; arguments: string };
}

export interface SystemMessage {
  role: "system";
  content: Content;
  name?: string;
}

export interface UserMessage {
  role: "user";
  content: Content;
  name?: string;
}

export interface AssistantMessage {
  role: "assistant";
  content: string | null;
  tool_calls?: ToolCall[];
  name?: string;
}

export interface ToolMessage {
  role: "tool";
  tool_call_id: string;
  content: Content;
}

/** A message in Chat Completions form. */
export type Message = SystemMessage | UserMessage | AssistantMessage | ToolMessage;

/** What a provider wants back with one of its own messages: reasoning, signatures. No other provider sees it. */
export interface Replay {
  provider: string;
  data: Json;
}

/** The one form in which messages are kept, whichever API produced them. */
export type StoredMessage = Message & { replay?: Replay };

export function textOf(content: Content | null): string {
  if (content === null) return "";
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

export function imagesOf(content: Content | null): ImagePart[] {
  return Array.isArray(content) ? content.filter((part) => part.type === "image_url") : [];
}

/** The size of the text in UTF-8, and of inline images once decoded. */
export function bytesOf(content: Content | null): number {
  const imageBytes = imagesOf(content).reduce((sum, { image_url }) => sum + Math.floor(image_url.url.length * 0.75), 0);
  return Buffer.byteLength(textOf(content)) + imageBytes;
}

export function callsOf(message: Message): ToolCall[] {
  return (message.role === "assistant" && message.tool_calls) || [];
}

export function withoutReplay({ replay: _replay, ...message }: StoredMessage): Message {
  return message;
}
