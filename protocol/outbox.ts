import type { SessionEvent } from "./events.js";

/** Their rows are merged or taken back while a model call runs, so they cannot be delivered later. */
export const STREAMED_TYPES = ["text.delta", "text.reset", "reasoning.delta"] as const;

/** The types of event that handlers and webhooks can subscribe to. */
export type OutboxEventType = Exclude<SessionEvent["type"], (typeof STREAMED_TYPES)[number]>;

// An object, so that the compiler asks for each new type.
export const OUTBOX_EVENT_TYPES = Object.keys({
  "approval.decided": true,
  "approval.requested": true,
  "assistant.changed": true,
  "background.finished": true,
  "background.started": true,
  "call.requested": true,
  "call.settled": true,
  "context.compacted": true,
  "delegate.progressed": true,
  "delegate.started": true,
  "feedback.given": true,
  "file.deleted": true,
  "file.written": true,
  "history.edited": true,
  "loop.advanced": true,
  "memory.failed": true,
  "memory.recalled": true,
  "memory.updated": true,
  "message.joined": true,
  "message.received": true,
  "model.finished": true,
  "model.retried": true,
  "reminder.scheduled": true,
  "reply.sent": true,
  "session.paused": true,
  "session.resumed": true,
  "session.updated": true,
  "tool.finished": true,
  "tool.progressed": true,
  "tool.retried": true,
  "tool.rewound": true,
  "tool.started": true,
  "turn.failed": true,
  "turn.finished": true,
  "turn.started": true,
  "warning.raised": true,
} satisfies Record<OutboxEventType, true>) as OutboxEventType[];

interface Envelope {
  /** The same at every attempt and for every subscriber. Use it to recognise a repeat. */
  id: string;
  /** The session at the top of the chain, also when a delegate's task caused the event. */
  sessionId: string;
  userId: string;
  /** The session's, unless the event names an assistant itself. */
  assistant: string;
}

/** An event that is about a delegate names it as `delegate`, since `sessionId` is taken. */
type Enveloped<Event> = Envelope & (Event extends { sessionId: string } ? Event & { delegate: string } : Event);

/** An event as `session.events()` gives it, with its id and its session. */
export type OutboxEvent<Type extends OutboxEventType = OutboxEventType> = Enveloped<
  Extract<SessionEvent, { type: Type }>
>;
