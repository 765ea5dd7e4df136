import { z } from "zod";
import { providerSchema } from "../models/provider-options.js";
import type { ProviderOptions } from "../models/types.js";

export interface MemoryOptions {
  /** The model that extracts facts, often a cheaper one. Default: the assistant's. */
  model?: string;
  /** Default: the assistant's. */
  provider?: ProviderOptions;
  /** Passed to the provider when extracting. Default: none. */
  params?: Record<string, unknown>;
  /** The most that recalled memories may add to a request. 0 recalls nothing. Default: 1,000. */
  budgetTokens?: number;
  /** With `false`, turns stay searchable but no model is asked for facts. Default: true. */
  extract?: boolean;
  /** Added to the extracting model's instructions, such as "Never keep health details." */
  instructions?: string;
}

export const DEFAULT_BUDGET_TOKENS = 1000;

export const memoryOptionsSchema: z.ZodType<MemoryOptions> = z.strictObject({
  model: z.string().min(1).optional(),
  provider: providerSchema.optional(),
  params: z.record(z.string(), z.unknown()).optional(),
  budgetTokens: z.int().min(0).max(100_000).optional(),
  extract: z.boolean().optional(),
  instructions: z.string().optional(),
});
