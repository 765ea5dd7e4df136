export interface Usage {
  promptTokens: number;
  completionTokens: number;
  totalTokens: number;
  /** The part of `promptTokens` that came from the provider's cache. Absent when none did. */
  cachedTokens?: number;
  /** The part of `promptTokens` that the provider wrote to its cache. Absent when none was. */
  cacheWriteTokens?: number;
  /** The part of `completionTokens` spent on reasoning. Absent when none was. */
  reasoningTokens?: number;
  /** In the currency of `budget.prices`. Absent without prices. */
  cost?: number;
  /** Set when a provider sent no usage for some call, and Everloop counted it instead. */
  estimated?: true;
}

export const NO_USAGE: Usage = Object.freeze({ promptTokens: 0, completionTokens: 0, totalTokens: 0 });

/** What a model is called for. */
export type Purpose = "turn" | "summary" | "memory" | "strategy" | "title";

/** What a usage report can be grouped by. */
export const USAGE_KEYS = ["tenant", "user", "assistant", "model", "purpose", "day", "month"] as const;
export type UsageKey = (typeof USAGE_KEYS)[number];
