import { cleanText } from "../../conversation/text.js";
import type { Json } from "../../protocol/json.js";
import type { PendingApproval } from "../../protocol/state.js";
import type { Database } from "../database.js";
import type { Approval as Row } from "../generated/sqlite/client.js";
import { readSession, type Scope } from "./scope.js";
import { type SessionTransaction, writeSession } from "./session-transaction.js";
import { listDelegates } from "./sessions.js";
import { Table } from "./table.js";

export interface ApprovalRecord extends Omit<Row, "status" | "input"> {
  status: "pending" | "approved" | "denied" | "withdrawn";
  input: Json;
}

export const approvalTable = new Table<ApprovalRecord, Row>("approvals", ["input"]);
const EXPIRED = "Nobody decided in time.";

export function pendingOf({ id, tool, input, expiresAt, sessionId, rootId }: ApprovalRecord): PendingApproval {
  return {
    id,
    tool,
    input,
    ...(expiresAt && { expiresAt: expiresAt.toISOString() }),
    ...(sessionId !== rootId && { delegate: sessionId }),
  };
}

export async function findApproval(scope: Scope, id: string): Promise<ApprovalRecord | undefined> {
  return (await approvalTable.select(scope, { id }))[0];
}

/** Only if it belongs to this session, or to a delegate below it. */
export async function findOwnApproval(scope: Scope, id: string): Promise<ApprovalRecord | undefined> {
  const approval = await findApproval(scope, id);
  return approval?.rootId === scope.sessionId || approval?.sessionId === scope.sessionId ? approval : undefined;
}

export async function requestApproval(tx: SessionTransaction, approval: ApprovalRecord): Promise<void> {
  await approvalTable.insert(tx, [approval]);
  tx.emit(approval.turnId, { type: "approval.requested", approval: pendingOf(approval) });
}

/** Those of a session and of its delegates, oldest first. */
export async function listPendingApprovals(scope: Scope, rootId: string): Promise<ApprovalRecord[]> {
  const pending = await approvalTable.select(scope, { rootId, status: "pending" }, "ORDER BY created_at, id");
  if (rootId === scope.sessionId || pending.length === 0) return pending;
  const own = new Set([scope.sessionId, ...(await listDelegates(scope)).map((key) => key.sessionId)]);
  return pending.filter((approval) => own.has(approval.sessionId));
}

async function settle(
  tx: SessionTransaction,
  approval: ApprovalRecord,
  status: ApprovalRecord["status"],
  reason?: string,
): Promise<void> {
  const data = { status, reason: reason ? cleanText(reason) : null };
  Object.assign(approval, data);
  await approvalTable.update(tx, { id: approval.id }, data);
  const approved = status === "approved";
  tx.emit(approval.turnId, { type: "approval.decided", approvalId: approval.id, approved, reason });
}

/** Denies an approval whose time has run out. */
export async function expireIfDue(tx: SessionTransaction, approval: ApprovalRecord): Promise<void> {
  const isDue = approval.status === "pending" && approval.expiresAt && approval.expiresAt <= tx.now;
  if (isDue) await settle(tx, approval, "denied", EXPIRED);
}

export async function withdrawApprovals(tx: SessionTransaction, rootId: string): Promise<void> {
  const pending = await approvalTable.select(tx, { rootId, status: "pending", sessionId: tx.sessionId });
  for (const approval of pending) await settle(tx, approval, "withdrawn", "The turn ended.");
}

/**
 * Records a decision unless one stands, and resolves to the approval as it then is.
 * Resolves to `undefined` when it is not an approval of this session or its delegates.
 */
export async function decideApproval(
  db: Database,
  sessionId: string,
  { id, approved, reason }: { id: string; approved: boolean; reason?: string },
): Promise<ApprovalRecord | undefined> {
  const found = await readSession(db, sessionId, (scope) => findOwnApproval(scope, id));
  if (!found) return undefined;
  return writeSession(db, { sessionId: found.sessionId }, async (tx) => {
    const approval = await findApproval(tx, id);
    if (approval) await expireIfDue(tx, approval);
    if (approval?.status === "pending") await settle(tx, approval, approved ? "approved" : "denied", reason);
    return approval;
  });
}
