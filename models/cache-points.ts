// Where a request asks the provider to cache it.
import type { StoredMessage } from "../conversation/message.js";
import { type Fields, isRecord, recordsIn } from "./loose-json.js";
import type { ModelMessage } from "./model.js";
import type { Quirks } from "./quirks.js";
import type { GenerationRequest } from "./types.js";

const MOST_POINTS = 4;

/** A breakpoint that a hook put on the message or on one of its parts, in either provider's words. */
function hooksPointOn(message: StoredMessage): Fields | undefined {
  for (const { cache_control, prompt_cache_breakpoint } of recordsIn([message, message.content].flat())) {
    if (isRecord(cache_control)) return cache_control;
    if (prompt_cache_breakpoint) return {};
  }
  return undefined;
}

export function hooksPoints(messages: StoredMessage[]): Map<number, Fields> {
  const points = messages.flatMap((message, index): [number, Fields][] => {
    const point = hooksPointOn(message);
    return point ? [[index, point]] : [];
  });
  return new Map(points.slice(-MOST_POINTS));
}

/**
 * By index. An entry is read only where both its writer and its reader have a breakpoint. So there is one after the
 * system message, one where the last request wrote, one before this turn's asides for the next turn, and one at the end.
 */
export function ownPoints(
  { messages, purpose, turnStarts = [] }: GenerationRequest,
  { cache }: Quirks,
): Map<number, Fields> {
  const points = messages[0]?.role === "system" ? [0] : [];
  if (purpose === "turn") {
    const start = turnStarts.at(-1) ?? 0;
    const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
    const lastWritten = lastReply > start ? lastReply : (turnStarts.at(-2) ?? 0);
    points.push(lastWritten - 1, start - 1);
    // OpenAI sets this one itself.
    if (cache !== "prompt_cache_breakpoint") points.push(messages.length - 1);
  }
  return new Map(points.filter((index) => index >= 0).map((index) => [index, {}]));
}

/** Marks the last of the messages so far that can carry a breakpoint. */
export function markCachePoint(sent: ModelMessage[], point: Fields, { cache }: Quirks): void {
  const canCarry = ({ role, content }: ModelMessage): boolean =>
    role !== "assistant" || (cache !== "prompt_cache_breakpoint" && content.trim() !== "");
  const last = sent.findLast(canCarry);
  if (last) last.cachePoint = point;
}
