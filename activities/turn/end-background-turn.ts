import { sendResultToParent } from "../../prisma/store/background.js";
import { endTurn } from "../../prisma/store/ending.js";
import { writeSession } from "../../prisma/store/session-transaction.js";
import { findTurn } from "../../prisma/store/turns.js";
import type { TurnKey } from "../../protocol/decisions.js";
import { decideNextMove, type NextMove } from "../step/next-move.js";
import type { Runtime } from "../step/runtime.js";

/** Stands where another turn would ask the model. The result goes to the parent in the same transaction, so once. */
export function endBackgroundTurn({ db }: Runtime, key: TurnKey): Promise<NextMove> {
  return writeSession(db, key, async (tx) => {
    const turn = await findTurn(tx, key.turnId);
    const move = await decideNextMove(tx, tx.session, turn);
    if (!turn || move.type !== "tools" || move.calls.length > 0) return move;
    await endTurn(tx, turn, { outcome: "completed", response: "" });
    await sendResultToParent(tx, turn);
    return decideNextMove(tx, tx.session, turn);
  });
}
