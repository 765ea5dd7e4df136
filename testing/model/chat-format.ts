import type { ToolCall } from "../../conversation/message.js";
import type { ScriptedUsage } from "./replies.js";
import type { ReplyHead, WireFormat } from "./wire-format.js";

function usageOf(usage: ScriptedUsage): object {
  return {
    prompt_tokens: usage.promptTokens,
    completion_tokens: usage.completionTokens,
    total_tokens: usage.promptTokens + usage.completionTokens,
    prompt_tokens_details: { cached_tokens: usage.cachedTokens ?? 0 },
    completion_tokens_details: { reasoning_tokens: usage.reasoningTokens ?? 0 },
  };
}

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
      ending = { reason, usage: usage && usageOf(usage) };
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
