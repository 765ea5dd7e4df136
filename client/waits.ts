// Settling a parked call from outside: deciding its approval, or giving its result.
import { z } from "zod";
import { idSchema, refuseIfTooLarge, validate } from "../conversation/validate.js";
import { readSession } from "../prisma/store/scope.js";
import { writeSession } from "../prisma/store/session-transaction.js";
import { requireSession } from "../prisma/store/sessions.js";
import {
  callIdOf,
  findOwnApproval,
  findWait,
  type Settlement,
  settleWait,
  type WaitRecord,
} from "../prisma/store/waits.js";
import { EverloopError, hasCode, messageOf } from "../protocol/errors.js";
import type { Json } from "../protocol/json.js";
import { LIMITS } from "../protocol/limits.js";
import type { WaitStatus } from "../protocol/state.js";
import { toJson } from "../protocol/to-json.js";
import type { Link } from "./link.js";
import type { SessionLink } from "./session-link.js";
import { SessionWorkflow } from "./session-workflow.js";

export interface SettleOptions {
  /** Who did it, for the record. */
  by?: string;
  /** Acts for this end user, who may settle only their own calls, and only of tools that allow it. */
  asUser?: string;
  /** Only a call in one of this tenant's sessions is found. */
  tenantId?: string;
}

export interface ApproveOptions extends SettleOptions {
  /** Runs in place of the model's arguments. The model is told. */
  input?: Record<string, unknown>;
  /** For the record. */
  reason?: string;
}

/** The decision that stands, which is an earlier one if there was one. */
export interface ApprovalReceipt {
  approved: boolean;
  /** Set when nobody has denied the call, and it is too late to decide. */
  status?: "expired" | "withdrawn";
}

export type Completion = { result: unknown; error?: undefined } | { error: string; result?: undefined };

export interface CompletionReceipt {
  /** False when the call had been settled before, in which case nothing changed. */
  accepted: boolean;
  /** `completed`, `expired`, or `withdrawn` when its turn ended or its `run` failed. */
  status: WaitStatus;
}

const settleSchema = z.strictObject({
  by: idSchema.optional(),
  asUser: idSchema.optional(),
  tenantId: idSchema.optional(),
});
const decisionSchema = settleSchema.extend({
  id: idSchema,
  approved: z.boolean(),
  reason: z.string().max(LIMITS.reasonLength).optional(),
  input: z.record(z.string(), z.unknown()).optional(),
});
const completionSchema = z
  .strictObject({ result: z.unknown().optional(), error: z.string().min(1).optional() })
  .refine(({ result, error }) => (result === undefined) !== (error === undefined), "Give either result or error");

function requireRights(
  wait: WaitRecord | undefined,
  { asUser, tenantId }: SettleOptions,
  notFound: EverloopError,
): WaitRecord {
  if (tenantId !== undefined && wait?.tenantId !== tenantId) throw notFound;
  if (!wait || (asUser !== undefined && (wait.userId ?? asUser) !== asUser)) throw notFound;
  if (asUser === undefined || wait.settler === "user") return wait;
  const act = wait.kind === "approval" ? "decide" : "complete";
  throw new EverloopError("FORBIDDEN", `Only an operator can ${act} a call of "${wait.tool}". Wait until one has.`);
}

/** Only what JSON Schema can say is checked here. The worker, which has the tool, checks the rest. */
async function checkedAnswer(link: Link, wait: WaitRecord, given: unknown, what: string): Promise<{ value: Json }> {
  const refusal = (fault: string): EverloopError =>
    new EverloopError("INVALID_ARGUMENT", `${what} does not fit "${wait.tool}". ${fault} The call still waits.`);
  let value: Json;
  try {
    value = toJson(given);
  } catch (error) {
    throw refusal(messageOf(error));
  }
  refuseIfTooLarge(Buffer.byteLength(JSON.stringify(value)), what);
  if (!wait.answerSchema || wait.status !== "pending") return { value };
  const { checkValue } = await import("../conversation/schema/check.js");
  const checked = await checkValue(wait.answerSchema, value, wait.userId ?? "", link.signal);
  const fault = "unusable" in checked ? undefined : checked.fault;
  if (fault) throw refusal(fault);
  return { value };
}

async function settle(link: Link, found: WaitRecord, settlement: Settlement): Promise<CompletionReceipt> {
  const { sessionId, kind } = found;
  const receipt = await writeSession(link.db, { sessionId }, async (tx) => {
    const wait = (await findWait(tx, callIdOf(found), kind)) ?? found;
    return { accepted: await settleWait(tx, wait, settlement), status: wait.status };
  });
  if (found.status !== "pending") return receipt;
  try {
    const workflow = new SessionWorkflow(link, await readSession(link.db, sessionId, requireSession));
    const id = callIdOf(found);
    await (kind === "approval"
      ? workflow.signal("approval", { id, approved: receipt.status === "approved" })
      : workflow.signal("nudge", id));
  } catch (error) {
    // It is stored, and the sweep tells the workflow once Temporal is back.
    if (!hasCode(error, "TEMPORAL_UNAVAILABLE")) throw error;
  }
  return receipt;
}

export function decide(session: SessionLink, given: z.input<typeof decisionSchema>): Promise<ApprovalReceipt> {
  return session.inOrder(async () => {
    const { id, approved, reason, input, by, asUser, tenantId } = validate(
      decisionSchema,
      given,
      "INVALID_ARGUMENT",
      "The decision",
    );
    const message = `This session has no approval "${id}". Use an id from state().pendingApprovals.`;
    const found = await session.read((scope) => findOwnApproval(scope, id));
    const wait = requireRights(found, { asUser, tenantId }, new EverloopError("APPROVAL_NOT_FOUND", message));
    // Otherwise an end user could call the tool with any arguments at all.
    if (input && asUser !== undefined) {
      throw new EverloopError(
        "FORBIDDEN",
        "Only an operator can change a call's input. Deny it, and say what you want.",
      );
    }
    const answer = input && (await checkedAnswer(session.link, wait, input, "The input"));
    const settlement = { status: approved ? "approved" : "denied", reason, answer, settledBy: asUser ?? by } as const;
    const { status } = await settle(session.link, wait, settlement);
    return { approved: status === "approved", ...((status === "expired" || status === "withdrawn") && { status }) };
  });
}

export async function completeCall(
  link: Link,
  callId: string,
  given: Completion,
  options: SettleOptions,
): Promise<CompletionReceipt> {
  const id = validate(idSchema, callId, "INVALID_ARGUMENT", "The call's id");
  const { result, error } = validate(completionSchema, given, "INVALID_ARGUMENT", "The completion");
  const { by, asUser, tenantId } = validate(settleSchema, options, "INVALID_ARGUMENT", "An option of completeCall");
  const message = `No external call has the id "${id}". Use ctx.callId, or an id from state().pendingCalls.`;
  const found = await link.db.read((queries) => findWait({ queries }, id, "result"));
  const wait = requireRights(found, { asUser, tenantId }, new EverloopError("CALL_NOT_FOUND", message));
  refuseIfTooLarge(Buffer.byteLength(error ?? ""), "The error");
  const answer = error === undefined ? await checkedAnswer(link, wait, result, "The result") : { error };
  return settle(link, wait, { status: "completed", answer, settledBy: asUser ?? by });
}
