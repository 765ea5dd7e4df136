import type { ToolCall } from "../../conversation/message.js";
import type { ScriptedSearch, ScriptedUsage } from "./replies.js";

/** Turns the parts of one reply into an API's stream events. */
export interface WireFormat {
  start(): object[];
  reasoning(text: string): object[];
  search(search: ScriptedSearch): object[];
  text(piece: string): object[];
  call(call: ToolCall): object[];
  finish(truncated: boolean, usage: ScriptedUsage | undefined): (object | string)[];
  /** The finished reply, for a request that asked for no stream. */
  whole(): object;
}

export interface ReplyHead {
  /** Random, so that the ids made from it are unique. */
  id: string;
  model: string;
  refusal: boolean;
}

/** The APIs differ only in their words for what goes in and what comes out. */
export function usageOf(usage: ScriptedUsage, input: string, output: string): object {
  return {
    [`${input}_tokens`]: usage.promptTokens,
    [`${output}_tokens`]: usage.completionTokens,
    total_tokens: usage.promptTokens + usage.completionTokens,
    [`${input}_tokens_details`]: { cached_tokens: usage.cachedTokens ?? 0, cache_write_tokens: usage.cacheWriteTokens },
    [`${output}_tokens_details`]: { reasoning_tokens: usage.reasoningTokens ?? 0 },
  };
}
