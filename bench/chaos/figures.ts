export function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}

export function spread(timesMs: number[]): string {
  if (timesMs.length === 0) return "not measured";
  const sorted = timesMs.toSorted((a, b) => a - b);
  const at = (share: number): string => seconds(sorted[Math.ceil(sorted.length * share) - 1] ?? Number.NaN);
  return `median ${at(0.5)}, p95 ${at(0.95)}, longest ${at(1)}`;
}
