import { z } from "zod";
import type { Json, SessionDetails, SessionSummary } from "../../client/index.js";
import { idSchema, jsonText } from "../../conversation/validate.js";
import { SESSION_STATUSES } from "../../protocol/state.js";
import { limit, pageSchema, rangeQuery, readPage, readRange } from "../paging.js";
import { newId, type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

function cursorOf({ id, updatedAt }: SessionSummary): string {
  return `${Date.parse(updatedAt)}.${Buffer.from(id).toString("base64url")}`;
}

const cursor = z
  .string()
  .regex(/^\d{1,14}\.[\w-]+$/, "Use the value of next from the page before")
  .transform((text) => {
    const [time, id = ""] = text.split(".");
    return { id: Buffer.from(id, "base64url").toString(), updatedAt: new Date(Number(time)).toISOString() };
  });

const metadata = z.record(z.string(), z.unknown()) as z.ZodType<Record<string, Json>>;

const details = {
  title: z.string().nullable().optional().describe("Null removes it."),
  metadata: metadata
    .optional()
    .describe("Replaces the stored values key by key, and null removes a key. For operators."),
  ttl: (z.union([z.number(), z.string()]) as z.ZodType<SessionDetails["ttl"]>)
    .nullish()
    .describe('It is erased after this long without a change: "30 days", milliseconds, or "never". For operators.'),
};

export const sessionRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/status",
      name: "getStatus",
      summary: "Whether workers run, and which assistants they have",
      returns: schemas.Status,
    },
    async ({ caller }) => {
      const workers = await caller.workers();
      const assistants = [...new Map(workers.flatMap(Object.entries))].map(([name, tools]) => ({ name, tools }));
      return { workers: workers.length, assistants, userId: caller.userId, tenantId: caller.tenantId };
    },
  ),
  route(
    {
      method: "POST",
      path: "/sessions",
      name: "startSession",
      summary: "Create a session, or load it",
      body: z.strictObject({
        assistant: idSchema,
        id: newId.optional().describe("Default: random."),
        userId: newId.optional().describe("Whose memory it uses. Default: the caller's user, else the session's id."),
        tenantId: idSchema.optional().describe("Default: the caller's tenant."),
        ...details,
      }),
      returns: schemas.Session,
    },
    async ({ caller, body: { assistant, id, userId, ...more } }) =>
      (await caller.startSession(assistant, id, userId, more)).info(),
  ),
  route(
    {
      method: "GET",
      path: "/sessions",
      name: "listSessions",
      summary: "List sessions",
      query: z.strictObject({
        limit,
        after: cursor.optional().describe("The value of next from the page before."),
        order: z.enum(["recent", "id"]).default("recent"),
        userId: idSchema.optional(),
        tenantId: idSchema.optional(),
        status: z.enum(SESSION_STATUSES).optional(),
        paused: z.stringbool().optional().describe("Whether a person has taken it over."),
        search: z.string().optional().describe("Each word must occur in the id or the title, in any case."),
        metadata: jsonText.pipe(metadata).optional().describe("A JSON object. Each key must have exactly that value."),
      }),
      returns: pageSchema(schemas.SessionSummary, z.string()),
    },
    ({ caller, query }) => readPage(query.limit, (limit) => caller.listSessions({ ...query, limit }), cursorOf),
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id",
      name: "getSession",
      summary: "A session's status, pending approvals, usage and cursor",
      returns: schemas.Session,
    },
    async ({ caller, params }) => (await caller.session(params.id)).info(),
  ),
  route(
    {
      method: "PATCH",
      path: "/sessions/:id",
      name: "updateSession",
      summary: "Change what is given of a session, and leave the rest",
      body: z.strictObject(details),
      returns: schemas.Session,
    },
    async ({ caller, params, body }) => (await caller.updateSession(params.id, body)).info(),
  ),
  route(
    {
      method: "DELETE",
      path: "/sessions/:id",
      name: "eraseSession",
      summary: "Erase a session, its delegates and the memories derived from it",
    },
    async ({ caller, params }) => (await caller.session(params.id)).erase(),
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/history",
      name: "getHistory",
      summary: "The conversation, oldest first, paged by position",
      query: rangeQuery,
      returns: pageSchema(schemas.HistoryEntry, z.int()),
    },
    async ({ caller, params, query }) => {
      const session = await caller.session(params.id);
      return readRange(
        query,
        (range) => session.historyPage(range),
        (entry) => entry.position,
      );
    },
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/workflow",
      name: "getWorkflow",
      summary: "The address of the session's workflow in Temporal's UI, where that is known",
      returns: z.object({ url: z.string().nullable() }),
    },
    async ({ caller, params }) => ({ url: (await caller.temporalUiUrl(await caller.session(params.id))) ?? null }),
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/fork",
      name: "forkSession",
      summary: "Copy the finished conversation into a new session of the same user",
      body: z.strictObject({
        id: newId.optional().describe("Default: random."),
        afterTurn: idSchema.optional().describe("The last turn to copy. Default: all."),
      }),
      returns: schemas.Session,
      status: 201,
    },
    async ({ caller, params, body }) => (await caller.fork(params.id, body.id, body.afterTurn)).info(),
  ),
];
