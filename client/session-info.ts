import { z } from "zod";
import { idSchema, validate } from "../conversation/validate.js";
import type { Database } from "../prisma/database.js";
import type { SessionRecord } from "../prisma/records.js";
import { readSession, type Scope } from "../prisma/store/scope.js";
import { readState } from "../prisma/store/session-state.js";
import { listSessions } from "../prisma/store/sessions.js";
import type { SessionState } from "../protocol/state.js";
import type { Usage } from "../protocol/usage.js";

/** A session as the database has it. Times are ISO 8601. */
export interface SessionSummary extends Pick<SessionState, "status" | "paused" | "queued" | "usage" | "lastTurn"> {
  id: string;
  assistant: string;
  userId: string;
  tenantId?: string;
  /** Tokens spent on memory updates, which no turn counts. */
  memoryUsage: Usage;
  createdAt: string;
  updatedAt: string;
}

export interface SessionInfo extends SessionSummary, SessionState {
  /** For a delegate, the session that gave it its task. */
  parentId?: string;
  /** Events after this cursor tell of everything that this view lacks. */
  cursor: number;
}

export interface ListOptions {
  /** Default: 100. */
  limit?: number;
  /** By id, which is the default, or the most recently active first. */
  order?: "id" | "recent";
  /** The last session of the page before. In the order of ids, its id is enough. */
  after?: string | Pick<SessionSummary, "id" | "updatedAt">;
  userId?: string;
}

const listSchema = z
  .strictObject({
    limit: z.int().min(1).max(1000).default(100),
    order: z.enum(["id", "recent"]).default("id"),
    after: z
      .union([idSchema.transform((id) => ({ id })), z.object({ id: idSchema, updatedAt: z.coerce.date() })])
      .optional(),
    userId: idSchema.optional(),
  })
  .refine(
    ({ order, after }) => order === "id" || !after || "updatedAt" in after,
    'In the order "recent", pass the whole last session as after',
  );

export async function describeSession(scope: Scope, record: SessionRecord): Promise<SessionInfo> {
  const { id, assistant, userId, memoryUsage, cursor } = record;
  return {
    id,
    assistant,
    userId,
    ...(record.tenantId && { tenantId: record.tenantId }),
    parentId: record.parentId ?? undefined,
    ...(await readState(scope, record)),
    memoryUsage,
    cursor,
    createdAt: record.createdAt.toISOString(),
    updatedAt: record.updatedAt.toISOString(),
  };
}

export async function summarizeSessions(db: Database, options: ListOptions): Promise<SessionSummary[]> {
  const filter = validate(listSchema, options, "INVALID_ARGUMENT", "An option of listSessions");
  const records = await db.read((reader) => listSessions(reader, filter));
  return Promise.all(
    records.map(async (record) => {
      const info = await readSession(db, record.id, (scope) => describeSession(scope, record));
      const {
        parentId: _parent,
        cursor: _cursor,
        turn: _turn,
        pendingApprovals: _approvals,
        pendingCalls: _calls,
        ...summary
      } = info;
      return summary;
    }),
  );
}
