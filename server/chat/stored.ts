// The stored conversation as the UI messages that `useChat` starts from.
import type { HistoryEntry, Session, Turn } from "../../client/index.js";
import { parseExact } from "../../conversation/exact-json.js";
import { bytesOf, callsOf, textOf } from "../../conversation/message.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import { idAt, messageIdOf, replyIdOf } from "./ids.js";
import { Reply } from "./reply.js";
import { filesOf, isTool, newCall, type Part, type UiMessage, userMessage, withResult } from "./ui-message.js";

export interface StoredChat {
  messages: UiMessage[];
  cursor: number;
  next: number | null;
}

/** A turn's messages, or in a history that was set, a user's message with all that answers it. */
type Exchange = [HistoryEntry, ...HistoryEntry[]];

async function* exchangesBackwards(session: Session, before: number | undefined): AsyncGenerator<Exchange> {
  let exchange: Exchange | undefined;
  for (
    let page = await session.historyPage({ before });
    page[0];
    page = await session.historyPage({ before: page[0].position })
  ) {
    for (const entry of page.toReversed()) {
      const isWhole = exchange?.[0].turnId === null && exchange[0].message.role === "user";
      if (exchange?.[0].turnId === entry.turnId && !isWhole) {
        exchange.unshift(entry);
      } else {
        if (exchange) yield exchange;
        exchange = [entry];
      }
    }
  }
  if (exchange) yield exchange;
}

/** For a reply that has no events. Its reasoning, approvals and hosted calls were only there. */
async function partsFromTranscript(exchange: Exchange, turn: Turn | undefined): Promise<Part[]> {
  const hasCalls = exchange.some(({ message }) => message.role === "tool");
  const steps = turn && hasCalls ? await turn.steps() : [];
  const parts: Part[] = [];
  for (const { message } of exchange) {
    if (message.role === "assistant") {
      parts.push({ type: "step-start" });
      if (message.content) parts.push({ type: "text", text: textOf(message.content), state: "done" });
      for (const { id, function: call } of callsOf(message)) {
        parts.push(newCall(call.name, id, parseExact(call.arguments) as Json));
      }
    } else if (message.role === "tool") {
      const index = parts.findLastIndex((part) => isTool(part) && part.toolCallId === message.tool_call_id);
      const call = parts[index];
      const isError = steps.some(({ callId, status }) => callId === message.tool_call_id && status === "failed");
      if (call && isTool(call)) parts[index] = withResult(call, message.content, isError);
      parts.push(...filesOf(message.content));
    }
  }
  return parts;
}

async function replyTo(session: Session, exchange: Exchange): Promise<UiMessage> {
  const [{ turnId, position }] = exchange;
  const turn = turnId === null ? undefined : session.turn(turnId);
  // Before the events, or a turn that ended in between would count as whole without its last text.
  const info = await turn?.info();
  const reply = turn && (await Reply.read(session.id, turn));
  const parts = reply?.hasStart ? [] : await partsFromTranscript(exchange, turn);
  if (!reply) return { id: replyIdOf(idAt(position)), role: "assistant", parts };
  if (info?.kind === "message" && info.status === "finished") reply.finish(await reply.turn.result());
  const { message } = reply;
  return {
    ...message,
    parts: [...parts, ...message.parts.filter(({ type }) => reply.hasStart || type === "source-url")],
  };
}

/** What Everloop tells the model in the user's role, such as a reminder, is left out. So are system messages. */
async function messagesOf(session: Session, exchange: Exchange): Promise<UiMessage[]> {
  const said = exchange.flatMap(({ message, source, turnId, position }, index) => {
    if (message.role !== "user" || source === "everloop") return [];
    return userMessage(index === 0 && turnId !== null ? messageIdOf(turnId) : idAt(position), message.content);
  });
  const reply = await replyTo(session, exchange);
  return reply.parts.length > 0 ? [...said, reply] : said;
}

async function queuedMessages(session: Session, limit: number): Promise<UiMessage[]> {
  return (await session.turns({ limit })).flatMap(({ id, status, message, dueAt }) =>
    status === "queued" && message && !dueAt ? userMessage(messageIdOf(id), message) : [],
  );
}

/** The newest `limit` exchanges, or those before a position. */
export async function readChat(session: Session, limit: number, before: number | undefined): Promise<StoredChat> {
  const { cursor, queued } = await session.info();
  // Before the transcript, so that a message that moves there meanwhile is seen in one or in both.
  const waiting = queued > 0 && before === undefined ? await queuedMessages(session, limit) : [];
  const pages: UiMessage[][] = [];
  let [bytes, oldest, next]: [number, number | null, number | null] = [0, null, null];
  for await (const exchange of exchangesBackwards(session, before)) {
    if (pages.length === limit || bytes >= LIMITS.pageBytes) {
      next = oldest;
      break;
    }
    pages.unshift(await messagesOf(session, exchange));
    bytes += exchange.reduce((sum, { message }) => sum + bytesOf(message.content), 0);
    oldest = exchange[0].position;
  }
  const messages = pages.flat();
  const shown = new Set(messages.map(({ id }) => id));
  return { messages: [...messages, ...waiting.filter(({ id }) => !shown.has(id))], cursor, next };
}
