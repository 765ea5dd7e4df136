import { z } from "zod";
import { idSchema, validate } from "../conversation/validate.js";
import { decideApproval, findOwnApproval } from "../prisma/store/approvals.js";
import { EverloopError } from "../protocol/errors.js";
import type { ApprovalSignal } from "../protocol/signals.js";
import type { SessionLink } from "./session-link.js";

const decisionSchema = z.object({ id: idSchema, approved: z.boolean(), reason: z.string().max(2000).optional() });

/** Resolves to the decision that stands, which is an earlier one if there was one. */
export function decide(session: SessionLink, given: ApprovalSignal): Promise<{ approved: boolean }> {
  return session.inOrder(async () => {
    const decision = validate(decisionSchema, given, "INVALID_ARGUMENT", "The decision");
    const found = await session.read((scope) => findOwnApproval(scope, decision.id));
    if (!found) {
      const message = `This session has no approval "${decision.id}". Use an id from state().pendingApprovals.`;
      throw new EverloopError("APPROVAL_NOT_FOUND", message);
    }
    // The signal goes first, so that no decision is stored without the workflow hearing of it.
    if (found.status === "pending") await session.workflow.signal("approval", decision);
    const approval = await decideApproval(session.link.db, session.key.sessionId, decision);
    return { approved: approval?.status === "approved" };
  });
}
