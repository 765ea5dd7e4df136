import { z } from "zod";
import { EverloopError } from "../../protocol/errors.js";
import { runInputSchema } from "../ag-ui/input.js";
import { runEvents } from "../ag-ui/run.js";
import { turnFor } from "../ag-ui/turn-for.js";
import { eventStream, type Frame } from "../event-stream.js";
import { newId, type Route, route } from "../route.js";

export const agUiRoute: Route = route(
  {
    method: "POST",
    path: "/ag-ui/:assistant",
    name: "runAgent",
    summary: "Answer a thread's last user message in the AG-UI protocol",
    query: z.strictObject({ userId: newId.optional().describe("The user of a new thread.") }),
    body: runInputSchema,
    streams: z.looseObject({ type: z.string() }),
  },
  async ({ caller, params, query, body, request }) => {
    const message = body.messages.findLast(({ role }) => role === "user");
    if (!message) throw new EverloopError("INVALID_MESSAGE", "The run has no user message. Add one to messages.");
    const session = await caller.startSession(params.assistant, body.threadId, query.userId);
    for (const answer of body.resume ?? []) {
      const decision = answer.status === "resolved" ? answer.payload : undefined;
      await (decision?.approved
        ? session.approve(answer.interruptId, { asUser: caller.userId })
        : session.deny(answer.interruptId, decision?.reason, { asUser: caller.userId }));
    }
    const turn = await turnFor(session, body, message, caller);
    async function* frames(signal: AbortSignal): AsyncGenerator<Frame> {
      for await (const data of runEvents(caller, session, turn, body, signal)) yield { data };
    }
    return eventStream(request, frames, (failure) => ({ data: { type: "RUN_ERROR", ...failure } }));
  },
);
