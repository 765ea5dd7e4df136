// Refinements are code, which only the sender has. So a reply is offered to it before it is stored, and a miss is
// corrected like any other. The sender's half is client/check-replies.ts.
import { readReplyCheck } from "../../prisma/store/turns.js";
import { LIMITS } from "../../protocol/limits.js";
import { type ModelAttempt, noteProgress } from "../step/model-attempt.js";

/** Resolves to `undefined` when no sender is waiting, or none answers in time. */
export async function askSender(
  { scope, holder }: ModelAttempt,
  json: string,
): Promise<{ fault?: string } | undefined> {
  const read = (): ReturnType<typeof readReplyCheck> => scope.read((reader) => readReplyCheck(reader, scope.turn.id));
  if (!(await read()).progress?.senderWaits) return undefined;
  await scope.write(async (tx, turn) => {
    if (turn.status !== "running") return;
    await noteProgress(tx, turn, { offer: { id: holder, json } });
    tx.advance();
  });

  const deadline = performance.now() + LIMITS.senderCheckMs;
  for (let leftMs: number = LIMITS.senderCheckMs; leftMs > 0; leftMs = deadline - performance.now()) {
    const { cursor, progress } = await read();
    if (progress?.offer?.id !== holder) return undefined;
    if (progress.offer.verdict || !progress.senderWaits) return progress.offer.verdict;
    await scope.runtime.db.changes.wait(scope.session.id, cursor, leftMs, scope.signal);
    scope.signal.throwIfAborted();
  }
  // A sender that has died costs its turn this wait once. One that was only slow says again that it waits.
  await scope.write(async (tx, turn) => {
    if (turn.status !== "running" || turn.progress?.offer?.id !== holder) return;
    await noteProgress(tx, turn, { senderWaits: undefined, offer: undefined });
    tx.emit(turn.id, {
      type: "warning.raised",
      message: `The sender did not check the reply within ${LIMITS.senderCheckMs / 1000} s, so only its JSON Schema was checked.`,
    });
  });
  return undefined;
}
