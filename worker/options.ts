import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { z } from "zod";
import { Assistant } from "../assistant/assistant.js";
import { type Duration, timeoutSchema } from "../assistant/define-tool.js";
import { type ClientOptions, clientOptionsSchema } from "../client/link.js";
import { retentionTimeSchema } from "../client/session-details.js";
import { durationSchema } from "../conversation/duration.js";
import { functionSchema, validate } from "../conversation/validate.js";
import { LIMITS } from "../protocol/limits.js";
import {
  type EventHandlers,
  type OutboxOptions,
  onEventSchema,
  outboxOptionsSchema,
  type Webhook,
  webhooksSchema,
} from "./outbox/options.js";
import { type RateLimit, rateLimitsSchema } from "./rate-limits.js";
import { LOG_LEVELS, type LogEntry, type LogLevel } from "./telemetry/log.js";

/** Each is off until it is set, and holds for the whole database. Give every worker the same. */
export interface RetentionOptions {
  /** Erases a session that has no `ttl` of its own after this long without a change. `EVERLOOP_SESSION_TTL`. */
  ttl?: Duration;
  /** Prunes older events. Histories, results and usage stay. `EVERLOOP_EVENT_TTL`. */
  events?: Duration;
  /** Ends a workflow that has been idle this long. The next message starts it again. `EVERLOOP_IDLE_WORKFLOW_TTL`. */
  idleWorkflows?: Duration;
}

export interface EverloopOptions extends ClientOptions {
  assistants: Assistant[];
  /** Model calls and tool calls that this worker runs at once. `EVERLOOP_CONCURRENCY`; default 500. */
  concurrency?: number;
  /** How long running steps may take to finish when the worker stops. `EVERLOOP_DRAIN_TIMEOUT`; default 10 s. */
  drainTimeout?: Duration;
  /** For a hook, a tools function, a `needsApproval` rule or a refinement. `EVERLOOP_HOOK_TIMEOUT`; default 60 s. */
  hookTimeout?: Duration;
  /** Temporal's activity interceptors, which wrap every attempt of every step. */
  activityInterceptors?: ActivityInterceptorsFactory[];
  /** For all workers together, by model. `"*"` applies to each other model. `EVERLOOP_RATE_LIMITS`, as JSON. */
  rateLimits?: Record<string, RateLimit>;
  /**
   * Called for these events of every session: at least once, and in order for each session.
   * @example
   * await startEverloop({
   *   assistants: [assistant],
   *   onEvent: { "approval.requested": ({ sessionId, approval }) => console.log(sessionId, approval.tool) },
   * });
   */
  onEvent?: EventHandlers;
  /** Addresses that get events as signed requests, with the same promises as `onEvent`. */
  webhooks?: Webhook[];
  /** How handlers and webhooks are tried. */
  outbox?: OutboxOptions;
  retention?: RetentionOptions;
  /** `EVERLOOP_LOG_LEVEL`; default `warn`. */
  logLevel?: LogLevel;
  /** `EVERLOOP_LOG_FORMAT`; default `text`. */
  logFormat?: "text" | "json";
  /** Gets the log's entries in place of standard error. */
  onLog?: (entry: LogEntry) => void;
  /** Serves `/metrics`, `/healthz` and `/readyz`. 0 picks a free port. `EVERLOOP_MONITOR_PORT`; default none. */
  monitorPort?: number;
  /** `EVERLOOP_MONITOR_HOST`; default `127.0.0.1`. */
  monitorHost?: string;
  /** Whether spans carry messages, and tools' input and results. `EVERLOOP_TRACE_CONTENT`; default false. */
  traceContent?: boolean;
}

const lowerCase = z.string().toLowerCase();
// Seconds that were taken for milliseconds would erase a thousand times too soon.
const withUnit = z.string().regex(/[a-z]$/i, 'Give a unit, as in "30 days"');
const number = z.coerce.number("Expected a number");
const json = z.string().transform((text, ctx): unknown => {
  try {
    return JSON.parse(text);
  } catch {
    ctx.addIssue('Expected JSON, such as {"*":{"requestsPerMinute":500}}');
    return z.NEVER;
  }
});

/** An option that falls back on a variable, whose text `read` converts, and then on `standard`. */
function setting<T, Standard extends T | undefined>(
  schema: z.ZodType<T>,
  variable: string,
  read: z.ZodType,
  standard: Standard,
): z.ZodType<T | Standard> {
  const fromVariable = (): T | undefined =>
    validate(read.pipe(schema).optional(), process.env[variable]?.trim() || undefined, "INVALID_SETTINGS", variable);
  return schema.optional().transform((given) => given ?? fromVariable() ?? standard);
}

export const everloopOptionsSchema = clientOptionsSchema.extend({
  assistants: z
    .array(z.instanceof(Assistant, { error: "Make it with createAssistant, from this copy of Everloop" }))
    .refine((all) => {
      const names = all.flatMap((assistant) => assistant.names);
      return new Set(names).size === names.length;
    }, "Give each assistant its own name, and former names that no other has"),
  concurrency: setting(z.int().min(1), "EVERLOOP_CONCURRENCY", number, 500),
  drainTimeout: setting(durationSchema, "EVERLOOP_DRAIN_TIMEOUT", z.string(), 10_000),
  hookTimeout: setting(timeoutSchema, "EVERLOOP_HOOK_TIMEOUT", z.string(), LIMITS.hookMs),
  activityInterceptors: z.array(functionSchema<ActivityInterceptorsFactory>()).default([]),
  rateLimits: setting(rateLimitsSchema, "EVERLOOP_RATE_LIMITS", json, {}),
  onEvent: onEventSchema.prefault({}),
  webhooks: webhooksSchema.default([]),
  outbox: outboxOptionsSchema.prefault({}),
  retention: z
    .strictObject({
      ttl: setting(retentionTimeSchema, "EVERLOOP_SESSION_TTL", withUnit, undefined),
      events: setting(retentionTimeSchema, "EVERLOOP_EVENT_TTL", withUnit, undefined),
      idleWorkflows: setting(retentionTimeSchema, "EVERLOOP_IDLE_WORKFLOW_TTL", withUnit, undefined),
    })
    .prefault({ ttl: undefined, events: undefined, idleWorkflows: undefined }),
  logLevel: setting(z.enum(LOG_LEVELS), "EVERLOOP_LOG_LEVEL", lowerCase, "warn"),
  logFormat: setting(z.enum(["text", "json"]), "EVERLOOP_LOG_FORMAT", lowerCase, "text"),
  onLog: functionSchema<(entry: LogEntry) => void>().optional(),
  monitorPort: setting(z.int().min(0).max(65_535), "EVERLOOP_MONITOR_PORT", number, undefined),
  monitorHost: setting(z.string().min(1), "EVERLOOP_MONITOR_HOST", z.string(), "127.0.0.1"),
  traceContent: setting(z.boolean(), "EVERLOOP_TRACE_CONTENT", z.stringbool(), false),
});

export type WorkerSettings = z.output<typeof everloopOptionsSchema>;
