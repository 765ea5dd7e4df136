import { z } from "zod";
import type { Turn } from "../../client/index.js";
import { idSchema } from "../../conversation/validate.js";
import { MODES } from "../../protocol/state.js";
import type { Caller } from "../access.js";
import { failureResponse } from "../failures.js";
import { pageSchema, rangeQuery, readRange, wholeNumber } from "../paging.js";
import { newId, type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

export const message = z.strictObject({
  text: z.string().default(""),
  // Never a path, which the client would read from this machine's disk.
  imageUrl: z
    .string()
    .trim()
    .regex(/^(https?:\/\/|data:image\/)/i, "Use an http(s) URL or a data URL of an image")
    .optional(),
  files: z
    .array(
      z.strictObject({
        name: z.string().optional(),
        mediaType: z.string().optional().describe("Default: from the bytes or the name."),
        data: z.string().describe("Base64, a data URL or an http(s) URL."),
      }),
    )
    .optional(),
  id: newId.optional().describe("A message is answered once per id, so a request with one is safe to repeat."),
  mode: z.enum(MODES).optional(),
  schema: z.record(z.string(), z.unknown()).optional().describe("A JSON Schema that the reply must meet."),
});

const waitQuery = z.strictObject({
  wait: z.stringbool().default(false).describe("With true, the answer is the turn's result."),
});
export const accepted = {
  query: waitQuery,
  returns: z.object({ id: z.string() }),
  status: 202,
  awaited: schemas.TurnResult,
};

/** A failure names the turn too, since the caller may have left its id to the server. */
export async function resultOf(turn: Turn, { signal }: Request): Promise<Response> {
  try {
    return Response.json(await turn.result({ signal }));
  } catch (error) {
    return signal.aborted ? new Response(null, { status: 499 }) : failureResponse(error, { id: turn.id });
  }
}

export async function turnOf(caller: Caller, { id, turnId }: { id: string; turnId: string }): Promise<Turn> {
  return (await caller.session(id)).turn(turnId);
}

export const turnRoutes: Route[] = [
  route(
    {
      method: "POST",
      path: "/sessions/:id/messages",
      name: "sendMessage",
      summary: "Send a message",
      body: message,
      ...accepted,
    },
    async ({ caller, params, query, body, request }) => {
      const session = await caller.usableSession(params.id);
      const sent = { text: body.text, imageUrl: body.imageUrl, files: body.files };
      const turn = await session.send(sent, {
        id: body.id,
        mode: body.mode,
        schema: body.schema,
        ...caller.sendOptions,
      });
      return query.wait ? resultOf(turn, request) : { id: turn.id };
    },
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/cancel",
      name: "cancelTurn",
      summary: "Stop the running turn, or the named one",
      body: z.strictObject({ turnId: idSchema.optional() }),
    },
    async ({ caller, params, body }) => (await caller.session(params.id)).cancel(body.turnId),
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/turns",
      name: "listTurns",
      summary: "The turns, oldest first, paged by sequence",
      query: rangeQuery,
      returns: pageSchema(schemas.Turn, z.int()),
    },
    async ({ caller, params, query }) => {
      const session = await caller.session(params.id);
      return readRange(
        query,
        (range) => session.turns(range),
        (turn) => turn.sequence,
      );
    },
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/turns/:turnId",
      name: "getTurn",
      summary: "A turn as it stands",
      returns: schemas.Turn,
    },
    async ({ caller, params }) => (await turnOf(caller, params)).info(),
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/turns/:turnId/result",
      name: "getResult",
      summary: "Wait for a turn's result",
      returns: schemas.TurnResult,
    },
    async ({ caller, params, request }) => resultOf(await turnOf(caller, params), request),
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/turns/:turnId/timeline",
      name: "getTimeline",
      summary: "A turn's model and tool calls with whole inputs and results, and its events other than text",
      query: z.object({
        offset: wholeNumber
          .optional()
          .describe("Gives one page of the steps that follow this many. It is empty after the last."),
      }),
      returns: z.object({ steps: z.array(schemas.Step), events: z.array(schemas.Event) }),
    },
    async ({ caller, params, query }) => {
      const turn = await turnOf(caller, params);
      const [steps, events] = await Promise.all([turn.steps(query), turn.pastEvents()]);
      return { steps, events: events.filter(({ type }) => type !== "text.delta") };
    },
  ),
  route(
    {
      method: "POST",
      path: "/sessions/:id/turns/:turnId/retry",
      name: "retryTurn",
      summary: "Have a failed turn go on from its last finished step",
      ...accepted,
    },
    async ({ caller, params, query, request }) => {
      const turn = await (await caller.usableSession(params.id)).turn(params.turnId).retry({ secrets: caller.secrets });
      return query.wait ? resultOf(turn, request) : { id: turn.id };
    },
  ),
];
