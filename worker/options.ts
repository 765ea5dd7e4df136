import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { z } from "zod";
import { Assistant } from "../activities/assistant.js";
import { type Duration, durationSchema } from "../activities/tools/define-tool.js";
import { type ClientOptions, clientOptionsSchema } from "../client/link.js";
import { functionSchema } from "../conversation/validate.js";

export interface EverloopOptions extends ClientOptions {
  assistants: Assistant[];
  /** Model calls and tool calls that this worker runs at once. Default: 500. */
  concurrency?: number;
  /** How long `close()` lets running steps finish before it leaves them to another worker. Default: 10 s. */
  drainTimeout?: Duration;
  /** Temporal's activity interceptors, which wrap every attempt of every step. */
  activityInterceptors?: ActivityInterceptorsFactory[];
}

export const everloopOptionsSchema = clientOptionsSchema.extend({
  assistants: z
    .array(z.instanceof(Assistant, { error: "Make it with createAssistant, from this copy of Everloop" }))
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "Give each assistant its own name"),
  concurrency: z.int().min(1).default(500),
  drainTimeout: durationSchema.default(10_000),
  activityInterceptors: z.array(functionSchema<ActivityInterceptorsFactory>()).default([]),
});

export type WorkerSettings = z.output<typeof everloopOptionsSchema>;
