import { hostedNameOf } from "../ai-sdk/settings.js";
import type { Fields } from "../loose-json.js";
import type { ModelAssistantMessage, ModelMessage } from "../model.js";
import type { Quirks } from "../quirks.js";
import type { Adapter } from "./adapter.js";
import { cacheSettings, markedContent } from "./cache-marks.js";
import { ChatAssembler } from "./chat-reply.js";

// Google's stand-in for calls that Gemini did not make.
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

function allowed(echo: Fields | undefined, quirks: Quirks): Fields | undefined {
  return echo && Object.fromEntries(quirks.echo.filter((field) => field in echo).map((field) => [field, echo[field]]));
}

function assistantMessage(message: ModelAssistantMessage & ModelMessage, quirks: Quirks): Fields {
  const { calls, echo, cachePoint } = message;
  const content = cachePoint && quirks.cache === "cache_control" ? markedContent(message, quirks) : message.content;
  if (calls.length === 0) return { role: "assistant", content, ...allowed(echo, quirks) };
  return {
    role: "assistant",
    content: message.content.trim() ? content : null,
    ...(quirks.placeholder === "reasoning_content" && { reasoning_content: "" }),
    ...allowed(echo, quirks),
    tool_calls: calls.map((call, index) => ({
      id: call.id,
      type: "function",
      function: { name: call.name, arguments: call.arguments },
      ...(quirks.placeholder === "thought_signature" && index === 0 && UNSIGNED),
      ...allowed(call.echo, quirks),
    })),
  };
}

function wireMessage(message: ModelMessage, quirks: Quirks): Fields {
  if (message.role === "assistant") return assistantMessage(message, quirks);
  return { ...message, content: markedContent(message, quirks), cachePoint: undefined };
}

export const chat: Adapter = {
  path: "/chat/completions",
  defaultIdleMs: 120_000,
  assembler: (text, quirks) => new ChatAssembler(text, quirks),
  body(request, quirks) {
    const { messages, tools, requireTool, format, maxTokens, params } = request;
    return {
      stream: true,
      ...(quirks.streamOptions && { stream_options: { include_usage: true } }),
      [quirks.maxTokensField]: maxTokens,
      ...cacheSettings(request, quirks),
      ...params,
      ...(tools.length > 0
        ? { tools: tools.map((tool) => ({ type: "function", function: tool })) }
        : { tool_choice: undefined, parallel_tool_calls: undefined }),
      ...(requireTool && { tool_choice: "required" }),
      ...(format && { response_format: { type: "json_schema", json_schema: format } }),
      messages: messages.map((message) => wireMessage(message, quirks)),
    };
  },
  warnings: ({ hostedTools }) =>
    hostedTools.map(
      (spec) =>
        `The hosted tool "${hostedNameOf(spec)}" was left out, because Chat Completions has none. Set provider.api to "responses", or use an AI SDK model.`,
    ),
};
