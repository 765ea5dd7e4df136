import { z } from "zod";
import { idSchema } from "../../conversation/validate.js";
import { limit, pageSchema, readPage } from "../paging.js";
import { newId, type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

const text = z.string();

const WHO = "A confined caller can do so only with their reminders.";

const definition = z.strictObject({
  cron: text.describe('Five fields, or six with seconds first; "@daily" and its kin; or "@every 90m".'),
  timeZone: text.optional().describe("An IANA name. Default: UTC."),
  assistant: idSchema,
  text,
  sessionId: newId.optional().describe("Default: a new session for each run."),
  userId: newId.optional(),
  tenantId: idSchema.optional(),
  overlap: z.enum(["skip", "allow"]).optional(),
  maxDelay: z.number().optional().describe("In milliseconds."),
});

export const scheduleRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/schedules",
      name: "listSchedules",
      summary: "List schedules and repeating reminders, by id",
      query: z.strictObject({
        limit,
        after: idSchema.optional().describe("The value of next from the page before."),
        userId: idSchema.optional(),
        tenantId: idSchema.optional(),
        sessionId: idSchema.optional(),
      }),
      returns: pageSchema(schemas.Schedule, z.string()),
    },
    ({ caller, query }) =>
      readPage(
        query.limit,
        (limit) => caller.listSchedules({ ...query, limit }),
        ({ id }) => id,
      ),
  ),
  route(
    {
      method: "POST",
      path: "/schedules",
      name: "saveSchedule",
      summary: "Create a schedule, or replace its definition. For operators.",
      body: definition.extend({ id: newId }),
      returns: schemas.Schedule,
    },
    async ({ caller, body: { id, ...options } }) => caller.scheduler().schedule(id, options),
  ),
  route(
    {
      method: "PATCH",
      path: "/schedules/:id",
      name: "updateSchedule",
      summary: "Change a part of a schedule, and keep the rest. For operators.",
      body: definition.partial().extend({ sessionId: newId.nullish(), userId: newId.nullish() }),
      returns: schemas.Schedule,
    },
    async ({ caller, params, body }) => {
      await caller.schedule(params.id);
      return caller.scheduler().updateSchedule(params.id, body);
    },
  ),
  route(
    {
      method: "GET",
      path: "/schedules/:id",
      name: "getSchedule",
      summary: "A schedule, with its next occurrence and its last run",
      returns: schemas.Schedule,
    },
    ({ caller, params }) => caller.schedule(params.id),
  ),
  route(
    {
      method: "POST",
      path: "/schedules/:id/pause",
      name: "pauseSchedule",
      summary: `Start no more runs until it is resumed. ${WHO}`,
      returns: schemas.Schedule,
    },
    async ({ caller, params }) => (await caller.keeperOf(params.id)).pauseSchedule(params.id),
  ),
  route(
    {
      method: "POST",
      path: "/schedules/:id/resume",
      name: "resumeSchedule",
      summary: `Go on with the next occurrence from now. ${WHO}`,
      returns: schemas.Schedule,
    },
    async ({ caller, params }) => (await caller.keeperOf(params.id)).resumeSchedule(params.id),
  ),
  route(
    {
      method: "POST",
      path: "/schedules/:id/trigger",
      name: "triggerSchedule",
      summary: "Start a run now, even if it is paused or running. For operators.",
      returns: z.object({ sessionId: text, turnId: text }),
      status: 202,
    },
    async ({ caller, params }) => {
      await caller.schedule(params.id);
      return caller.scheduler().triggerSchedule(params.id);
    },
  ),
  route(
    {
      method: "DELETE",
      path: "/schedules/:id",
      name: "unschedule",
      summary: `End a schedule. Its sessions stay. ${WHO}`,
    },
    async ({ caller, params }) => void (await (await caller.keeperOf(params.id)).unschedule(params.id)),
  ),
];
