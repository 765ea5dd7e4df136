import { z } from "zod";
import { deliveryFilterSchema } from "../../client/outbox.js";
import { idSchema } from "../../conversation/validate.js";
import { limit, pageSchema, readPage } from "../paging.js";
import { type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

const backlogQuery = deliveryFilterSchema
  .omit({ id: true })
  .extend({ limit, after: idSchema.optional().describe("The value of next from the page before.") });

const counted = z.object({ count: z.int().describe("How many events that was.") });

export const outboxRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/outbox",
      name: "listSubscribers",
      summary: "List the event handlers and webhooks, with the size of each one's backlog. For operators.",
      returns: z.object({ subscribers: z.array(schemas.Subscriber) }),
    },
    async ({ caller }) => ({ subscribers: await caller.outbox().subscribers() }),
  ),
  route(
    {
      method: "GET",
      path: "/outbox/:subscriber",
      name: "listBacklog",
      summary: "List the events that a subscriber has not heard, the oldest first. For operators.",
      query: backlogQuery,
      returns: pageSchema(schemas.Delivery, z.string()),
    },
    async ({ caller, params, query }) =>
      readPage(
        query.limit,
        (limit) => caller.outbox().backlog(params.subscriber, { ...query, limit }),
        ({ id }) => id,
      ),
  ),
  route(
    {
      method: "POST",
      path: "/outbox/:subscriber/resend",
      name: "resendBacklog",
      summary: "Try a subscriber's backlog again now, or the part of it that the body picks. For operators.",
      body: deliveryFilterSchema,
      returns: counted,
    },
    async ({ caller, params, body }) => ({ count: await caller.outbox().resend(params.subscriber, body) }),
  ),
  route(
    {
      method: "POST",
      path: "/outbox/:subscriber/discard",
      name: "discardBacklog",
      summary: "Drop a subscriber's backlog for good, or the part of it that the body picks. For operators.",
      body: deliveryFilterSchema,
      returns: counted,
    },
    async ({ caller, params, body }) => ({ count: await caller.outbox().discard(params.subscriber, body) }),
  ),
  route(
    {
      method: "DELETE",
      path: "/outbox/:subscriber",
      name: "unsubscribe",
      summary: "Stop keeping the types that no running worker has, and drop their backlog. For operators.",
      returns: counted,
    },
    async ({ caller, params }) => ({ count: await caller.outbox().unsubscribe(params.subscriber) }),
  ),
];
