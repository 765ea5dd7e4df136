import type { ApprovalListOptions, Completion, Session } from "../../client/index.js";
import { parseExact } from "../../conversation/exact-json.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import type { PendingApproval } from "../../protocol/state.js";
import { withClient, withSession } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { print, printJson, printTable } from "../terminal.js";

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
    const { approved } = await session.approve(approval.id, { by: options.by, input });
    if (!approved)
      throw new EverloopError("APPROVAL_NOT_FOUND", "It expired or was decided just now, and does not run.");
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
    await session.deny(approval.id, options.reason, { by: options.by });
    print(`Denied ${approval.tool} ${JSON.stringify(approval.input)}`);
  });
}

export function approvals(options: GlobalOptions & ApprovalListOptions & { tenant?: string }): Promise<void> {
  const { status, tenant: tenantId, limit, after } = options;
  return withClient(options, async (client) => {
    const found = await client.listApprovals({ status, tenantId, limit, after });
    if (options.json) return printJson(found);
    if (found.length === 0) return print(`No approval is ${status}.`);
    printTable(
      found.map(({ sessionId, id, tool, input, by }) => [sessionId, id, tool, by ?? "", JSON.stringify(input)]),
    );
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
