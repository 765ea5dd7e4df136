import { z } from "zod";
import type { ModelChoice, ModelTarget, ProviderOptions } from "../models/types.js";
import { inheriting, modelSchema, settingsShape } from "./targets.js";

export interface MemoryOptions {
  /** The model that extracts facts, often a cheaper one. Default: the assistant's. */
  model?: ModelChoice;
  /** Default: the assistant's. */
  provider?: ProviderOptions;
  /** Passed to the provider when extracting. Default: none. */
  params?: Record<string, unknown>;
  /** Passed to an AI SDK model or a `Model` when extracting. Default: none. */
  providerOptions?: ModelTarget["providerOptions"];
  /** The most that recalled memories may add to a request. 0 recalls nothing. Default: 1,000. */
  budgetTokens?: number;
  /** With `false`, turns stay searchable but no model is asked for facts. Default: true. */
  extract?: boolean;
  /** Added to the extracting model's instructions, such as "Never keep health details." */
  instructions?: string;
}

export const DEFAULT_BUDGET_TOKENS = 1000;

export const memoryOptionsSchema: z.ZodType<MemoryOptions> = z.strictObject({
  model: modelSchema.optional(),
  ...settingsShape,
  budgetTokens: z.int().min(0).max(100_000).optional(),
  extract: z.boolean().optional(),
  instructions: z.string().optional(),
});

/** The assistant's own params stay out: its max_tokens or stop would cut the JSON short. */
export function memoryTargetOf(
  first: ModelTarget,
  { model, provider, params, providerOptions }: MemoryOptions,
): ModelTarget {
  return inheriting(first, { model: model ?? first.model, provider, params, providerOptions });
}
