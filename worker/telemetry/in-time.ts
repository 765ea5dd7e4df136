import pTimeout from "p-timeout";

export const PATIENCE_MS = 2000;

/** What `work` resolves to, or `undefined` if it fails or takes longer than a probe or a scrape can wait. */
export function inTime<T>(work: Promise<T>): Promise<T | undefined> {
  return pTimeout(work, { milliseconds: PATIENCE_MS }).catch(() => undefined);
}
