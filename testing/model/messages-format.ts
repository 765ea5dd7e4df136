// Anthropic's Messages API.
import { parseJson } from "../internals.js";
import type { ReplyHead, WireFormat } from "./wire-format.js";

/** What only the provider can make from a text: a signature, or a search result's sealed content. */
export function sealOf(text: string): string {
  return Buffer.from(`sealed ${text}`).toString("base64");
}

export function messagesFormat({ id, model, refusal }: ReplyHead): WireFormat {
  const head = { id: `msg_${id}`, type: "message", role: "assistant", model };
  const content: Record<string, unknown>[] = [];
  let openText: { type: "text"; text: string } | undefined;
  let ending: object = {};

  function closeText(): object[] {
    const events = openText ? [{ type: "content_block_stop", index: content.length - 1 }] : [];
    openText = undefined;
    return events;
  }

  function block(whole: Record<string, unknown>, empty: object, ...deltas: object[]): object[] {
    const closing = closeText();
    const index = content.push(whole) - 1;
    return [
      ...closing,
      { type: "content_block_start", index, content_block: { ...whole, ...empty } },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ];
  }

  function use(type: string, callId: string, name: string, json: string): object[] {
    return block(
      { type, id: callId, name, input: parseJson(json) },
      { input: {} },
      { type: "input_json_delta", partial_json: json },
    );
  }

  return {
    start: () => [
      { type: "message_start", message: { ...head, content: [], usage: { input_tokens: 0, output_tokens: 0 } } },
    ],
    reasoning(thinking) {
      const signature = sealOf(thinking);
      const deltas = [
        { type: "thinking_delta", thinking },
        { type: "signature_delta", signature },
      ];
      return block({ type: "thinking", thinking, signature }, { thinking: "", signature: "" }, ...deltas);
    },
    search({ query, sources }) {
      const tool_use_id = `srvtoolu_${id}`;
      const results = sources.map((source) => ({
        type: "web_search_result",
        ...source,
        encrypted_content: sealOf(source.url),
      }));
      return [
        ...use("server_tool_use", tool_use_id, "web_search", JSON.stringify({ query })),
        ...block({ type: "web_search_tool_result", tool_use_id, content: results }, {}),
      ];
    },
    text(text) {
      const events: object[] = [];
      if (!openText) {
        openText = { type: "text", text: "" };
        events.push({ type: "content_block_start", index: content.push(openText) - 1, content_block: { ...openText } });
      }
      openText.text += text;
      return [
        ...events,
        { type: "content_block_delta", index: content.length - 1, delta: { type: "text_delta", text } },
      ];
    },
    call: ({ id: callId, function: called }) => use("tool_use", callId, called.name, called.arguments),
    finish(truncated, counted) {
      const calling = content.some(({ type }) => type === "tool_use");
      const stop_reason = truncated ? "max_tokens" : refusal ? "refusal" : calling ? "tool_use" : "end_turn";
      const { promptTokens = 0, completionTokens = 0, cachedTokens = 0, cacheWriteTokens = 0 } = counted ?? {};
      const usage = {
        input_tokens: promptTokens - cachedTokens - cacheWriteTokens,
        cache_read_input_tokens: cachedTokens,
        cache_creation_input_tokens: cacheWriteTokens,
        output_tokens: completionTokens,
      };
      ending = { stop_reason, usage };
      return [...closeText(), { type: "message_delta", delta: { stop_reason }, usage }, { type: "message_stop" }];
    },
    whole: () => ({ ...head, content, ...ending }),
  };
}
