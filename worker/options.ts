import { z } from "zod";
import { Assistant } from "../activities/assistant.js";
import { type Duration, durationSchema } from "../activities/tools/define-tool.js";
import { type ClientOptions, clientOptionsSchema } from "../client/link.js";

export interface EverloopOptions extends ClientOptions {
  assistants: Assistant[];
  /** Model calls and tool calls that this worker runs at once. Default: 500. */
  concurrency?: number;
  /** How long `close()` lets running steps finish before it leaves them to another worker. Default: 10 s. */
  drainTimeout?: Duration;
}

export const everloopOptionsSchema = clientOptionsSchema.extend({
  assistants: z
    .array(z.instanceof(Assistant, { error: "Make it with createAssistant, from this copy of Everloop" }))
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "Give each assistant its own name"),
  concurrency: z.int().min(1).default(500),
  drainTimeout: durationSchema.default(10_000),
});

export type WorkerSettings = z.output<typeof everloopOptionsSchema>;
