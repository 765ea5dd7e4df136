import { z } from "zod";
import { idSchema, validate } from "../conversation/validate.js";
import type { Database } from "../prisma/database.js";
import type { SessionRecord } from "../prisma/records.js";
import { readSession, type Scope } from "../prisma/store/scope.js";
import { listSessions } from "../prisma/store/session-list.js";
import { readState } from "../prisma/store/session-state.js";
import type { Json } from "../protocol/json.js";
import { LIMITS } from "../protocol/limits.js";
import { SESSION_STATUSES, type SessionState, type SessionStatus } from "../protocol/state.js";
import type { Usage } from "../protocol/usage.js";
import { metadataSchema, titleSchema } from "./session-details.js";

/** A session as the database has it. Times are ISO 8601. */
export interface SessionSummary extends Pick<SessionState, "status" | "paused" | "queued" | "usage" | "lastTurn"> {
  id: string;
  assistant: string;
  userId: string;
  tenantId?: string;
  title?: string;
  metadata?: Record<string, Json>;
  /** Its own, in milliseconds. */
  ttl?: number | "never";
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
  /** The events up to this cursor were pruned. */
  prunedUpTo?: number;
}

export interface ListOptions {
  /** Default: 100. */
  limit?: number;
  /** By id, which is the default, or the most recently active first. */
  order?: "id" | "recent";
  /** The last session of the page before. In the order of ids, its id is enough. */
  after?: string | Pick<SessionSummary, "id" | "updatedAt">;
  userId?: string;
  tenantId?: string;
  status?: SessionStatus;
  /** Whether a person has taken it over. */
  paused?: boolean;
  /** Each of its words must occur somewhere in the id or the title, in any case. */
  search?: string;
  /** Each of these keys must have exactly this value. */
  metadata?: Record<string, Json>;
}

const listSchema = z
  .strictObject({
    limit: z.int().min(1).max(1000).default(100),
    order: z.enum(["id", "recent"]).default("id"),
    after: z
      .union([idSchema.transform((id) => ({ id })), z.object({ id: idSchema, updatedAt: z.coerce.date() })])
      .optional(),
    userId: idSchema.optional(),
    tenantId: idSchema.optional(),
    status: z.enum(SESSION_STATUSES).optional(),
    paused: z.boolean().optional(),
    search: titleSchema.optional(),
    metadata: metadataSchema
      .refine((given) => Object.keys(given).length <= LIMITS.metadataKeys, `Use at most ${LIMITS.metadataKeys} keys`)
      .refine(
        (given) => !Object.values(given).includes(null),
        "No session has null as a value, since that removes its key",
      )
      .optional(),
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
    ...(record.title && { title: record.title }),
    ...(record.metadata && { metadata: record.metadata }),
    ...(record.ttlMs !== null && { ttl: record.ttlMs || ("never" as const) }),
    ...(record.prunedUpTo > 0 && { prunedUpTo: record.prunedUpTo }),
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
  const records = await db.read((queries) => listSessions({ queries, dialect: db.dialect }, filter));
  return Promise.all(
    records.map(async (record) => {
      const info = await readSession(db, record.id, (scope) => describeSession(scope, record));
      const {
        parentId: _parent,
        cursor: _cursor,
        prunedUpTo: _pruned,
        turn: _turn,
        pendingApprovals: _approvals,
        pendingCalls: _calls,
        ...summary
      } = info;
      return summary;
    }),
  );
}
