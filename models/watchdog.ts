import type { ProviderOptions } from "./types.js";

export type Deadlines = Required<NonNullable<ProviderOptions["timeouts"]>>;

// The first event may come at once, and a reasoning model may then be silent for minutes.
const IDLE_MS = 300_000;

export function deadlinesOf(provider: ProviderOptions | undefined, defaultIdleMs: number = IDLE_MS): Deadlines {
  const { firstChunkMs = 300_000, idleMs = defaultIdleMs, totalMs = 1_800_000 } = provider?.timeouts ?? {};
  return { firstChunkMs, idleMs, totalMs };
}

/** Ends a request when its caller aborts or a deadline passes. */
export class Watchdog implements Disposable {
  private readonly connection = new AbortController();
  private readonly total: NodeJS.Timeout;
  private silence: NodeJS.Timeout;
  readonly signal: AbortSignal = this.connection.signal;
  readonly hangUp = (): void => this.connection.abort(this.caller.reason);

  constructor(
    private readonly deadlines: Deadlines,
    private readonly caller: AbortSignal,
  ) {
    caller.throwIfAborted();
    caller.addEventListener("abort", this.hangUp);
    this.total = this.timer(deadlines.totalMs, "The reply was not finished after", "totalMs");
    this.silence = this.timer(deadlines.firstChunkMs, "The reply had not started after", "firstChunkMs");
  }

  /** The model has shown that it lives. `waitMs` shortens the wait for its next sign. */
  heard(waitMs: number = Number.POSITIVE_INFINITY): void {
    clearTimeout(this.silence);
    if (!this.signal.aborted) {
      this.silence = this.timer(Math.min(waitMs, this.deadlines.idleMs), "The reply stalled for", "idleMs");
    }
  }

  /** For code of others, which may ignore its signal. When it fails, the request is ended too. */
  async guard<T>(work: () => PromiseLike<T>): Promise<T> {
    try {
      return await new Promise<T>((resolve, reject) => {
        this.signal.addEventListener("abort", () => reject(this.signal.reason));
        Promise.resolve(work()).then(resolve, reject);
      });
    } catch (error) {
      this.hangUp();
      throw error;
    }
  }

  [Symbol.dispose](): void {
    clearTimeout(this.total);
    clearTimeout(this.silence);
    this.caller.removeEventListener("abort", this.hangUp);
  }

  private timer(ms: number, problem: string, setting: keyof Deadlines): NodeJS.Timeout {
    const expire = (): void =>
      this.connection.abort(new Error(`${problem} ${ms / 1000} s (provider.timeouts.${setting}).`));
    return setTimeout(expire, ms);
  }
}
