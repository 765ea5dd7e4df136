// Breakpoints, for the providers that cache a prompt only where a request asks them to.
import type { ContentPart } from "../../conversation/message.js";
import type { Fields } from "../loose-json.js";
import type { ModelMessage, ModelRequest } from "../model.js";
import type { Quirks } from "../quirks.js";
import { partsOf } from "../transcript.js";

function markOf({ cachePoint }: ModelMessage, { cache }: Quirks): Fields | undefined {
  if (!cachePoint) return undefined;
  if (cache === "prompt_cache_breakpoint") return { prompt_cache_breakpoint: { mode: "explicit" } };
  return cache === "cache_control" ? { cache_control: { type: "ephemeral", ...cachePoint } } : undefined;
}

function withoutMarks(part: ContentPart): object {
  return { ...part, cache_control: undefined, prompt_cache_breakpoint: undefined };
}

/** The content with its breakpoint. Where any message may get one, all go as parts, so that only the mark moves. */
export function markedContent(
  message: ModelMessage,
  quirks: Quirks,
  convert: (part: ContentPart) => object = withoutMarks,
): string | object[] {
  const { content } = message;
  const marks = quirks.cache === "prompt_cache_breakpoint" || quirks.cache === "cache_control";
  if (typeof content === "string" && !marks) return content;
  const parts = partsOf(content).map(convert);
  return parts.with(-1, { ...parts.at(-1), ...markOf(message, quirks) });
}

export function cacheSettings({ purpose, cacheKey }: ModelRequest, { cache }: Quirks): Fields {
  if (cache !== "prompt_cache_breakpoint") return {};
  // By default the whole request is written, at a higher price, though only a turn's is ever read again.
  return purpose === "turn" ? { prompt_cache_key: cacheKey } : { prompt_cache_options: { mode: "explicit" } };
}
