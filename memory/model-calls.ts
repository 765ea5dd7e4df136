import { setMaxListeners } from "node:events";
import pTimeout from "p-timeout";
import { messageOf } from "../protocol/errors.js";

/** How long a search may wait for a model. */
export interface Patience {
  timeoutMs: number;
  /** Does not wait for a backlog, for a model that is loading, or for one that has just failed. */
  hurried?: boolean;
  signal?: AbortSignal;
}

const REST_MS = 30_000;

export function statusOf(error: unknown): unknown {
  return error instanceof Error && "status" in error ? error.status : undefined;
}

/** Only the status of an HTTP error is told, because providers quote the key and the text in theirs. */
function describe(error: unknown): string {
  return statusOf(error) ? `HTTP ${statusOf(error)}` : messageOf(error);
}

/** The calls to a model that search can do without: each has a deadline, and an outage is told once. */
export class ModelCalls {
  private failedAt: number | undefined;
  private readonly closing = new AbortController();

  constructor(
    private readonly warningCode: string,
    private readonly warningFor: (cause: string) => string,
  ) {
    setMaxListeners(0, this.closing.signal);
  }

  /** Whether the model failed so lately that nobody in a hurry should wait for it. */
  get isResting(): boolean {
    return this.failedAt !== undefined && Date.now() - this.failedAt < REST_MS;
  }

  async make<T>(call: (signal: AbortSignal) => T | Promise<T>, timeoutMs: number, caller?: AbortSignal): Promise<T> {
    for (const signal of [this.closing.signal, caller]) signal?.throwIfAborted();
    const givenUp = new AbortController();
    const timed = pTimeout(Promise.resolve(call(givenUp.signal)), {
      milliseconds: timeoutMs,
      message: `No answer within ${timeoutMs} ms`,
      signal: caller,
    });
    return pTimeout(timed, { milliseconds: Infinity, signal: this.closing.signal }).catch((error) => {
      timed.clear();
      givenUp.abort(error);
      throw error;
    });
  }

  noteSuccess(): void {
    this.failedAt = undefined;
  }

  noteFailure(error: unknown): void {
    if (this.closing.signal.aborted) return;
    if (this.failedAt === undefined) process.emitWarning(this.warningFor(describe(error)), { code: this.warningCode });
    this.failedAt = Date.now();
  }

  close(): void {
    this.closing.abort();
  }
}
