import type { EventHandler, EventHandlers } from "../../../index.js";
import type { FromWorker } from "../notes.js";

/** Tells the kit of each event that a handler has heard, before the worker can take it out of the outbox. */
export function tapHandlers(handlers: EventHandlers): EventHandlers {
  const tap =
    (handler: EventHandler): EventHandler =>
    async (event, ctx) => {
      await handler(event, ctx);
      const message: FromWorker = { type: "heard", event: { sessionId: event.sessionId, cursor: event.cursor } };
      await new Promise((sent) => process.send?.(message, sent));
    };
  return Object.fromEntries(
    Object.entries(handlers).map(([type, handler]) => [type, handler && tap(handler as EventHandler)]),
  );
}
