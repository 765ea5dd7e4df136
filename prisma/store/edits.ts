import { forgetChanges } from "./changes.js";
import { findOldestMessage, insertMessages } from "./messages.js";
import { readAbridged } from "./packed-content.js";
import { replaceMessages } from "./replace-messages.js";
import type { SessionTransaction } from "./session-transaction.js";
import { dropInput, type HistoryEdit, type TurnRecord } from "./turns.js";

async function addMessages(tx: SessionTransaction, turnId: string, { at, messages, reply }: HistoryEdit): Promise<[]> {
  const count = messages.length;
  // An edit never uses a position twice, so that an old turn cannot take another's messages for its own.
  const first = at === "start" ? Math.min(0, (await findOldestMessage(tx))?.position ?? 0) - count : tx.reserve(count);
  const author = reply ? ({ turnId, source: "person" } as const) : ({ turnId: null, source: "edit" } as const);
  await insertMessages(
    tx,
    messages.map((message, index) => ({ position: first + index, ...author, message })),
  );
  return [];
}

/** Applies a queued history edit. No turn may be running. Resolves to the turns that memory must unlearn. */
export async function applyEdit(tx: SessionTransaction, turn: TurnRecord): Promise<string[]> {
  const edit = turn.status === "queued" ? turn.input?.edit : undefined;
  if (!edit) return [];
  if (edit.at !== "end") {
    // Messages before the summary would never reach the model, so it is made again when needed.
    tx.update({ summary: null, summarizedUpTo: null, edition: tx.session.edition + 1 });
    await forgetChanges(tx, "summary");
  }
  const dropped = await (edit.at === "replace" ? replaceMessages(tx, edit.messages) : addMessages(tx, turn.id, edit));
  await dropInput(tx, turn, { status: "finished", outcome: "completed", finishedAt: new Date() });
  if (edit.reply) {
    const text = await readAbridged(tx, edit.messages[0]?.content ?? null, Infinity);
    tx.emit(turn.id, { type: "reply.sent", text, by: edit.reply.by });
  } else {
    tx.emit(turn.id, { type: "history.edited" });
  }
  return dropped;
}
