// A tool call that is parked until someone settles it: with a decision, a result or a deadline. The first stands.

import { cleanText } from "../../conversation/text.js";
import type { Json, JsonSchema } from "../../protocol/json.js";
import type { PendingApproval, PendingCall, Settler, WaitStatus } from "../../protocol/state.js";
import type { Wait as Row } from "../generated/sqlite/client.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { findSession, listDelegates } from "./sessions.js";
import { callRefOf, type StepRecord } from "./steps.js";
import { type Reach, Table } from "./table.js";
import { findTurn, TASK } from "./turns.js";

export interface WaitRecord extends Omit<Row, "kind" | "status" | "settler" | "input" | "answerSchema" | "answer"> {
  kind: "approval" | "result";
  status: WaitStatus;
  settler: Settler;
  input: Json;
  answerSchema: JsonSchema | null;
  /** An approval's edited input, or a call's result. */
  answer: { value: Json } | { error: string } | null;
}

export type Settlement = Pick<WaitRecord, "status"> & Partial<Pick<WaitRecord, "reason" | "settledBy" | "answer">>;

export const waitTable = new Table<WaitRecord, Row>("approvals", ["input", "answerSchema", "answer"]);

// One call can wait for an approval and then for a result, so the second row needs an id of its own.
const RESULT_SUFFIX = "/result";

export function waitIdOf(callId: string, kind: WaitRecord["kind"]): string {
  return kind === "result" ? callId + RESULT_SUFFIX : callId;
}

export function callIdOf({ id, kind }: WaitRecord): string {
  return kind === "result" ? id.slice(0, -RESULT_SUFFIX.length) : id;
}

export function pendingOf(wait: WaitRecord): PendingApproval & PendingCall {
  const { kind, settler, tool, input, expiresAt, sessionId, rootId, detached } = wait;
  return {
    id: callIdOf(wait),
    tool,
    input,
    ...(expiresAt && { expiresAt: expiresAt.toISOString() }),
    ...(sessionId !== rootId && { delegate: sessionId }),
    ...(detached && { background: true }),
    ...(kind === "approval" && settler === "operator" && { approver: settler }),
    ...(kind === "result" && settler === "user" && { completer: settler }),
  };
}

export async function findWait(
  reach: Reach,
  callId: string,
  kind: WaitRecord["kind"],
): Promise<WaitRecord | undefined> {
  return (await waitTable.select(reach, { id: waitIdOf(callId, kind), kind }))[0];
}

/** Only if it belongs to this session, or to a delegate at any depth below it. */
export async function findOwnApproval(scope: Scope, id: string): Promise<WaitRecord | undefined> {
  const approval = await findWait(scope, id, "approval");
  let owner = approval?.sessionId;
  while (owner && owner !== scope.sessionId)
    owner = (await findSession({ ...scope, sessionId: owner }))?.parentId ?? undefined;
  return owner ? approval : undefined;
}

export async function openWait(tx: SessionTransaction, wait: WaitRecord, step: StepRecord): Promise<void> {
  await waitTable.insert(tx, [wait]);
  const pending = pendingOf(wait);
  tx.emit(
    wait.turnId,
    wait.kind === "approval"
      ? { type: "approval.requested", approval: pending, callId: callRefOf(step).callId }
      : { type: "call.requested", call: pending, ...callRefOf(step) },
  );
}

/** Those of a session and of its delegates, oldest first. */
export async function listPendingWaits(scope: Scope, rootId: string): Promise<WaitRecord[]> {
  const pending = await waitTable.select(scope, { rootId, status: "pending" }, "ORDER BY created_at, id");
  if (rootId === scope.sessionId || pending.length === 0) return pending;
  const own = new Set([scope.sessionId, ...(await listDelegates(scope)).map((key) => key.sessionId)]);
  return pending.filter((wait) => own.has(wait.sessionId));
}

async function record(tx: SessionTransaction, wait: WaitRecord, settlement: Settlement): Promise<void> {
  const changes = { ...settlement, reason: settlement.reason ? cleanText(settlement.reason) : null, settledAt: tx.now };
  await waitTable.update(tx, { id: wait.id }, changes);
  const { status, reason, settledBy, answer } = Object.assign(wait, changes);
  const how = { status, ...(settledBy && { by: settledBy }) };
  if (wait.kind === "result")
    return tx.emit(wait.turnId, { type: "call.settled", call: { id: callIdOf(wait) }, ...how });
  tx.emit(wait.turnId, {
    type: "approval.decided",
    approvalId: wait.id,
    approved: status === "approved",
    ...how,
    ...(reason && { reason }),
    ...(answer && "value" in answer && { input: answer.value }),
  });
}

export async function expireIfDue(tx: SessionTransaction, wait: WaitRecord): Promise<void> {
  const isDue = wait.status === "pending" && wait.expiresAt && wait.expiresAt <= tx.now;
  if (isDue)
    await record(tx, wait, { status: "expired", reason: wait.kind === "approval" ? "Nobody decided in time." : null });
}

const WITHDRAWN: Settlement = { status: "withdrawn", reason: "The turn ended." };

/** Whether a cancel has reached this turn or one that waits for it. Its workflow may not have closed it yet. */
async function isBeingCancelled(scope: Scope, turnId: string): Promise<boolean> {
  if ((await findTurn(scope, turnId))?.cancelRequested) return true;
  const { parentId, parentTurnId, background } = (await findSession(scope)) ?? {};
  if (!parentId || !parentTurnId || background || turnId !== TASK) return false;
  return isBeingCancelled({ queries: scope.queries, dialect: scope.dialect, sessionId: parentId }, parentTurnId);
}

/** Changes the row, and `wait` with it. Resolves to false when an earlier settlement or the deadline stands. */
export async function settleWait(tx: SessionTransaction, wait: WaitRecord, settlement: Settlement): Promise<boolean> {
  await expireIfDue(tx, wait);
  if (wait.status === "pending" && (await isBeingCancelled(tx, wait.turnId))) await record(tx, wait, WITHDRAWN);
  if (wait.status !== "pending") return false;
  await record(tx, wait, settlement);
  return true;
}

export async function withdrawWaits(tx: SessionTransaction, rootId: string): Promise<void> {
  const pending = await waitTable.select(tx, { rootId, status: "pending", sessionId: tx.sessionId });
  for (const wait of pending) await record(tx, wait, WITHDRAWN);
}

export interface ApprovalFilter {
  limit: number;
  order: "oldest" | "newest";
  id?: string;
  status?: WaitStatus;
  userId?: string;
  tenantId?: string;
  after?: WaitRecord;
}

export function countPendingApprovals(
  reach: Reach,
  owner: Pick<ApprovalFilter, "userId" | "tenantId">,
): Promise<number> {
  return waitTable.count(reach, { ...owner, kind: "approval", status: "pending" });
}

/** Of all sessions. */
export function listApprovals(reach: Reach, { limit, after, order, ...filter }: ApprovalFilter): Promise<WaitRecord[]> {
  const [beyond, direction] = order === "oldest" ? [">", "ASC"] : ["<", "DESC"];
  const place = after ? `AND (created_at, id) ${beyond} (?, ?)` : "";
  const rest = `${place} ORDER BY created_at ${direction}, id ${direction} LIMIT ${limit}`;
  return waitTable.select(reach, { ...filter, kind: "approval" }, rest, ...(after ? [after.createdAt, after.id] : []));
}
