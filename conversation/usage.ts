import type { Usage } from "../protocol/usage.js";

export function addUsage(a: Usage, b: Usage): Usage {
  const sum: Usage = {
    promptTokens: a.promptTokens + b.promptTokens,
    completionTokens: a.completionTokens + b.completionTokens,
    totalTokens: a.totalTokens + b.totalTokens,
  };
  for (const key of ["cachedTokens", "cacheWriteTokens", "reasoningTokens", "cost"] as const) {
    const total = (a[key] ?? 0) + (b[key] ?? 0);
    if (total > 0) sum[key] = total;
  }
  if (a.estimated || b.estimated) sum.estimated = true;
  return sum;
}
