import { z } from "zod";

import { functionSchema, idSchema } from "../../conversation/validate.js";
import { LIMITS } from "../../protocol/limits.js";
import { Assistant, rateLimitsSchema, secretsSchema, timeoutSchema, timeSchema } from "../internals.js";
import type { ReplayCheck, ReplayOptions } from "./types.js";

const assistantSchema = z.instanceof(Assistant, { error: "Make it with createAssistant, from this copy of Everloop" });

export const assistantsSchema = z.array(assistantSchema).min(1);

export const optionsSchema = z.strictObject({
  assistant: idSchema.optional(),
  since: timeSchema,
  until: timeSchema,
  feedback: z
    .union([z.boolean(), z.strictObject({ minScore: z.number().optional(), maxScore: z.number().optional() })])
    .default(false),
  turnIds: z.array(idSchema).optional(),
  limit: z.int().min(1).optional(),
  compare: z.enum(["replies", "calls"]).default("replies"),
  judge: z.union([z.string().min(1), assistantSchema]).optional(),
  checks: z.record(z.string(), functionSchema<ReplayCheck>()).default({}),
  allowChanges: z.boolean().default(false),
  answer: functionSchema<ReplayOptions["answer"]>().optional(),
  secrets: secretsSchema.optional(),
  concurrency: z.int().min(1).max(64).default(4),
  rateLimits: rateLimitsSchema.default({}),
  hookTimeout: timeoutSchema.default(LIMITS.hookMs),
  onProgress: functionSchema<ReplayOptions["onProgress"]>().optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

export type Settings = z.output<typeof optionsSchema>;
