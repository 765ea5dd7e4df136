import type { ToolCall } from "../../conversation/message.js";
import { type ReplyHead, usageOf, type WireFormat } from "./wire-format.js";

export function chatFormat({ id, model, refusal }: ReplyHead): WireFormat {
  const created = Math.floor(Date.now() / 1000);
  const head = { id: `chatcmpl-${id}`, object: "chat.completion.chunk", created, model };
  const field = refusal ? "refusal" : "content";
  const calls: ToolCall[] = [];
  let text = "";
  let ending: { reason: string; usage?: object } | undefined;

  function chunk(delta: object, finish_reason: string | null = null): object {
    return { ...head, choices: [{ index: 0, delta, finish_reason }] };
  }

  return {
    start: () => [chunk({ role: "assistant", content: "" })],
    reasoning: (reasoning_content) => [chunk({ reasoning_content })],
    search: ({ sources }) => [
      chunk({ annotations: sources.map((url_citation) => ({ type: "url_citation", url_citation })) }),
    ],
    text(piece) {
      text += piece;
      return [chunk({ [field]: piece })];
    },
    call(call) {
      const index = calls.push(call) - 1;
      return [
        chunk({ tool_calls: [{ index, ...call, function: { name: call.function.name, arguments: "" } }] }),
        chunk({ tool_calls: [{ index, function: { arguments: call.function.arguments } }] }),
      ];
    },
    finish(truncated, usage) {
      const reason = truncated ? "length" : calls.length > 0 ? "tool_calls" : "stop";
      ending = { reason, usage: usage && usageOf(usage, "prompt", "completion") };
      return [chunk({}, reason), ...(usage ? [{ ...head, choices: [], usage: ending.usage }] : []), "data: [DONE]\n\n"];
    },
    whole() {
      const tool_calls = calls.length > 0 ? calls : undefined;
      const message = { role: "assistant", content: null, [field]: text || null, tool_calls };
      const choices = [{ index: 0, message, finish_reason: ending?.reason }];
      return { ...head, object: "chat.completion", choices, usage: ending?.usage };
    },
  };
}
