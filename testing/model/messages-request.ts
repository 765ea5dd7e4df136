// A request to Anthropic's Messages API: in Chat Completions form, and what Anthropic refuses in it.
import type { ContentPart, Message, ToolCall } from "../../conversation/message.js";
import { isRecord } from "../internals.js";
import { sealOf } from "./messages-format.js";

interface Block {
  type: string;
  text?: string;
  thinking?: string;
  signature?: string;
  id?: string;
  name?: string;
  title?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: string | Block[];
  source?: { url?: string; media_type?: string; data?: string };
  url?: string;
  encrypted_content?: string;
  cache_control?: unknown;
}

const MOST_BREAKPOINTS = 4;

function blocksIn(content: unknown): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : ((content ?? []) as Block[]);
}

function turnsIn(body: Record<string, unknown>): { role: string; blocks: Block[] }[] {
  return [body.messages]
    .flat()
    .filter(isRecord)
    .map(({ role, content }) => ({ role: String(role), blocks: blocksIn(content) }));
}

function textIn(blocks: Block[]): string {
  return blocks.map(({ text = "" }) => text).join("");
}

function attachmentOf({ type, source = {}, title = "" }: Block): ContentPart {
  const url = source.url ?? `data:${source.media_type};base64,${source.data}`;
  return type === "image"
    ? { type: "image_url", image_url: { url } }
    : { type: "file", file: { filename: title, file_data: url } };
}

/** The API joins results and messages that follow each other, so each text here opens a message of its own. */
function userMessages(blocks: Block[]): Message[] {
  const messages: Message[] = [];
  for (const block of blocks) {
    const last = messages.at(-1);
    if (block.type === "tool_result") {
      messages.push({ role: "tool", tool_call_id: block.tool_use_id ?? "", content: textIn(blocksIn(block.content)) });
    } else if (block.type === "text") {
      messages.push({ role: "user", content: block.text ?? "" });
    } else if (last?.role === "user") {
      const before: ContentPart[] =
        typeof last.content === "string" ? [{ type: "text", text: last.content }] : last.content;
      last.content = [...before, attachmentOf(block)];
    } else {
      messages.push({ role: "user", content: [attachmentOf(block)] });
    }
  }
  return messages;
}

function assistantMessage(blocks: Block[]): Message {
  const tool_calls = blocks
    .filter(({ type }) => type === "tool_use")
    .map(
      ({ id = "", name = "", input }): ToolCall => ({
        id,
        type: "function",
        function: { name, arguments: JSON.stringify(input) },
      }),
    );
  return tool_calls.length > 0
    ? { role: "assistant", content: textIn(blocks) || null, tool_calls }
    : { role: "assistant", content: textIn(blocks) };
}

export function messagesOfAnthropic(body: Record<string, unknown>): Message[] {
  const system: Message[] = body.system ? [{ role: "system", content: textIn(blocksIn(body.system)) }] : [];
  return [
    ...system,
    ...turnsIn(body).flatMap(({ role, blocks }) => (role === "user" ? userMessages(blocks) : assistantMessage(blocks))),
  ];
}

function blockFault({ type, text, thinking = "", signature, id, content, cache_control }: Block): string | undefined {
  if (type === "text" && !text?.trim()) return "text content blocks must contain non-whitespace text";
  if (type === "thinking" && signature !== sealOf(thinking)) return "Invalid `signature` in `thinking` block";
  if (type === "thinking" && cache_control) return "thinking.cache_control: Extra inputs are not permitted";
  if (type === "tool_use" && !/^[\w-]+$/.test(id ?? ""))
    return "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'";
  const results = type === "web_search_tool_result" ? blocksIn(content) : [];
  const isForged = results.some(({ url = "", encrypted_content }) => encrypted_content !== sealOf(url));
  return isForged ? "Invalid `encrypted_content` in `search_result` block" : undefined;
}

function thinkingFault(body: Record<string, unknown>): string | undefined {
  if (!isRecord(body.thinking) || body.thinking.type !== "enabled") return undefined;
  if ((body.temperature ?? 1) !== 1) return "`temperature` may only be set to 1 when thinking is enabled.";
  if (isRecord(body.tool_choice) && (body.tool_choice.type === "any" || body.tool_choice.type === "tool")) {
    return "Thinking may not be enabled when tool_choice forces tool use.";
  }
  const turns = turnsIn(body);
  const opening = turns.findLastIndex(({ role, blocks }) => role === "user" && blocks[0]?.type !== "tool_result");
  const first = turns[opening + 1]?.blocks[0];
  return first && !first.type.endsWith("thinking")
    ? `Expected \`thinking\` or \`redacted_thinking\`, but found \`${first.type}\`.`
    : undefined;
}

export function anthropicFault(body: Record<string, unknown>): string | undefined {
  const turns = turnsIn(body);
  const blocks = [...blocksIn(body.system), ...turns.flatMap((turn) => turn.blocks)];
  const breakpoints = [body, body.tools, blocks]
    .flat()
    .filter((holder) => isRecord(holder) && holder.cache_control).length;
  if (!body.max_tokens) return "max_tokens: Field required";
  if (turns.some(({ role }) => role !== "user" && role !== "assistant"))
    return 'Unexpected role. Use "user" or "assistant".';
  if (turns[0]?.role !== "user") return 'messages: first message must use the "user" role';
  if (turns.some((turn) => turn.blocks.length === 0)) return "all messages must have non-empty content";
  if (breakpoints > MOST_BREAKPOINTS)
    return `A maximum of 4 blocks with cache_control may be provided. Found ${breakpoints}.`;
  return blocks.map(blockFault).find(Boolean) ?? thinkingFault(body);
}
