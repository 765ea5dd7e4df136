import { z } from "zod";
import type { Usage } from "../protocol/usage.js";

/** Per million tokens, in any currency. */
export interface Price {
  input: number;
  output: number;
  /** Default: `input`. */
  cachedInput?: number;
  /** For tokens that are written to the cache. Default: 1.25 times `input`, as OpenAI and Anthropic charge. */
  cacheWrite?: number;
}

/** What one user or tenant may spend in a calendar day or month, in UTC, with all assistants together. */
export interface PeriodLimit {
  tokens?: number;
  cost?: number;
  /** Default: `day`. */
  period?: "day" | "month";
}

/** A limit is checked between model calls, so the call that crosses it is the last. */
export interface Budget {
  tokensPerTurn?: number;
  tokensPerSession?: number;
  costPerTurn?: number;
  costPerSession?: number;
  perUser?: PeriodLimit;
  /** It does not hold for a session without a tenant. */
  perTenant?: PeriodLimit;
  /** By model name. With them, usage has a `cost`. */
  prices?: Record<string, Price>;
}

const CACHE_WRITE_FACTOR = 1.25;

const limit = z.number().positive().optional();
const rate = z.number().nonnegative();

const periodLimit = z
  .strictObject({ tokens: limit, cost: limit, period: z.enum(["day", "month"]).optional() })
  .refine(({ tokens, cost }) => tokens ?? cost, "Give it tokens, cost or both")
  .optional();

export const budgetSchema: z.ZodType<Budget> = z.strictObject({
  tokensPerTurn: limit,
  tokensPerSession: limit,
  costPerTurn: limit,
  costPerSession: limit,
  perUser: periodLimit,
  perTenant: periodLimit,
  prices: z
    .record(
      z.string(),
      z.strictObject({ input: rate, output: rate, cachedInput: rate.optional(), cacheWrite: rate.optional() }),
    )
    .optional(),
});

export function withCost(usage: Usage, price: Price | undefined): Usage {
  if (!price) return usage;
  const { promptTokens, cachedTokens = 0, cacheWriteTokens = 0 } = usage;
  const input =
    Math.max(promptTokens - cachedTokens - cacheWriteTokens, 0) * price.input +
    cachedTokens * (price.cachedInput ?? price.input) +
    cacheWriteTokens * (price.cacheWrite ?? price.input * CACHE_WRITE_FACTOR);
  return { ...usage, cost: (input + usage.completionTokens * price.output) / 1e6 };
}

export function isSpent(budget: Budget, turn: Usage, session: Usage): boolean {
  return (
    turn.totalTokens >= (budget.tokensPerTurn ?? Infinity) ||
    session.totalTokens >= (budget.tokensPerSession ?? Infinity) ||
    (turn.cost ?? 0) >= (budget.costPerTurn ?? Infinity) ||
    (session.cost ?? 0) >= (budget.costPerSession ?? Infinity)
  );
}
