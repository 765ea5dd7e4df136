import { z } from "zod";
import type { Session, Turn } from "../../client/index.js";
import { textOf } from "../../conversation/message.js";
import { EverloopError, hasCode } from "../../protocol/errors.js";
import type { Caller } from "../access.js";
import { contentOf, historyOf, type RunInput, runInputSchema, type ThreadMessage } from "../ag-ui/input.js";
import { isForFrontEnd, runEvents } from "../ag-ui/run.js";
import { eventStream, type Frame } from "../event-stream.js";
import { newId, type Route, route } from "../route.js";

/** The turn of the thread's last user message: a new one, or the one that an earlier run began. */
async function turnFor(
  session: Session,
  input: RunInput,
  message: ThreadMessage,
  { secrets, sendOptions }: Caller,
): Promise<Turn> {
  const content = contentOf(message);
  const turn = session.turn(message.id);
  const known = await turn.info().catch((error) => {
    if (!hasCode(error, "TURN_NOT_FOUND")) throw error;
  });
  // Not sent again, because the front end's context may have changed since, which would be a conflict.
  const isSame = input.resume?.length || textOf(known?.message ?? null) === textOf(content);
  if (known && isSame) return known.status === "failed" ? turn.retry({ secrets }) : turn;

  const before = input.messages.slice(0, input.messages.indexOf(message));
  const { cursor, pendingCalls } = await session.info();
  const earlier = before.length > 0 && cursor === 0 ? historyOf(before) : [];
  if (earlier.length > 0) await session.setHistory(earlier);
  const context = input.context?.map(({ description, value }) => `${description}: ${value}`).join("\n");
  // The front end has gone on without answering its call, so the turn that waits for it would never end.
  const mode = pendingCalls.some(isForFrontEnd) ? "interrupt" : "queue";
  return session.send(content, { id: message.id, mode, context, frontendTools: input.tools, ...sendOptions });
}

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
