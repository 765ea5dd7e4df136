/** The median, the 95th percentile and the largest of some times, in seconds. */
export function spread(timesMs: number[]): string {
  const sorted = timesMs.toSorted((a, b) => a - b);
  const at = (share: number): string => ((sorted[Math.ceil(sorted.length * share) - 1] ?? NaN) / 1000).toFixed(1);
  return `median ${at(0.5)} s, p95 ${at(0.95)} s, longest ${at(1)} s`;
}
