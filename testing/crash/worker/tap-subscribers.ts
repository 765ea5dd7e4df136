import { randomBytes } from "node:crypto";
import type { EventHandler, EventHandlers, Webhook } from "../../../index.js";
import { DEFAULT_TASK_QUEUE } from "../../../protocol/signals.js";
import type { FromWorker } from "../notes.js";

/** Tells the kit of each event that a handler has heard, before the worker can take it out of the outbox. */
export function tapHandlers(handlers: EventHandlers): EventHandlers {
  const tap =
    (handler: EventHandler): EventHandler =>
    async (event, ctx) => {
      await handler(event, ctx);
      const { sessionId, cursor } = event;
      const message: FromWorker = {
        type: "heard",
        event: { subscriber: `onEvent:${DEFAULT_TASK_QUEUE}`, sessionId, cursor },
      };
      await new Promise((sent) => process.send?.(message, sent));
    };
  return Object.fromEntries(
    Object.entries(handlers).map(([type, handler]) => [type, handler && tap(handler as EventHandler)]),
  );
}

/** The same subscriptions, with the kit's receiver in place of the app's addresses and secrets. */
export function redirectWebhooks(webhooks: Webhook[], receiverUrl: string): Webhook[] {
  const secret = `whsec_${randomBytes(32).toString("base64")}`;
  return webhooks.map(({ events, name }, index) => {
    const subscriber = name ?? `webhook-${index + 1}`;
    return { name: subscriber, url: `${receiverUrl}/${subscriber}`, secret, events };
  });
}
