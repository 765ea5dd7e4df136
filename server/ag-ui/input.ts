// AG-UI's RunAgentInput, and what Everloop takes from it. Fields that it does not read pass through.

import { z } from "zod";
import type { Completion, Content, ContentPart, Message } from "../../client/index.js";
import { readFileData, toAttachment } from "../../conversation/files.js";
import { textOf } from "../../conversation/message.js";
import { validate } from "../../conversation/validate.js";
import { listOf, newId } from "../route.js";

const messageSchema = z.looseObject({
  id: z.string(),
  role: z.string(),
  content: z.unknown().optional(),
  toolCallId: z.string().optional(),
  error: z.string().optional().catch(undefined),
  toolCalls: listOf(z.looseObject({ id: z.string() }), 1000).optional(),
});
export type ThreadMessage = z.output<typeof messageSchema>;

const answerSchema = z.discriminatedUnion("status", [
  z.object({ interruptId: z.string(), status: z.literal("cancelled") }),
  z.object({
    interruptId: z.string(),
    status: z.literal("resolved"),
    payload: z.object({ approved: z.boolean(), reason: z.string().max(2000).optional() }),
  }),
]);

/** What an interrupt asks a front end for. */
export const DECISION_SCHEMA = z.toJSONSchema(answerSchema.options[1].shape.payload);

export const runInputSchema = z.object({
  threadId: newId.describe("The session's id."),
  runId: z.string(),
  protocolVersion: z.string().optional(),
  messages: listOf(messageSchema, 100_000),
  context: listOf(z.object({ description: z.string(), value: z.string() }), 1000).nullish(),
  tools: listOf(
    z.object({ name: z.string(), description: z.string().optional(), parameters: z.unknown().optional() }),
    1000,
  )
    .optional()
    .catch(undefined),
  forwardedProps: z
    .object({
      regenerate: z.boolean().optional().describe("Answers the last user message again."),
      replaces: z.string().optional().describe("The id of the message that the last one is an edit of."),
    })
    .optional()
    // Front ends put whatever they like here.
    .catch(undefined),
  resume: listOf(answerSchema, 1000).nullish(),
});
export type RunInput = z.output<typeof runInputSchema>;

const sourceSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("url"), value: z.string(), mimeType: z.string().optional() }),
  z.object({ type: z.literal("data"), value: z.string(), mimeType: z.string() }),
]);
const partSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("image"), source: sourceSchema }),
  z.object({
    type: z.enum(["document", "audio", "video"]),
    source: sourceSchema,
    // The protocol has no field for a name, and front ends put it here.
    metadata: z.object({ filename: z.string().optional(), name: z.string().optional() }).catch({}),
  }),
]);
const userContentSchema = z.union(
  [z.string(), listOf(partSchema, 1000)],
  "Expected text, or text, image, document, audio and video parts",
);

function toPart(part: z.output<typeof partSchema>): ContentPart {
  if (part.type === "text") return part;
  const { source } = part;
  if (part.type !== "image") {
    const name = part.metadata.filename ?? part.metadata.name;
    return toAttachment({ name, mediaType: source.mimeType, ...readFileData(source.value, `The ${part.type}`) });
  }
  const url = source.type === "url" ? source.value : `data:${source.mimeType};base64,${source.value}`;
  return { type: "image_url", image_url: { url } };
}

export function contentOf({ id, content }: ThreadMessage): Content {
  const parsed = validate(userContentSchema, content, "INVALID_MESSAGE", `The message "${id}"`);
  return typeof parsed === "string" ? parsed : parsed.map(toPart);
}

/** The front end's answer to a call of one of its tools. */
export function completionOf({ messages }: RunInput, toolCallId: string): Completion | undefined {
  const answer = messages.findLast((message) => message.role === "tool" && message.toolCallId === toolCallId);
  if (!answer) return undefined;
  return answer.error ? { error: answer.error } : { result: answer.content ?? "" };
}

/** What was said. A front end's system messages and tool results are not trusted with a place in the transcript. */
export function historyOf(messages: ThreadMessage[]): Message[] {
  return messages.flatMap((message): Message[] => {
    if (message.role === "user") return [{ role: "user", content: contentOf(message) }];
    const isReply = message.role === "assistant" && message.content;
    return isReply ? [{ role: "assistant", content: textOf(contentOf(message)) }] : [];
  });
}
