// What the provider's own tools did during a model call.
import { cleanJson, cleanText, preview } from "../../conversation/text.js";
import { mintCallId } from "../../models/call-ids.js";
import type { Generation } from "../../models/types.js";
import { PREVIEW_LENGTH, previewJson } from "../../prisma/store/events.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { type TurnRecord, updateTurn } from "../../prisma/store/turns.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Source } from "../../protocol/state.js";

const TITLE_LENGTH = 300;
const URL_LENGTH = 4096;

/** Applications show sources as links, so an address that could run a script is none. */
function isWebLink({ url }: Source): boolean {
  return /^https?:\/\//i.test(url) && url.length <= URL_LENGTH && URL.canParse(url);
}

/** Emits the calls as events, and adds the citations to the turn's, each address once. */
export async function recordHostedWork(
  tx: SessionTransaction,
  turn: TurnRecord,
  step: number,
  { hostedCalls = [], sources = [] }: Generation,
): Promise<void> {
  for (const [index, { tool, input, result, isError, durationMs }] of hostedCalls.entries()) {
    const callId = mintCallId(`${turn.id}/${step}/hosted/${index}`);
    const call = { step, callId, tool: cleanText(preview(tool, TITLE_LENGTH)), hosted: true } as const;
    const text = typeof result === "string" ? result : JSON.stringify(result ?? null);
    tx.emit(turn.id, {
      type: "tool.started",
      ...call,
      input: previewJson(JSON.parse(cleanJson(input ?? {}))),
      attempt: 1,
    });
    tx.emit(turn.id, {
      type: "tool.finished",
      ...call,
      result: cleanText(preview(text, PREVIEW_LENGTH)),
      isError,
      durationMs,
    });
  }
  if (sources.length === 0) return;
  const titles = new Map<string, string>();
  for (const { url, title } of [...(turn.sources ?? []), ...sources.filter(isWebLink)]) {
    titles.set(url, titles.get(url) || title);
  }
  if (titles.size > LIMITS.turnSources) {
    tx.emit(turn.id, {
      type: "warning.raised",
      message: `Only the first ${LIMITS.turnSources} sources of this turn are kept.`,
    });
  }
  const kept = [...titles].slice(0, LIMITS.turnSources);
  await updateTurn(tx, turn, {
    sources: kept.map(([url, title]) => ({
      url: cleanText(url),
      title: cleanText(preview(title || url, TITLE_LENGTH)),
    })),
  });
}
