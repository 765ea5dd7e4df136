import type { IncomingHttpHeaders } from "node:http";
import { type Content, type ContentPart, callsOf, type Message, textOf } from "../../conversation/message.js";
import type { GenerationRequest, ToolSpec } from "../internals.js";
import { TOOL_IMAGES_HEADING } from "../internals.js";

import { messagesOfAnthropic } from "./messages-request.js";

export interface ScriptedRequest {
  /** "messages" is Anthropic's. */
  api: "chat" | "responses" | "messages";
  purpose: GenerationRequest["purpose"];
  model: string;
  /** In Chat Completions form, whichever API was called. */
  messages: Message[];
  /** Without those that the provider runs. */
  tools: ToolSpec[];
  /** The request as it was sent. */
  body: Record<string, unknown>;
  headers: IncomingHttpHeaders;
  /** The text of the last user message. */
  userText: string;
  /** How many assistant messages follow it. */
  step: number;
  /** The text of each tool result that follows it. */
  toolResults: string[];
  /** Resolves when the reply is over, or the client has hung up. */
  closed: Promise<void>;
}

type ItemPart = { type: string } & Partial<
  Record<"text" | "image_url" | "filename" | "file_data" | "file_url", string>
>;
type ItemContent = string | ItemPart[];

export interface ResponsesItem {
  type?: string;
  role?: "system" | "developer" | "user" | "assistant";
  content?: ItemContent;
  call_id?: string;
  name?: string;
  arguments?: string;
  output?: ItemContent;
  encrypted_content?: string;
}

function partOf({ type, text = "", image_url = "", filename = "", file_data, file_url = "" }: ItemPart): ContentPart {
  if (type === "input_file") return { type: "file", file: { filename, file_data: file_data ?? file_url } };
  return type === "input_image" ? { type: "image_url", image_url: { url: image_url } } : { type: "text", text };
}

function contentOf(content: ItemContent = ""): Content {
  return typeof content === "string" ? content : content.map(partOf);
}

function messagesOfItems(items: ResponsesItem[]): Message[] {
  const messages: Message[] = [];
  for (const { type = "message", role, content, call_id = "", name = "", arguments: input = "", output } of items) {
    if (type === "function_call") {
      const call = { id: call_id, type: "function", function: { name, arguments: input } } as const;
      const last = messages.at(-1);
      if (last?.role === "assistant") last.tool_calls = [...callsOf(last), call];
      else messages.push({ role: "assistant", content: null, tool_calls: [call] });
    } else if (type === "function_call_output") {
      messages.push({ role: "tool", tool_call_id: call_id, content: contentOf(output) });
    } else if (role === "assistant") {
      messages.push({ role, content: textOf(contentOf(content)) });
    } else if (type === "message") {
      messages.push({ role: role === "user" ? role : "system", content: contentOf(content) });
    }
  }
  return messages;
}

export function itemsOf({ input, instructions }: Record<string, unknown>): ResponsesItem[] {
  const items: ResponsesItem[] = typeof input === "string" ? [{ role: "user", content: input }] : [input ?? []].flat();
  return typeof instructions === "string" ? [{ role: "system", content: instructions }, ...items] : items;
}

// Chat Completions carries a tool's images in a user message, which does not open a turn.
function isFromUser(message: Message): boolean {
  return message.role === "user" && !textOf(message.content).startsWith(TOOL_IMAGES_HEADING);
}

type SentTool = ToolSpec & { type?: string; function?: ToolSpec; input_schema?: ToolSpec["parameters"] };

const MESSAGE_READERS: Record<ScriptedRequest["api"], (body: Record<string, unknown>) => Message[]> = {
  chat: (body) => (body.messages ?? []) as Message[],
  responses: (body) => messagesOfItems(itemsOf(body)),
  messages: messagesOfAnthropic,
};

/** Text goes as a part only to carry a cache breakpoint. A script sees the same message either way. */
function withPlainText(message: Message): Message {
  const [only, ...others] = Array.isArray(message.content) ? message.content : [];
  return only?.type === "text" && others.length === 0 ? { ...message, content: only.text } : message;
}

export function readRequest(
  api: ScriptedRequest["api"],
  body: Record<string, unknown>,
  headers: IncomingHttpHeaders,
  closed: Promise<void>,
): ScriptedRequest {
  const messages = MESSAGE_READERS[api](body).map(withPlainText);
  const tools = ((body.tools ?? []) as SentTool[])
    .filter(({ type = "function" }) => type === "function" || type === "custom")
    .map((tool) => {
      const { name, description, parameters } = tool.function ?? tool;
      return { name, description, parameters: tool.input_schema ?? parameters };
    });
  const opening = messages.findLastIndex(isFromUser);
  const since = messages.slice(opening + 1);
  return {
    api,
    purpose: (headers["x-everloop-purpose"] ?? "turn") as ScriptedRequest["purpose"],
    model: String(body.model ?? ""),
    messages,
    tools,
    body,
    headers,
    userText: textOf(messages[opening]?.content ?? ""),
    step: since.filter((message) => message.role === "assistant").length,
    toolResults: since.filter((message) => message.role === "tool").map((message) => textOf(message.content)),
    closed,
  };
}

export function tokensIn(characters: number): number {
  return Math.ceil(characters / 4);
}

export function promptTokensOf({ messages, tools }: ScriptedRequest): number {
  let characters = tools.length > 0 ? JSON.stringify(tools).length : 0;
  for (const message of messages) {
    characters += textOf(message.content ?? null).length;
    for (const call of callsOf(message)) characters += call.function.name.length + call.function.arguments.length;
  }
  return tokensIn(characters) + 3 * messages.length;
}
