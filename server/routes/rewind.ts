import { z } from "zod";
import { feedbackShape } from "../../client/feedback.js";
import type { RewindPreview, RewindResult, SentRequest } from "../../client/index.js";
import { idSchema } from "../../conversation/validate.js";
import { wholeNumber } from "../paging.js";
import { newId, type Route, route } from "../route.js";
import * as schemas from "../schemas.js";
import { accepted, message, resultOf, turnOf } from "./turns.js";

const call = z.object({ tool: z.string(), input: schemas.json });
const values = z.record(z.string(), z.unknown());

const Rewound: z.ZodType<RewindResult> = z.object({
  acted: z.array(call.extend({ compensated: z.boolean(), error: z.string().optional() })),
});

const Preview: z.ZodType<RewindPreview> = z.object({
  turnIds: z.array(z.string()),
  acted: z.array(call.extend({ undoable: z.boolean() })),
});

const ModelRequest: z.ZodType<SentRequest> = z.object({
  model: z.string(),
  messages: z.array(schemas.Message),
  tools: z.array(z.object({ name: z.string(), description: z.string(), parameters: values })),
  params: values,
  providerOptions: z.record(z.string(), values).optional(),
  hostedTools: z.array(z.string()).optional(),
  outputSchema: values.optional(),
  requireTool: z.boolean().optional(),
  incomplete: z.literal(true).optional(),
});

export const rewindRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/sessions/:id/turns/:turnId/rewind",
      name: "previewRewind",
      summary: "What a rewind to this turn would take back",
      returns: Preview,
    },
    async ({ caller, params }) => (await caller.session(params.id)).previewRewind(params.turnId),
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/turns/:turnId/rewind",
      name: "rewind",
      summary: "Take back this turn and all later ones, and wait until their calls are undone",
      returns: Rewound,
    },
    async ({ caller, params, request: { signal } }) => {
      const session = await caller.rewindable(await caller.usableSession(params.id));
      return session.rewind(params.turnId, { secrets: caller.secrets, signal });
    },
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/turns/:turnId/edit",
      name: "editTurn",
      summary: "Take back this turn and all later ones, and send another message",
      body: message.omit({ mode: true }),
      ...accepted,
    },
    async ({ caller, params, query, body: { id, schema, ...sent }, request }) => {
      const session = await caller.rewindable(await caller.usableSession(params.id));
      const turn = await session.edit(params.turnId, sent, { id, schema, ...caller.sendOptions });
      return query.wait ? resultOf(turn, request) : { id: turn.id };
    },
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/turns/:turnId/regenerate",
      name: "regenerateTurn",
      summary: "Take back this turn and all later ones, and answer its message again",
      body: z.strictObject({ id: newId.optional().describe("The new turn's.") }),
      ...accepted,
    },
    async ({ caller, params, query, body, request }) => {
      const session = await caller.rewindable(await caller.usableSession(params.id));
      const turn = await session.turn(params.turnId).regenerate({ ...body, ...caller.sendOptions });
      return query.wait ? resultOf(turn, request) : { id: turn.id };
    },
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/turns/:turnId/request",
      name: "getRequest",
      summary: "What the model was sent at one step. For operators, since it has the system message.",
      query: z.strictObject({ step: wholeNumber.optional().describe("Default: 0.") }),
      returns: ModelRequest,
    },
    async ({ caller, params, query }) =>
      (await caller.operatedSession(params.id)).turn(params.turnId).request(query.step),
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/turns/:turnId/feedback",
      name: "giveFeedback",
      summary: "Keep what someone thought of a turn",
      body: z.strictObject({
        ...feedbackShape,
        by: idSchema.optional().describe("A confined caller's is their user id."),
      }),
    },
    async ({ caller, params, body }) =>
      (await turnOf(caller, params)).feedback({ ...body, by: caller.userId ?? body.by }),
  ),
];
