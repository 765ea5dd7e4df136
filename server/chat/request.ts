// What `useChat` sends. The server owns the history, so of all its messages only one is read.
import { z } from "zod";
import type { Content, ContentPart } from "../../client/index.js";
import { readFileData, toAttachment } from "../../conversation/files.js";
import { validate } from "../../conversation/validate.js";
import { EverloopError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { listOf, newId } from "../route.js";

const partSchema = z.object({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  mediaType: z.string().optional(),
  filename: z.string().optional(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
  providerExecuted: z.boolean().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }).optional(),
});
export type SentPart = z.output<typeof partSchema>;

const messageSchema = z.object({
  id: z.string(),
  role: z.enum(["user", "assistant"]),
  parts: listOf(partSchema, LIMITS.chatParts),
});
export type SentMessage = z.output<typeof messageSchema>;

const anyMessage = z.looseObject({ id: z.string() });

export const chatRequestSchema = z.object({
  id: newId.describe("The session's id."),
  messages: listOf(anyMessage, LIMITS.chatMessages)
    .optional()
    .describe("Only the last is read, or the one of messageId."),
  message: anyMessage.optional().describe("That message, in place of all."),
  trigger: z.enum(["submit-message", "regenerate-message"]).default("submit-message"),
  messageId: z.string().nullish().describe("The user message that is edited, or the reply that goes on."),
});
export type ChatRequest = z.output<typeof chatRequestSchema>;

export function invalidMessage(text: string): EverloopError {
  return new EverloopError("INVALID_MESSAGE", text);
}

export function subjectOf({ message, messages = [], trigger, messageId }: ChatRequest): SentMessage {
  const all = message ? [message] : messages;
  // When a reply is regenerated, `messageId` names one that the page has just dropped.
  const isNamed = trigger === "submit-message" && messageId != null;
  const subject = isNamed ? all.findLast(({ id }) => id === messageId) : all.at(-1);
  if (subject) return validate(messageSchema, subject, "INVALID_MESSAGE", "The message");
  throw invalidMessage(
    isNamed ? `The request lacks the message "${messageId}". Send it along.` : "The request has no message. Send one.",
  );
}

function toContentPart({ type, text, url, filename, mediaType }: SentPart): ContentPart {
  if (type === "text" && text !== undefined) return { type, text };
  if (type !== "file" || url === undefined) {
    throw invalidMessage(`A part of the type "${type}" cannot be read. Send text parts, and file parts with a url.`);
  }
  const file = readFileData(url, filename ? `The file "${filename}"` : "A file");
  // A browser gives an empty type for an ending that it does not know.
  return toAttachment({ name: filename, data: file.data, mediaType: mediaType || file.mediaType });
}

export function contentOf({ parts }: SentMessage): Content {
  if (parts.length > LIMITS.files * 2 || parts.filter(({ type }) => type === "file").length > LIMITS.files) {
    throw invalidMessage(`A message has at most ${LIMITS.files} files, and as many texts. Send fewer.`);
  }
  const content = parts.filter(({ type, text }) => type !== "text" || text !== "").map(toContentPart);
  const [first] = content;
  if (!first) throw invalidMessage("The message is empty. Send some text, an image or a file.");
  return content.length === 1 && first.type === "text" ? first.text : content;
}
