// The AI SDK's UI messages, as far as Everloop writes them, and their counterparts in a transcript.
import type { Content, ContentPart, Json, Outcome, Usage } from "../../client/index.js";
import { parseExact } from "../../conversation/exact-json.js";
import { type Attachment, attachmentsOf, mediaTypeOf, textOf, urlOf } from "../../conversation/message.js";

export interface TextPart {
  type: "text" | "reasoning";
  text: string;
  state?: "streaming" | "done";
}

export interface FilePart {
  type: "file";
  mediaType: string;
  url: string;
  filename?: string;
  providerMetadata?: { everloop: { filename: string } };
}

export interface ToolPart {
  type: `tool-${string}`;
  toolCallId: string;
  state: "input-available" | "approval-requested" | "output-available" | "output-error" | "output-denied";
  input: Json;
  /** False only while the call waits for the page. The SDK runs `onToolCall` for such a call, and sends its output. */
  providerExecuted: boolean;
  approval?: { id: string; approved?: boolean; reason?: string };
  output?: Json;
  errorText?: string;
}

export type Part =
  | { type: "step-start" }
  | { type: "source-url"; sourceId: string; url: string; title: string }
  | TextPart
  | FilePart
  | ToolPart;

export interface ReplyMetadata {
  outcome: Outcome;
  usage: Usage;
}

export interface UiMessage {
  id: string;
  role: "user" | "assistant";
  parts: Part[];
  metadata?: ReplyMetadata;
}

export function isText(part: Part): part is TextPart {
  return part.type === "text" || part.type === "reasoning";
}

export function isTool(part: Part): part is ToolPart {
  return part.type.startsWith("tool-");
}

export function waitsForPage(part: Part): boolean {
  return isTool(part) && (part.state === "approval-requested" || !part.providerExecuted);
}

export function newCall(tool: string, toolCallId: string, input: Json): ToolPart {
  return { type: `tool-${tool}`, toolCallId, state: "input-available", input, providerExecuted: true };
}

/** The transcript has an object that a tool returned as its JSON text. */
function outputOf(text: string): Json {
  try {
    return /^[[{]/.test(text) ? (parseExact(text) as Json) : text;
  } catch {
    return text;
  }
}

export function withResult(call: ToolPart, result: Content, isError: boolean): ToolPart {
  const text = textOf(result);
  if (call.approval?.approved === false) return { ...call, state: "output-denied" };
  return isError
    ? { ...call, state: "output-error", errorText: text }
    : { ...call, state: "output-available", output: outputOf(text) };
}

function toFile(part: Attachment): FilePart {
  const file = { type: "file", mediaType: mediaTypeOf(part), url: urlOf(part) } as const;
  return part.type === "file" ? { ...file, filename: part.file.filename } : file;
}

/** A stream has no field for a file's name, so it goes where the SDK keeps what it does not know. */
export function filesOf(result: Content): FilePart[] {
  return attachmentsOf(result)
    .map(toFile)
    .map(({ filename, ...file }) => (filename ? { ...file, providerMetadata: { everloop: { filename } } } : file));
}

export function userMessage(id: string, content: Content): UiMessage {
  const parts: ContentPart[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  return { id, role: "user", parts: parts.map((part) => (part.type === "text" ? part : toFile(part))) };
}
