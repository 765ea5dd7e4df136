import { type ReplyHead, usageOf, type WireFormat } from "./wire-format.js";

export function responsesFormat({ id, model, refusal }: ReplyHead): WireFormat {
  const output: object[] = [];
  const created_at = Math.floor(Date.now() / 1000);
  const message = { id: `msg_${id}`, type: "message", role: "assistant" };
  let response: object = { id: `resp_${id}`, object: "response", created_at, model, status: "in_progress", output: [] };
  let annotations: object[] = [];
  let sequence = 0;
  let openText: string | undefined;

  function event(type: string, fields: object): object {
    return { type: `response.${type}`, sequence_number: sequence++, ...fields };
  }

  function itemEvent(type: string, fields: object): object {
    return event(type, { output_index: output.length, ...fields });
  }

  function done(item: object): object {
    return event("output_item.done", { output_index: output.push(item) - 1, item });
  }

  function partOf(text: string): object {
    return refusal
      ? { type: "refusal", refusal: text }
      : { type: "output_text", text, annotations: text ? annotations : [] };
  }

  function closeMessage(): object[] {
    if (openText === undefined) return [];
    const content = [partOf(openText)];
    openText = undefined;
    return [done({ ...message, status: "completed", content })];
  }

  return {
    start: () => [event("created", { response })],
    reasoning(text) {
      const item = { id: `rs_${id}`, type: "reasoning", summary: [] };
      const encrypted_content = Buffer.from(text).toString("base64");
      return [
        itemEvent("output_item.added", { item }),
        itemEvent("reasoning_summary_part.added", {
          item_id: item.id,
          summary_index: 0,
          part: { type: "summary_text", text: "" },
        }),
        itemEvent("reasoning_summary_text.delta", { item_id: item.id, summary_index: 0, delta: text }),
        done({ ...item, summary: [{ type: "summary_text", text }], encrypted_content }),
      ];
    },
    search({ query, sources }) {
      const item = { id: `ws_${id}`, type: "web_search_call" };
      annotations = sources.map((source) => ({ type: "url_citation", ...source, start_index: 0, end_index: 0 }));
      return [
        itemEvent("output_item.added", { item: { ...item, status: "in_progress" } }),
        done({ ...item, status: "completed", action: { type: "search", query } }),
      ];
    },
    text(delta) {
      const place = { item_id: message.id, content_index: 0 };
      const events: object[] = [];
      if (openText === undefined) {
        events.push(itemEvent("output_item.added", { item: { ...message, status: "in_progress", content: [] } }));
        events.push(itemEvent("content_part.added", { ...place, part: partOf("") }));
      }
      openText = (openText ?? "") + delta;
      return [...events, itemEvent(refusal ? "refusal.delta" : "output_text.delta", { ...place, delta })];
    },
    call({ id: call_id, function: { name, arguments: input } }) {
      const item = { id: `fc_${call_id}`, type: "function_call", call_id, name };
      return [
        ...closeMessage(),
        itemEvent("output_item.added", { item: { ...item, status: "in_progress", arguments: "" } }),
        itemEvent("function_call_arguments.delta", { item_id: item.id, delta: input }),
        done({ ...item, status: "completed", arguments: input }),
      ];
    },
    finish(truncated, usage) {
      const closing = closeMessage();
      const status = truncated ? "incomplete" : "completed";
      const incomplete_details = truncated ? { reason: "max_output_tokens" } : null;
      response = { ...response, status, incomplete_details, output, usage: usage && usageOf(usage, "input", "output") };
      return [...closing, event(status, { response })];
    },
    whole: () => response,
  };
}
