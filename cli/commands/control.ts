import type { Session } from "../../client/index.js";
import { EverloopError } from "../../protocol/errors.js";
import type { PendingApproval } from "../../protocol/state.js";
import { withSession } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { print } from "../terminal.js";

/** The named approval, or the only one. One that is already decided is refused, since that decision stands. */
async function pendingApproval(session: Session, id: string | undefined): Promise<PendingApproval> {
  const { pendingApprovals } = await session.state();
  const [match, another] = pendingApprovals.filter((approval) => id === undefined || approval.id === id);
  if (match && !another) return match;
  const waiting = pendingApprovals.map((approval) => `${approval.id} (${approval.tool})`).join(", ");
  if (another) throw new EverloopError("INVALID_ARGUMENT", `Several calls wait. Name one of: ${waiting}.`);
  throw new EverloopError(
    "APPROVAL_NOT_FOUND",
    waiting
      ? `No call waits under "${id}". Name one of: ${waiting}.`
      : `No call in "${session.id}" waits for approval.`,
  );
}

export function approve(sessionId: string, id: string | undefined, options: GlobalOptions): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    const approval = await pendingApproval(session, id);
    await session.approve(approval.id);
    print(`Approved ${approval.tool} ${JSON.stringify(approval.input)}`);
  });
}

export function deny(
  sessionId: string,
  id: string | undefined,
  options: GlobalOptions & { reason?: string },
): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    const approval = await pendingApproval(session, id);
    await session.deny(approval.id, options.reason);
    print(`Denied ${approval.tool} ${JSON.stringify(approval.input)}`);
  });
}

export function cancel(sessionId: string, id: string | undefined, options: GlobalOptions): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    const turnId = id ?? (await session.state()).turn?.id;
    if (turnId === undefined) return print("No turn is running.");
    await session.cancel(turnId);
    print(`Asked turn ${turnId} to stop.`);
  });
}
