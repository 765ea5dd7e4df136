// Only for a replay's own copy of a session, in a database of its own.
import { NO_USAGE } from "../../protocol/usage.js";
import { ledgerTable } from "../ledger/entries.js";
import { inBatches } from "../memory/tables.js";
import type { SessionTransaction } from "./session-transaction.js";
import { stepTable } from "./steps.js";
import { takeBack } from "./take-back.js";
import { type TurnRecord, turnTable } from "./turns.js";

/** A rewind that leaves no trace: nothing is undone, noted or sent again, and nothing counts as spent. */
export async function cutBackTo(tx: SessionTransaction, target: TurnRecord): Promise<void> {
  const { sessionId } = tx;
  const { standing } = tx.session;
  const { end, turnIds } = await takeBack(tx, target);
  for (const ids of inBatches([...turnIds])) {
    await turnTable.delete(tx, { sessionId, id: ids });
    await stepTable.delete(tx, { sessionId, turnId: ids });
  }
  await turnTable.delete(tx, { sessionId, status: ["running", "queued", "scheduled"] });
  await ledgerTable.delete(tx, {});
  tx.update({
    nextPosition: end,
    usage: NO_USAGE,
    standing: standing?.filter(({ position }) => position <= end) ?? null,
  });
}
