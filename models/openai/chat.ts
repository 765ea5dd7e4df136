import type { Fields } from "../loose-json.js";
import type { Quirks } from "../quirks.js";
import type { OutgoingAssistant } from "../transcript.js";
import type { Adapter } from "./adapter.js";
import { ChatAssembler } from "./chat-reply.js";

// Google's stand-in for calls that Gemini did not make.
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

function allowed(echo: Fields | undefined, quirks: Quirks): Fields | undefined {
  return echo && Object.fromEntries(quirks.echo.filter((field) => field in echo).map((field) => [field, echo[field]]));
}

function assistantMessage({ content, calls, echo }: OutgoingAssistant, quirks: Quirks): Fields {
  if (calls.length === 0) return { role: "assistant", content, ...allowed(echo, quirks) };
  return {
    role: "assistant",
    content: content.trim() ? content : null,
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

export const chat: Adapter = {
  path: "/chat/completions",
  defaultIdleMs: 120_000,
  assembler: (text, quirks) => new ChatAssembler(text, quirks),
  body: ({ model, messages, tools, requireTool, format, maxTokens, params }, quirks) => ({
    model,
    stream: true,
    ...(quirks.streamOptions && { stream_options: { include_usage: true } }),
    [quirks.maxTokensField]: maxTokens,
    ...params,
    ...(tools.length > 0 && { tools: tools.map((tool) => ({ type: "function", function: tool })) }),
    ...(requireTool && { tool_choice: "required" }),
    ...(format && { response_format: { type: "json_schema", json_schema: format } }),
    messages: messages.map((message) => (message.role === "assistant" ? assistantMessage(message, quirks) : message)),
  }),
};
