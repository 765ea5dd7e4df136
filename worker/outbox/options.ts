import { z } from "zod";
import { type Duration, timeoutSchema } from "../../assistant/define-tool.js";
import type { Client } from "../../client/client.js";
import { digestOf } from "../../conversation/ids.js";
import { functionSchema } from "../../conversation/validate.js";
import { LIMITS } from "../../protocol/limits.js";
import { OUTBOX_EVENT_TYPES, type OutboxEvent, type OutboxEventType, STREAMED_TYPES } from "../../protocol/outbox.js";

export interface EventContext {
  /** From 1. */
  attempt: number;
  /** Aborts at `outbox.timeout`, and when a stopping worker's `drainTimeout` runs out. */
  signal: AbortSignal;
  /** A client on the worker's own connections. */
  client: Omit<Client, "close" | typeof Symbol.asyncDispose>;
}

/** The event counts as heard once this returns. If it throws, it is called again later. */
export type EventHandler<Type extends OutboxEventType = OutboxEventType> = (
  event: OutboxEvent<Type>,
  ctx: EventContext,
) => unknown;

export type EventHandlers = { [Type in OutboxEventType]?: EventHandler<Type> };

export interface Webhook {
  /** A user and password in it are sent as Basic authorization. */
  url: string | URL;
  /** `whsec_` and a key in base64. While you change it, give both, and each request is signed with each. */
  secret: string | string[];
  /** Default: every type. */
  events?: OutboxEventType[];
  /** What its backlog is kept under, so that `url` can change. Default: its host, and a digest of `url`. */
  name?: string;
}

export interface OutboxOptions {
  /** For one attempt. Default: 30 s. */
  timeout?: Duration;
  /** The delay doubles after each failure. Default: 150 attempts, from 1 s up to 10 min apart, which last about a day. */
  retry?: { maxAttempts?: number; initialDelay?: Duration; maxDelay?: Duration };
  /** The sessions that this worker serves at once, for each subscriber. Default: 32. */
  concurrency?: number;
}

function refusalOf(type: unknown): string {
  return (STREAMED_TYPES as readonly unknown[]).includes(type)
    ? `"${type}" is streamed, so nothing can subscribe to it. Read it from session.events(), or subscribe to "turn.finished"`
    : `No event is named ${JSON.stringify(type)}. Use one of: ${OUTBOX_EVENT_TYPES.join(", ")}`;
}

const eventType = z.enum(OUTBOX_EVENT_TYPES, { error: ({ input }) => refusalOf(input) });

export const onEventSchema = z
  .record(z.string(), functionSchema<EventHandler>().optional(), "Expected an object with a function for each type")
  .transform((handlers, ctx) => {
    for (const type of Object.keys(handlers)) if (!eventType.safeParse(type).success) ctx.addIssue(refusalOf(type));
    return new Map(Object.entries(handlers).flatMap(([type, handler]) => (handler ? [[type, handler] as const] : [])));
  });

// No message quotes an address or a secret.
const address = z.preprocess(
  (url) => (url instanceof URL ? url.href : url),
  z.url({ protocol: /^https?$/, error: "Use an http or https address" }).transform((url) => new URL(url)),
);

const SECRET_FORM = `Use "whsec_" and at least ${LIMITS.shortestWebhookKeyBytes} bytes in base64, such as the output of "openssl rand -base64 32"`;
const key = z
  .string(SECRET_FORM)
  .transform((secret) => secret.trim().replace(/^whsec_/, ""))
  .pipe(z.base64(SECRET_FORM))
  .transform((text) => Buffer.from(text, "base64"))
  .refine((bytes) => bytes.length >= LIMITS.shortestWebhookKeyBytes, SECRET_FORM);

/** A path or a query can be the receiver's secret. A changed password keeps the name. */
function nameFor({ hostname, origin, pathname, search }: URL): string {
  return `${hostname.slice(0, 100)}:${digestOf(origin, pathname, search).slice(0, 8)}`;
}

const webhookSchema = z
  .strictObject({
    url: address,
    secret: z.preprocess((secret) => [secret].flat(), z.array(key).min(1, SECRET_FORM)),
    events: z.array(eventType).min(1, "Name a type, or leave events out to hear all").default(OUTBOX_EVENT_TYPES),
    name: z
      .string()
      .regex(
        /^(?!onEvent:)\w[\w.:-]{0,119}$/,
        'Use up to 120 letters, digits and _ . : -, not starting with "onEvent:"',
      )
      .optional(),
  })
  .transform(({ url, secret, events, name }) => ({
    url,
    keys: secret,
    types: [...new Set(events)],
    name: name ?? nameFor(url),
  }));

export const webhooksSchema = z.array(webhookSchema).transform((webhooks, ctx) => {
  if (new Set(webhooks.map(({ name }) => name)).size < webhooks.length) {
    ctx.addIssue("Two have the same address or name. Join their events, or give each its own name");
  }
  return webhooks;
});

export const outboxOptionsSchema = z.strictObject({
  timeout: timeoutSchema.default(30_000),
  retry: z
    .strictObject({
      maxAttempts: z.int().min(1).default(150),
      initialDelay: timeoutSchema.default(1000),
      maxDelay: timeoutSchema.default(600_000),
    })
    .prefault({}),
  concurrency: z.int().min(1).max(LIMITS.outboxConcurrency).default(32),
});

export type WebhookSettings = z.output<typeof webhookSchema>;
export type OutboxSettings = z.output<typeof outboxOptionsSchema>;
