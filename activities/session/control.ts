// The activities behind cancels, history edits and approvals.

import { unlearnTurns } from "../../memory/unlearn.js";
import { closeTurnWithDelegates } from "../../prisma/store/closing.js";
import { applyEdit } from "../../prisma/store/edits.js";
import { readSession } from "../../prisma/store/scope.js";
import { readTurnEnd, yieldToRunning } from "../../prisma/store/session-state.js";
import { writeSession } from "../../prisma/store/session-transaction.js";
import { requireSession } from "../../prisma/store/sessions.js";
import { findTurn } from "../../prisma/store/turns.js";
import { findOwnApproval, findWait, settleWait } from "../../prisma/store/waits.js";
import type { Closing, SessionKey, TurnEnd, TurnKey } from "../../protocol/decisions.js";
import type { ApprovalSignal } from "../../protocol/signals.js";
import type { Runtime } from "../step/runtime.js";
import { undoCalls } from "./undo-calls.js";

/** Where a `beforeTurn` hook may block or redact a message, none may enter the transcript past it. */
async function isUnguarded({ db, assistants }: Runtime, { sessionId }: SessionKey): Promise<boolean> {
  const assistant = assistants.get((await readSession(db, sessionId, requireSession)).assistant);
  return assistant !== undefined && !assistant.hooks.beforeTurn;
}

export async function closeTurn(
  runtime: Runtime,
  { closing, asStarted, ...key }: TurnKey & { closing: Closing; asStarted?: boolean },
): Promise<TurnEnd> {
  const { db } = runtime;
  const delegates = await closeTurnWithDelegates(db, key, closing, asStarted && (await isUnguarded(runtime, key)));
  const end = await readSession(db, key.sessionId, async (scope) =>
    readTurnEnd(scope, await requireSession(scope, key.incarnation)),
  );
  return { ...end, ...(delegates.length > 0 && { delegates }) };
}

export async function editHistory(runtime: Runtime, key: TurnKey, signal: AbortSignal): Promise<TurnEnd> {
  const { db } = runtime;
  const isUndoing = (await readSession(db, key.sessionId, (scope) => findTurn(scope, key.turnId)))?.input?.undo;
  const delegates = isUndoing ? await undoCalls(runtime, key, signal) : [];
  return writeSession(db, key, async (tx) => {
    const edit = await findTurn(tx, key.turnId);
    const yielded = await yieldToRunning(tx, tx.session, edit);
    if (yielded) return yielded;
    if (edit) await unlearnTurns(tx, await applyEdit(tx, edit));
    return { ...(await readTurnEnd(tx, tx.session)), ...(delegates.length > 0 && { delegates }) };
  });
}

/** Resolves to the session whose tool call waits for the decision. */
export async function recordDecision(
  { db }: Runtime,
  { sessionId, decision: { id, approved, reason } }: SessionKey & { decision: ApprovalSignal },
): Promise<string | undefined> {
  const owner = (await readSession(db, sessionId, (scope) => findOwnApproval(scope, id)))?.sessionId;
  if (owner === undefined) return undefined;
  await writeSession(db, { sessionId: owner }, async (tx) => {
    const approval = await findWait(tx, id, "approval");
    if (approval) await settleWait(tx, approval, { status: approved ? "approved" : "denied", reason });
  });
  return owner;
}
