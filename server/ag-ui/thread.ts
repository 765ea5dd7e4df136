// The messages that a front end holds, and the events that bring them up to date. A turn is always read from its
// start, so whatever the front end has from an earlier run is left out here.

import type { StepInfo } from "../../client/index.js";
import { type Attachment, attachmentsOf, textOf, urlOf } from "../../conversation/message.js";
import type { RunInput, ThreadMessage } from "./input.js";
import { completionOf } from "./input.js";

export type AgUiEvent = { type: string } & Record<string, unknown>;
export type Events = Generator<AgUiEvent>;

export class Thread {
  private readonly messages: Map<string, ThreadMessage>;
  /** What each message has streamed since its last reset. */
  private readonly streamed = new Map<string, string>();
  private open: ThreadMessage | undefined;

  constructor(private readonly input: RunInput) {
    this.messages = new Map(input.messages.map((message) => [message.id, message]));
  }

  hasStreamed(text: string): boolean {
    return [...this.streamed.values()].includes(text);
  }

  *append(id: string, role: "assistant" | "reasoning", piece: string): Events {
    const text = (this.streamed.get(id) ?? "") + piece;
    if (this.textOf(id).startsWith(text)) {
      this.streamed.set(id, text);
      return;
    }
    if (!text.startsWith(this.textOf(id))) yield* this.retract(id);
    this.streamed.set(id, text);
    const delta = text.slice(this.textOf(id).length);
    const message = this.message(id, role);
    if (this.open !== message) {
      yield* this.close();
      this.open = message;
      if (role === "reasoning") yield { type: "REASONING_START", messageId: id };
      yield { type: `${kindOf(message)}_START`, messageId: id, role };
    }
    message.content = text;
    yield { type: `${kindOf(message)}_CONTENT`, messageId: id, delta };
  }

  /** AG-UI cannot take text back, except by a snapshot of every message. */
  *retract(id: string): Events {
    this.streamed.delete(id);
    const message = this.messages.get(id);
    if (!message?.content) return;
    yield* this.close();
    message.content = "";
    yield { type: "MESSAGES_SNAPSHOT", messages: structuredClone([...this.messages.values()]) };
  }

  *close(): Events {
    const message = this.open;
    if (!message) return;
    this.open = undefined;
    yield { type: `${kindOf(message)}_END`, messageId: message.id };
    if (message.role === "reasoning") yield { type: "REASONING_END", messageId: message.id };
  }

  *call(parentMessageId: string, { callId: toolCallId = "", name, input = {} }: StepInfo): Events {
    const message = this.message(parentMessageId, "assistant");
    if (message.toolCalls?.some(({ id }) => id === toolCallId)) return;
    const delta = JSON.stringify(input);
    message.toolCalls ??= [];
    message.toolCalls.push({ id: toolCallId, type: "function", function: { name, arguments: delta } });
    yield* this.close();
    yield { type: "TOOL_CALL_START", toolCallId, toolCallName: name, parentMessageId };
    yield { type: "TOOL_CALL_ARGS", toolCallId, delta };
    yield { type: "TOOL_CALL_END", toolCallId };
  }

  *result({ callId: toolCallId = "", content: whole = "" }: StepInfo): Events {
    const id = `${toolCallId}:result`;
    // The front end has the results of its own tools, under ids of its own.
    if (this.messages.has(id) || completionOf(this.input, toolCallId)) return;
    // Clients from before AG-UI 1.0 name no version, and take only text.
    const parts = this.input.protocolVersion ? attachmentsOf(whole).map(toAgUiPart) : [];
    const content = parts.length > 0 ? [{ type: "text", text: textOf(whole) }, ...parts] : textOf(whole);
    this.messages.set(id, { id, role: "tool", toolCallId, content });
    yield { type: "TOOL_CALL_RESULT", messageId: id, toolCallId, role: "tool", content };
  }

  private textOf(id: string): string {
    const content = this.messages.get(id)?.content;
    return typeof content === "string" ? content : "";
  }

  private message(id: string, role: string): ThreadMessage {
    const message = this.messages.get(id) ?? { id, role };
    this.messages.set(id, message);
    return message;
  }
}

function kindOf({ role }: ThreadMessage): string {
  return role === "reasoning" ? "REASONING_MESSAGE" : "TEXT_MESSAGE";
}

function toAgUiPart(part: Attachment): object {
  const source = sourceOf(urlOf(part));
  return part.type === "file"
    ? { type: "document", source, metadata: { filename: part.file.filename } }
    : { type: "image", source };
}

function sourceOf(url: string): object {
  const [head, mimeType] = /^data:([^;,]+);base64,/.exec(url) ?? [];
  return head ? { type: "data", mimeType, value: url.slice(head.length) } : { type: "url", value: url };
}
