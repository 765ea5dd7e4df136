// A message or a memory that a provider chokes on would fail every later turn too. So when a turn's first request
// fails, it is tried without what no request may have carried successfully yet.
import { listSinceLastReply, withholdTexts } from "../../prisma/store/messages.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import type { TurnRecord } from "../../prisma/store/turns.js";
import { noteProgress } from "../step/model-attempt.js";

/**
 * First the recalled memories. After a turn that got no answer, also its messages, and then the reply before them.
 * Resolves to whether anything was left to try.
 */
export async function leaveOutUnanswered(tx: SessionTransaction, turn: TurnRecord): Promise<boolean> {
  const { modelCalls = 0, leftOut = [], recalled, withoutMemories } = turn.progress ?? {};
  if (modelCalls > 0 || turn.firstPosition === null) return false;
  if (recalled && !withoutMemories) {
    await noteProgress(tx, turn, { withoutMemories: true });
    const message = "The provider did not take the request, so it goes once more without the recalled memories.";
    tx.emit(turn.id, { type: "warning.raised", message });
    return true;
  }
  const { reply, since } = await listSinceLastReply(tx, turn.firstPosition);
  const unanswered = since.filter(({ withheld }) => withheld === null);
  const suspects = unanswered.length > 0 ? unanswered : since.length > 0 && reply?.withheld === null ? [reply] : [];
  if (suspects.length === 0) return false;
  const positions = suspects.map(({ position }) => position);
  await withholdTexts(tx, positions, "text");
  await noteProgress(tx, turn, { leftOut: [...leftOut, ...positions] });
  const message = `The provider failed again after a turn without an answer, so the request goes without the text of ${positions.length} earlier message(s). If that helps, the model never sees it again.`;
  tx.emit(turn.id, { type: "warning.raised", message });
  return true;
}

/** The request failed without them too, so they were not the cause. */
export async function restoreUnanswered(tx: SessionTransaction, turn: TurnRecord): Promise<void> {
  const { modelCalls = 0, leftOut, withoutMemories } = turn.progress ?? {};
  if (modelCalls > 0 || !(leftOut || withoutMemories)) return;
  if (leftOut) await withholdTexts(tx, leftOut, null);
  await noteProgress(tx, turn, { leftOut: undefined, withoutMemories: undefined });
}
