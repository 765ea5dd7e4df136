import type { ApprovalListOptions, ApprovalReceipt, Completion, Session } from "../../client/index.js";
import { parseExact } from "../../conversation/exact-json.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import type { PendingApproval } from "../../protocol/state.js";
import { withClient, withSession } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { note, print, printJson, printTable } from "../terminal.js";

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

function requireStanding({ approved, status }: ApprovalReceipt, wanted: "approved" | "denied"): void {
  const standing = status ?? (approved ? "approved" : "denied");
  if (standing === wanted) return;
  throw new EverloopError(
    "APPROVAL_NOT_FOUND",
    `The approval no longer waits: it is ${standing}. Nothing was changed.`,
  );
}

function parseJson(text: string, what: string): unknown {
  try {
    return parseExact(text);
  } catch (cause) {
    const message = `${what} is not JSON (${messageOf(cause)}). Write it like '{"paid": true}', or text like '"done"'.`;
    throw new EverloopError("INVALID_ARGUMENT", message, { cause });
  }
}

export function approve(
  sessionId: string,
  id: string | undefined,
  options: GlobalOptions & { by?: string; input?: string },
): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    const approval = await pendingApproval(session, id);
    const input =
      options.input === undefined ? undefined : (parseJson(options.input, "--input") as Record<string, unknown>);
    requireStanding(await session.approve(approval.id, { by: options.by, input }), "approved");
    print(`Approved ${approval.tool} ${JSON.stringify(input ?? approval.input)}`);
  });
}

export function deny(
  sessionId: string,
  id: string | undefined,
  options: GlobalOptions & { reason?: string; by?: string },
): Promise<void> {
  return withSession(sessionId, options, async (session) => {
    const approval = await pendingApproval(session, id);
    requireStanding(await session.deny(approval.id, options.reason, { by: options.by }), "denied");
    print(`Denied ${approval.tool} ${JSON.stringify(approval.input)}`);
  });
}

export function approvals(options: GlobalOptions & ApprovalListOptions & { tenant?: string }): Promise<void> {
  const { status, tenant: tenantId, limit, after } = options;
  return withClient(options, async (client) => {
    const found = await client.listApprovals({ status, tenantId, limit, after });
    if (options.json) return printJson(found);
    if (found.length === 0) return note(`No approval is ${status}.`);
    printTable([
      ["SESSION", "APPROVAL", "TOOL", "BY", "INPUT"],
      // What ran, which is not the model's input if its approver changed that.
      ...found.map((row) => [
        row.sessionId,
        row.id,
        row.tool,
        row.by ?? "",
        JSON.stringify(row.editedInput ?? row.input),
      ]),
    ]);
    if (found.length === limit) note("There may be more. Pass the last approval as --after.");
  });
}

export function complete(
  id: string,
  json: string | undefined,
  options: GlobalOptions & { error?: string; by?: string },
): Promise<void> {
  const completion = { result: json === undefined ? undefined : parseJson(json, "The result"), error: options.error };
  return withClient(options, async (client) => {
    const { accepted, status } = await client.completeCall(id, completion as Completion, { by: options.by });
    if (!accepted)
      throw new EverloopError("CALL_NOT_FOUND", `The call no longer waits: it is ${status}. Nothing was changed.`);
    print(`Completed ${id}.`);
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
