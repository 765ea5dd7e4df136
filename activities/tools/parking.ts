// A call's row in the table of waits, and what the workflow holds of it.
import { cutToBytes } from "../../conversation/text.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { expireIfDue, findWait, openWait, pendingOf, type WaitRecord, waitIdOf } from "../../prisma/store/waits.js";
import type { Wait } from "../../protocol/decisions.js";
import { LIMITS } from "../../protocol/limits.js";
import type { PendingApproval } from "../../protocol/state.js";
import type { OpenCall } from "./open-call.js";

export type Terms = Pick<WaitRecord, "kind" | "settler" | "input" | "answerSchema"> & { timeoutMs?: number };

/** With no more of its input than the `state` query shows. */
function preview(wait: WaitRecord): PendingApproval {
  const whole = JSON.stringify(wait.input);
  const start = cutToBytes(whole, LIMITS.queryPreviewBytes);
  return { ...pendingOf(wait), ...(start !== whole && { input: start, inputCut: true }) };
}

export function previewWaits(waits: WaitRecord[]): Pick<Wait, "approvals" | "calls"> {
  const ofKind = (kind: WaitRecord["kind"]): PendingApproval[] =>
    waits.filter((wait) => wait.kind === kind).map(preview);
  return { approvals: ofKind("approval"), calls: ofKind("result") };
}

export function waitFor(call: OpenCall, wait: WaitRecord): Wait {
  return { id: call.key, ...previewWaits([wait]), until: wait.expiresAt?.getTime() };
}

/** As it now stands, which is `expired` once its time has run out. */
export async function readWait(
  tx: SessionTransaction,
  call: OpenCall,
  kind: WaitRecord["kind"],
): Promise<WaitRecord | undefined> {
  const wait = await findWait(tx, call.key, kind);
  if (wait) await expireIfDue(tx, wait);
  return wait;
}

export async function park(
  tx: SessionTransaction,
  { key, scope, step }: OpenCall,
  { timeoutMs, ...terms }: Terms,
): Promise<WaitRecord> {
  const wait: WaitRecord = {
    ...terms,
    id: waitIdOf(key, terms.kind),
    sessionId: tx.sessionId,
    rootId: scope.rootId,
    turnId: step.turnId,
    userId: tx.session.userId,
    tenantId: tx.session.tenantId,
    tool: step.name,
    detached: scope.isDetached,
    status: "pending",
    createdAt: tx.now,
    expiresAt: timeoutMs ? new Date(tx.now.getTime() + timeoutMs) : null,
    reason: null,
    settledBy: null,
    settledAt: null,
    answer: null,
  };
  await openWait(tx, wait, step);
  return wait;
}
