import { closeOpenTurns, closeTurnWithDelegates } from "../prisma/store/closing.js";
import { eraseSession } from "../prisma/store/erase.js";
import { requestCancel } from "../prisma/store/queue.js";
import { deleteSchedules } from "../prisma/store/schedules.js";
import { listDelegates, sessionErased } from "../prisma/store/sessions.js";
import { findCurrentTurn, listOpenTurns, TASK } from "../prisma/store/turns.js";
import type { SessionKey } from "../protocol/decisions.js";
import { hasCode } from "../protocol/errors.js";
import type { WorkflowAccess } from "./ownership.js";
import type { SessionLink } from "./session-link.js";
import { SessionWorkflow } from "./session-workflow.js";
import { refreshCopies } from "./temporal-schedules.js";

/** Names the turn, because the workflow may still take one whose reply is stored for the running one. */
export async function cancelCurrent(session: SessionLink): Promise<void> {
  const turn = await session.write(async (tx) => {
    const current = await findCurrentTurn(tx);
    if (current) await requestCancel(tx, current.id);
    return current;
  });
  await session.workflow.signal("cancel", { turnId: turn?.edit ? undefined : turn?.id });
}

/** The conversation of a background call must hear that it has ended, however that came about. */
async function cancelIfBackgroundCall(session: SessionLink): Promise<void> {
  const { link, key } = session;
  if (!(await session.read(async (_scope, { background }) => background))) return;
  for (const id of await closeTurnWithDelegates(link.db, { ...key, turnId: TASK }, { outcome: "cancelled" })) {
    await new SessionWorkflow(link, { id, assistant: "" }).terminate("Its background call was ended.");
  }
}

export async function closeSession(session: SessionLink): Promise<void> {
  const { link, key, workflow } = session;
  await link.temporal();
  await cancelIfBackgroundCall(session);
  const message = `The session "${key.sessionId}" was closed before this message was answered. Send it again, or retry its turn.`;
  await closeOpenTurns(link.db, key, { error: { code: "SESSION_CLOSED", message } });
  for (const delegate of await session.read((scope) => listDelegates(scope))) {
    if (!(await closeOpenTurns(link.db, delegate, { outcome: "cancelled" }))) continue;
    await new SessionWorkflow(link, { id: delegate.sessionId, assistant: "" }).terminate("Its parent was closed.");
  }
  await workflow.close();
  const closed = await session.write(async (tx) => {
    tx.update({ closed: (await listOpenTurns(tx, 1)).length === 0 });
    return tx.session.closed;
  });
  // A message that was sent meanwhile must not be left without a workflow.
  if (!closed) await workflow.start();
}

/** `family` has each delegate before its parent. */
export async function deleteWorkflows(access: WorkflowAccess, family: SessionKey[]): Promise<void> {
  for (const { sessionId } of family.toReversed()) {
    const workflow = new SessionWorkflow(access, { id: sessionId, assistant: "" });
    await workflow.terminate("The session was erased.");
    await workflow.deleteRuns();
  }
}

/** The rows go last, so that an erase which breaks off can be run again. */
export async function erase(session: SessionLink): Promise<void> {
  const { link, key } = session;
  await link.temporal();
  const { code, message } = sessionErased(key.sessionId);
  try {
    await cancelIfBackgroundCall(session);
    // First, or a run could start its workflow again.
    await refreshCopies(link, await session.write((tx) => deleteSchedules(tx, { sessionId: key.sessionId })));
    await closeOpenTurns(link.db, key, { error: { code, message } });
    // Or the sweep could start a workflow again, between its runs and its rows being deleted.
    await session.write(async (tx) => tx.update({ closed: true }));
  } catch (error) {
    if (hasCode(error, "SESSION_ERASED")) return;
    throw error;
  }
  const family = [...(await session.read((scope) => listDelegates(scope))), key];
  await deleteWorkflows(link, family);
  for (const { sessionId } of family) await eraseSession(link.db, sessionId);
  await link.db.scrub();
}
