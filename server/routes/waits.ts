import { z } from "zod";
import type { Completion } from "../../client/index.js";
import { idSchema } from "../../conversation/validate.js";
import { LIMITS } from "../../protocol/limits.js";
import { APPROVAL_STATUSES, WAIT_STATUSES } from "../../protocol/state.js";
import { limit, pageSchema } from "../paging.js";
import { type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

const by = idSchema.optional().describe("Who did it. A confined caller is always recorded as their user.");

export const waitRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/approvals",
      name: "listApprovals",
      summary: "The approvals of all sessions",
      query: z.strictObject({
        order: z.enum(["oldest", "newest"]).optional().describe("Which come first. Default: oldest."),
        id: idSchema.optional(),
        status: z.enum(APPROVAL_STATUSES).optional(),
        tenantId: idSchema.optional(),
        userId: idSchema.optional(),
        limit,
        after: idSchema.optional().describe("The `next` of the page before."),
      }),
      returns: pageSchema(schemas.ApprovalInfo, z.string()),
    },
    async ({ caller, query }) => {
      const found = await caller.listApprovals({ ...query, limit: query.limit + 1 });
      const items = found.slice(0, query.limit);
      return { items, next: found.length > items.length ? (items.at(-1)?.id ?? null) : null };
    },
  ),
  route(
    {
      method: "GET",
      path: "/approvals/count",
      name: "countApprovals",
      summary: "How many approvals wait for a decision",
      returns: z.object({ pending: z.int() }),
    },
    async ({ caller }) => ({ pending: await caller.countPendingApprovals() }),
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/approvals/:approvalId",
      name: "decideApproval",
      summary: "Approve or deny a tool call",
      body: z.strictObject({
        approved: z.boolean(),
        reason: z.string().max(LIMITS.reasonLength).optional().describe("Why. The model is told that of a denial."),
        input: z
          .record(z.string(), z.unknown())
          .optional()
          .describe("Runs in place of the call's. For operators only."),
        by,
      }),
      returns: z.object({
        approved: z.boolean().describe("The decision that stands, which is the first."),
        status: z.enum(["expired", "withdrawn"]).optional().describe("Set when it is too late to decide."),
      }),
    },
    async ({ caller, params, body: { approved, reason, input, by } }) => {
      const session = await caller.session(params.id);
      const who = { by, asUser: caller.userId };
      return approved
        ? session.approve(params.approvalId, { ...who, input, reason })
        : session.deny(params.approvalId, reason, who);
    },
  ),
  route(
    {
      method: "POST",
      path: "/calls/:callId",
      name: "completeCall",
      summary: "Give an external call its result, or its error",
      body: z.strictObject({ result: z.unknown().optional(), error: z.string().optional(), by }),
      returns: z.object({ accepted: z.boolean(), status: z.enum(WAIT_STATUSES) }),
    },
    ({ caller, params, body: { by, ...completion } }) =>
      caller.completeCall(params.callId, completion as Completion, by),
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/background-calls",
      name: "listBackgroundCalls",
      summary: "The calls that are running in the background",
      returns: z.object({ items: z.array(z.object({ id: z.string(), tool: z.string(), sessionId: z.string() })) }),
    },
    async ({ caller, params }) => ({ items: await (await caller.session(params.id)).backgroundCalls() }),
  ),
];
