import { z } from "zod";
import type { Session } from "../../client/index.js";
import { cursorExpired } from "../../client/watch.js";
import { validate } from "../../conversation/validate.js";
import { EverloopError } from "../../protocol/errors.js";
import { eventStream, type Frame } from "../event-stream.js";
import { wholeNumber } from "../paging.js";
import { type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

const cursor = wholeNumber.pipe(z.number().min(0));
const query = z.strictObject({
  after: cursor
    .optional()
    .describe("Resumes after this cursor. Default: the start. A Last-Event-ID header wins over it."),
});

/** A turn's events are those after `turnStart`. */
async function startOf(
  session: Session,
  request: Request,
  given: number | undefined,
  turnStart?: number,
): Promise<number | undefined> {
  const header = request.headers.get("last-event-id");
  const after = header ? validate(cursor, header, "INVALID_ARGUMENT", "Last-Event-ID") : given;
  if (after === undefined && turnStart === undefined) return undefined;
  const { cursor: newest, prunedUpTo = 0 } = await session.info();
  if (Math.max(after ?? 0, turnStart ?? 0) < prunedUpTo) throw cursorExpired(prunedUpTo);
  if ((after ?? 0) <= newest) return after;
  // It comes from an erased session of the same id. Its reader would hear nothing, and never learn why.
  throw new EverloopError("INVALID_ARGUMENT", `This session has not reached the cursor ${after}. Start again from 0.`);
}

function streamEvents(request: Request, source: Pick<Session, "events">, after: number | undefined): Response {
  async function* frames(signal: AbortSignal): AsyncGenerator<Frame> {
    for await (const event of source.events({ after, signal })) yield { id: event.cursor, data: event };
  }
  return eventStream(request, frames, (error) => ({ event: "error", data: { error } }));
}

export const eventRoutes: Route[] = [
  route(
    {
      method: "GET",
      path: "/sessions/:id/events",
      name: "streamSession",
      summary: "A session's events, past and future",
      query,
      streams: schemas.Event,
    },
    async ({ caller, params, query, request }) => {
      const session = await caller.session(params.id);
      return streamEvents(request, session, await startOf(session, request, query.after));
    },
  ),
  route(
    {
      method: "GET",
      path: "/sessions/:id/turns/:turnId/events",
      name: "streamTurn",
      summary: "One turn's events, up to its end",
      query,
      streams: schemas.Event,
    },
    async ({ caller, params, query, request }) => {
      const session = await caller.session(params.id);
      const turn = session.turn(params.turnId);
      // An unknown turn is a 404, and not an error within a stream.
      const { sequence } = await turn.info();
      return streamEvents(request, turn, await startOf(session, request, query.after, sequence - 1));
    },
  ),
];
