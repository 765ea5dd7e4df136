import { deleteMessages, findOldestMessage, insertMessages } from "./messages.js";
import { readAbridged } from "./packed-content.js";
import type { SessionTransaction } from "./session-transaction.js";
import { dropInput, type TurnRecord } from "./turns.js";

/** Applies a queued history edit. No turn may be running. */
export async function applyEdit(tx: SessionTransaction, turn: TurnRecord): Promise<void> {
  const edit = turn.status === "queued" ? turn.input?.edit : undefined;
  if (!edit) return;
  const count = edit.messages.length;
  if (edit.at === "replace") await deleteMessages(tx);
  // Messages before the summary would never reach the model, so it is made again when needed.
  if (edit.at !== "end") tx.update({ summary: null, summarizedUpTo: null, edition: tx.session.edition + 1 });

  // Positions are never used twice, so that an old turn cannot take another's messages for its own.
  const first =
    edit.at === "start" ? Math.min(0, (await findOldestMessage(tx))?.position ?? 0) - count : tx.reserve(count);
  const author = edit.reply
    ? ({ turnId: turn.id, source: "person" } as const)
    : ({ turnId: null, source: "edit" } as const);
  await insertMessages(
    tx,
    edit.messages.map((message, index) => ({ position: first + index, ...author, message })),
  );
  await dropInput(tx, turn, { status: "finished", outcome: "completed", finishedAt: new Date() });
  if (!edit.reply) return tx.emit(turn.id, { type: "history.edited" });
  const text = await readAbridged(tx, edit.messages[0]?.content ?? null, Infinity);
  tx.emit(turn.id, { type: "reply.sent", text, by: edit.reply.by });
}
