// Who answers a session: another assistant, or while it is paused a person.

import type { Handover } from "../records.js";
import { noteChange } from "./changes.js";
import type { SessionTransaction } from "./session-transaction.js";
import { type TurnRecord, updateTurn } from "./turns.js";

export function updateHandover(tx: SessionTransaction, changes: Handover): void {
  const handover = { ...tx.session.handover, ...changes };
  if (JSON.stringify(handover) !== JSON.stringify(tx.session.handover ?? {})) tx.update({ handover });
}

/** Without `to`, what the last sender said still holds. */
export function allowHandovers(tx: SessionTransaction, to: string[] | "any" | undefined): void {
  if (to) updateHandover(tx, { allowed: to === "any" ? undefined : to });
}

/** Makes the change that was asked for. Only between steps, since a step's calls belong to the assistant that made them. */
export async function applyHandover(tx: SessionTransaction, turn?: TurnRecord): Promise<void> {
  const { assistant: from, handover, loop } = tx.session;
  const to = handover?.next;
  if (to === undefined) return;
  await noteChange(tx, turn?.id ?? null, "assistant");
  const earlier = [...new Set([...(handover?.earlier ?? []), from])].filter((name) => name !== to);
  updateHandover(tx, { next: undefined, earlier });
  if (to === from) return;
  tx.update({ assistant: to, edition: tx.session.edition + 1 });
  if (loop && loop.status !== "done") {
    await noteChange(tx, turn?.id ?? null, "loop");
    tx.update({ loop: { ...loop, status: "stopped", journal: [] } });
  }
  // Both were learned about the models of the assistant before.
  if (turn?.progress)
    await updateTurn(tx, turn, { progress: { ...turn.progress, target: undefined, window: undefined } });
  tx.emit(turn?.id ?? "", { type: "assistant.changed", from, to });
}

/** Resolves to whether that changed anything. */
export function setPaused(tx: SessionTransaction, paused: boolean, by: string | undefined): boolean {
  if (tx.session.paused === paused) return false;
  tx.update({ paused });
  tx.emit("", { type: paused ? "session.paused" : "session.resumed", by });
  return true;
}
