import { z } from "zod";
import { idSchema, validate } from "../conversation/validate.js";
import type { Database } from "../prisma/database.js";
import { countPendingApprovals, findWait, listApprovals, pendingOf, type WaitRecord } from "../prisma/store/waits.js";
import { EverloopError } from "../protocol/errors.js";
import type { Json } from "../protocol/json.js";
import { APPROVAL_STATUSES, type ApprovalStatus, type PendingApproval } from "../protocol/state.js";

/** Times are ISO 8601. */
export interface ApprovalInfo extends PendingApproval {
  /** The session at the top of the chain, if a delegate asked. */
  sessionId: string;
  userId?: string;
  tenantId?: string;
  status: ApprovalStatus;
  createdAt: string;
  decidedAt?: string;
  by?: string;
  reason?: string;
  /** What ran in place of `input`. */
  editedInput?: Json;
}

export interface ApprovalListOptions {
  /** By when they were asked for. Default: `oldest` first. */
  order?: "oldest" | "newest";
  /** Only this one. */
  id?: string;
  /** Default: all. */
  status?: ApprovalStatus;
  tenantId?: string;
  userId?: string;
  /** Default: 100. */
  limit?: number;
  /** The last approval of the page before, or its id. */
  after?: string | { id: string };
}

const listSchema = z.strictObject({
  order: z.enum(["oldest", "newest"]).default("oldest"),
  id: idSchema.optional(),
  status: z.enum(APPROVAL_STATUSES).optional(),
  tenantId: idSchema.optional(),
  userId: idSchema.optional(),
  limit: z.int().min(1).max(1000).default(100),
  after: z.union([idSchema, z.object({ id: idSchema }).transform(({ id }) => id)]).optional(),
});

function describe(wait: WaitRecord): ApprovalInfo {
  const { rootId, userId, tenantId, status, createdAt, settledAt, settledBy, reason, answer } = wait;
  return {
    ...pendingOf(wait),
    sessionId: rootId,
    status: status as ApprovalStatus,
    createdAt: createdAt.toISOString(),
    ...(userId && { userId }),
    ...(tenantId && { tenantId }),
    ...(settledAt && { decidedAt: settledAt.toISOString() }),
    ...(settledBy && { by: settledBy }),
    ...(reason && { reason }),
    ...(answer && "value" in answer && { editedInput: answer.value }),
  };
}

export type ApprovalOwner = Pick<ApprovalListOptions, "tenantId" | "userId">;

export function countApprovals(db: Database, given: ApprovalOwner): Promise<number> {
  const schema = listSchema.pick({ tenantId: true, userId: true });
  const owner = validate(schema, given, "INVALID_ARGUMENT", "An option of countPendingApprovals");
  return db.read((queries) => countPendingApprovals({ queries }, owner));
}

export function describeApprovals(db: Database, options: ApprovalListOptions): Promise<ApprovalInfo[]> {
  const { after: lastId, ...filter } = validate(listSchema, options, "INVALID_ARGUMENT", "An option of listApprovals");
  return db.read(async (queries) => {
    const after = lastId === undefined ? undefined : await findWait({ queries }, lastId, "approval");
    if (lastId !== undefined && !after) {
      throw new EverloopError(
        "APPROVAL_NOT_FOUND",
        `There is no approval "${lastId}" to go on from. List from the start.`,
      );
    }
    return (await listApprovals({ queries }, { ...filter, after })).map(describe);
  });
}
