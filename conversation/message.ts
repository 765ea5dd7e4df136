import type { Json } from "../protocol/json.js";

export interface TextPart {
  type: "text";
  text: string;
}

export interface ImagePart {
  type: "image_url";
  image_url: { url: string; detail?: "auto" | "low" | "high" };
}

/** Any file that is not an image. */
export interface FilePart {
  type: "file";
  file: {
    filename: string;
    /** A data URL, or an http(s) URL. */
    file_data: string;
    /** Only beside an http(s) URL, since a data URL names its own. */
    media_type?: string;
  };
}

export type Attachment = ImagePart | FilePart;
export type ContentPart = TextPart | Attachment;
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

export function attachmentsOf(content: Content | null): Attachment[] {
  return Array.isArray(content) ? content.filter((part) => part.type !== "text") : [];
}

export function urlOf(part: Attachment): string {
  return part.type === "file" ? part.file.file_data : part.image_url.url;
}

export function withUrl(part: Attachment, url: string): Attachment {
  return part.type === "file"
    ? { ...part, file: { ...part.file, file_data: url } }
    : { ...part, image_url: { ...part.image_url, url } };
}

/** In lower case, without parameters. An image at an http(s) URL is `image/*`. */
export function mediaTypeOf(part: Attachment): string {
  const named = /^data:([^;,]{1,255})/i.exec(urlOf(part))?.[1];
  const otherwise = part.type === "file" ? (part.file.media_type ?? "application/octet-stream") : "image/*";
  return (named ?? otherwise).toLowerCase();
}

/** The size of the text in UTF-8, and of inline images and files once decoded. */
export function bytesOf(content: Content | null): number {
  const attached = attachmentsOf(content).reduce((sum, part) => sum + Math.floor(urlOf(part).length * 0.75), 0);
  return Buffer.byteLength(textOf(content)) + attached;
}

export function callsOf(message: Message): ToolCall[] {
  return (message.role === "assistant" && message.tool_calls) || [];
}

export function withoutReplay({ replay: _replay, ...message }: StoredMessage): Message {
  return message;
}
