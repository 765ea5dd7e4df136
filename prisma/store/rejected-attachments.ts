import type { RejectedAttachment as Row } from "../generated/sqlite/client.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import type { StepPlace } from "./steps.js";
import { Table } from "./table.js";

export const rejectionTable = new Table<Row>("everloop_rejected_attachments");

function stepKeyOf({ turnId, step }: StepPlace): string {
  return `${step} ${turnId}`;
}

/** The digests of the images and files that this session no longer sends to `model`. */
export async function listRejected(scope: Scope, model: string): Promise<Set<string>> {
  const rows = await rejectionTable.pick(scope, ["digest"], { sessionId: scope.sessionId, model });
  return new Set(rows.map(({ digest }) => digest));
}

export async function markRejected(
  tx: SessionTransaction,
  call: StepPlace,
  model: string,
  digests: string[],
): Promise<void> {
  const rows = digests.map((digest) => ({ sessionId: tx.sessionId, model, digest, stepKey: stepKeyOf(call) }));
  await rejectionTable.insert(tx, rows, "ON CONFLICT DO NOTHING");
  tx.update({ edition: tx.session.edition + 1 });
}

/** Takes back what one model call marked. */
export async function unmarkRejected(tx: SessionTransaction, call: StepPlace): Promise<void> {
  const where = { sessionId: tx.sessionId, stepKey: stepKeyOf(call) };
  if ((await rejectionTable.count(tx, where)) === 0) return;
  await rejectionTable.delete(tx, where);
  tx.update({ edition: tx.session.edition + 1 });
}
