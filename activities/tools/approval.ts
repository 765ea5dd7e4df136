import type { Tool } from "../../assistant/define-tool.js";
import { cutToBytes } from "../../conversation/text.js";
import {
  type ApprovalRecord,
  expireIfDue,
  findApproval,
  pendingOf,
  requestApproval,
} from "../../prisma/store/approvals.js";
import { updateStep } from "../../prisma/store/steps.js";
import type { Wait } from "../../protocol/decisions.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import type { PendingApproval } from "../../protocol/state.js";
import type { OpenCall } from "./open-call.js";

/** An approval as the workflow holds it, with no more of its input than the `state` query shows. */
export function previewApproval(approval: ApprovalRecord): PendingApproval {
  const whole = JSON.stringify(approval.input);
  const start = cutToBytes(whole, LIMITS.queryPreviewBytes);
  return { ...pendingOf(approval), ...(start !== whole && { input: start, inputCut: true }) };
}

export function waitFor(approval: ApprovalRecord): Wait {
  return { id: approval.id, approvals: [previewApproval(approval)], until: approval.expiresAt?.getTime() };
}

export function denialOf({ reason }: ApprovalRecord): string {
  return `The user denied this call, so it did not run.${reason ? ` Reason: ${reason}` : ""}`;
}

/** The call's approval as it now stands, if it ever asked for one. */
export async function readApproval(call: OpenCall): Promise<ApprovalRecord | undefined> {
  const { status, attempts } = call.step;
  if (status === "open" && attempts === 0) return undefined;
  return call.write(async (tx) => {
    const approval = await findApproval(tx, call.key);
    if (approval) await expireIfDue(tx, approval);
    return approval;
  });
}

export function askApproval(call: OpenCall, tool: Tool, input: Json): Promise<Wait | undefined> {
  return call.write(async (tx, step) => {
    const existing = await findApproval(tx, call.key);
    if (existing) return waitFor(existing);
    const approval: ApprovalRecord = {
      id: call.key,
      sessionId: tx.sessionId,
      rootId: call.scope.rootId,
      turnId: step.turnId,
      tool: tool.name,
      status: "pending",
      reason: null,
      expiresAt: tool.approvalTimeout ? new Date(tx.now.getTime() + tool.approvalTimeout) : null,
      createdAt: tx.now,
      input,
    };
    await requestApproval(tx, approval);
    await updateStep(tx, step, { status: "waiting" });
    return waitFor(approval);
  });
}
