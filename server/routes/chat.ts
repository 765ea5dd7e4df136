import { z } from "zod";
import type { Session } from "../../client/index.js";
import { hasCode } from "../../protocol/errors.js";
import type { Caller } from "../access.js";
import { takeAnswers, takeMessage } from "../chat/act.js";
import { Reply } from "../chat/reply.js";
import { chatRequestSchema, contentOf, invalidMessage, subjectOf } from "../chat/request.js";
import { readChat } from "../chat/stored.js";
import { chatStream, streamOptions } from "../chat/stream.js";
import type { UiMessage } from "../chat/ui-message.js";
import { limit, wholeNumber } from "../paging.js";
import { newId, type Route, route } from "../route.js";

// A transport has one address, so both of its requests carry the same query.
const query = z.strictObject({
  userId: newId.optional().describe("The user of a new chat."),
  since: wholeNumber
    .optional()
    .describe("The cursor of the loaded messages. A reply that has ended since is resumed too."),
  ...streamOptions,
});
const chunk = z.looseObject({ type: z.string() });
const uiMessage = z.object({
  id: z.string(),
  role: z.enum(["user", "assistant"]),
  parts: z.array(chunk),
  metadata: z.unknown().optional(),
});

/** A page opens a chat before its first message makes the session. */
async function findSession(caller: Caller, id: string): Promise<Session | undefined> {
  try {
    return await caller.session(id);
  } catch (error) {
    if (hasCode(error, "SESSION_NOT_FOUND")) return undefined;
    throw error;
  }
}

/** The last turn that ended, if the page may not have its end, and then those that are open. */
async function repliesToResume(session: Session, since = Number.POSITIVE_INFINITY): Promise<Reply[]> {
  const { lastTurn, turn, queued } = await session.info();
  const last = lastTurn && (await Reply.read(session.id, session.turn(lastTurn.id)));
  const hasFailed = lastTurn?.outcome === "failed";
  const turns = queued > 0 ? await session.turns() : [];
  // Whichever was queued a moment ago, though it may have started or ended by now.
  const newest = turns.filter(({ kind, status }) => kind === "message" && status !== "scheduled").slice(-queued);
  const open = new Set([...(turn ? [turn.id] : []), ...newest.map(({ id }) => id)]);
  // An error would end the stream before the open turns.
  const isOwed = last?.hasStart && (hasFailed ? open.size === 0 : last.wasReset || last.cursor > since);
  const replies = last && isOwed && !open.has(last.turn.id) ? [last] : [];
  for (const id of open) replies.push(await Reply.read(session.id, session.turn(id)));
  return replies;
}

export const chatRoutes: Route[] = [
  route(
    {
      method: "POST",
      path: "/chat/:assistant",
      name: "chat",
      summary: "Answer a request of useChat with the AI SDK's UI message stream",
      query,
      body: chatRequestSchema,
      streams: chunk,
    },
    async ({ caller, params, query, body, request }) => {
      const message = subjectOf(body);
      const content = message.role === "user" ? contentOf(message) : undefined;
      if (!content && body.trigger === "regenerate-message") {
        throw invalidMessage("This reply answers no message of the user, so it cannot be regenerated. Send a new one.");
      }
      const session = await (content
        ? caller.startSession(params.assistant, body.id, query.userId)
        : caller.usableSession(body.id));
      const turn = await (content
        ? takeMessage(caller, session, body, message.id, content)
        : takeAnswers(caller, session, message));
      return chatStream(request, [await Reply.read(session.id, turn)], content ? [] : message.parts, query);
    },
  ),
  route(
    {
      method: "GET",
      path: "/chat/:assistant/:id",
      name: "loadChat",
      summary: "The stored conversation as the AI SDK's UI messages. A chat that has not begun has none",
      query: z.strictObject({
        limit: limit.describe("How many turns a page holds, from 1 to 500. Default: 50."),
        before: wholeNumber.optional().describe("The next of the page after."),
      }),
      returns: z.object({
        messages: z.array(uiMessage as z.ZodType as z.ZodType<UiMessage>),
        cursor: z.int().describe("Give it to the transport as since."),
        next: z.int().nullable().describe("Where the earlier messages end, or null if there are none."),
      }),
    },
    async ({ caller, params, query }) => {
      const session = await findSession(caller, params.id);
      return session ? readChat(session, query.limit, query.before) : { messages: [], cursor: 0, next: null };
    },
  ),
  route(
    {
      method: "GET",
      path: "/chat/:assistant/:id/stream",
      name: "resumeChat",
      summary: "The open reply from its start, or 204 if there is none",
      query,
      streams: chunk,
    },
    async ({ caller, params, query, request }) => {
      const session = await findSession(caller, params.id);
      const replies = session ? await repliesToResume(session, query.since) : [];
      return replies.length > 0 ? chatStream(request, replies, [], query) : new Response(null, { status: 204 });
    },
  ),
];
