// Ending turns from outside, together with the work below them.
import type { Closing, TurnKey } from "../../protocol/decisions.js";
import type { Database } from "../database.js";
import { isBackgroundResult, sendResultToParent } from "./background.js";
import { moveToTranscript, stopTurn } from "./ending.js";
import { readSession } from "./scope.js";
import { writeSession } from "./session-transaction.js";
import { listDelegates } from "./sessions.js";
import { findTurn, findTurnInTheWay, listOpenTurns } from "./turns.js";

/**
 * Stops a turn and the work that it delegated. Resolves to the ids of the delegates' sessions.
 * With `asStarted`, a message that had not reached the transcript yet goes there, since the next one may refer to it.
 */
export async function closeTurnWithDelegates(
  db: Database,
  key: TurnKey,
  closing: Closing,
  asStarted = false,
): Promise<string[]> {
  await writeSession(db, key, async (tx) => {
    const turn = await findTurn(tx, key.turnId);
    // A result has passed its hook already, and nobody would send it again.
    const isKept = turn?.status === "queued" && (asStarted || ("outcome" in closing && isBackgroundResult(turn)));
    const content = isKept ? turn.input?.content : undefined;
    if (turn && content !== undefined && !(await findTurnInTheWay(tx, turn)))
      await moveToTranscript(tx, turn, turn, { content });
    const owesResult = tx.session.background && turn?.status === "running";
    if (turn) await stopTurn(tx, turn, closing);
    if (owesResult) await sendResultToParent(tx, turn);
  });
  const delegates = await readSession(db, key.sessionId, (scope) => listDelegates(scope, key.turnId));
  const stopped: string[] = [];
  for (const delegate of delegates) {
    if (await closeOpenTurns(db, delegate, { outcome: "cancelled" })) stopped.push(delegate.sessionId);
  }
  return stopped;
}

/** Stops the running turn and the whole queue. Resolves to whether there were any. */
export function closeOpenTurns(db: Database, key: Omit<TurnKey, "turnId">, closing: Closing): Promise<boolean> {
  return writeSession(db, key, async (tx) => {
    const open = await listOpenTurns(tx);
    for (const { id } of open) {
      const turn = await findTurn(tx, id);
      if (turn) await stopTurn(tx, turn, closing);
    }
    return open.length > 0;
  });
}
