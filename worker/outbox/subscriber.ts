import type { OutboxEvent } from "../../protocol/outbox.js";

/** A worker's `onEvent` handlers, or one webhook. */
export interface Subscriber {
  name: string;
  types: string[];
  /** Rejects unless the event was heard. The error's message is stored and logged. */
  send(event: OutboxEvent, attempt: { attempt: number; signal: AbortSignal }): Promise<void>;
}

export class DeliveryError extends Error {
  constructor(
    message: string,
    /** How long the receiver has asked to be left alone. */
    readonly retryAfterMs: number = 0,
  ) {
    super(message);
  }
}
