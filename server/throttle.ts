import { LRUCache } from "lru-cache";
import { EverloopError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";

const MINUTE_MS = 60_000;
const KNOWN_CALLERS = 100_000;
/** No user's id starts so. */
const STAFF = " ";

export interface RequestRates {
  /** For each caller who is confined to a user. */
  user: number;
  /** For the staff of each tenant, and for all other callers together. */
  operator: number;
}

export class TooManyRequests extends EverloopError {
  constructor(
    message: string,
    readonly retryAfterSeconds: number,
  ) {
    super("TOO_MANY_REQUESTS", message);
  }
}

/** Calls `onEnd` when the body has been read or dropped. It reads nothing ahead, so a slow reader stays cheap. */
function watchBody(body: ReadableStream<Uint8Array>, onEnd: () => void): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  reader.closed.then(onEnd, onEnd);
  let isCancelled = false;
  return new ReadableStream(
    {
      async pull(controller) {
        const { done, value } = await reader.read();
        if (isCancelled) return;
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel(reason) {
        isCancelled = true;
        return reader.cancel(reason);
      },
    },
    { highWaterMark: 0 },
  );
}

/** Bounds how fast each caller sends requests to this process, and how many a user keeps open. */
export class Throttle {
  /** When each caller's whole allowance will be back. Every request moves that on by its part of a minute. */
  private readonly refilledAt = new LRUCache<string, number>({ max: KNOWN_CALLERS });
  private readonly open = new Map<string, Set<Request>>();

  constructor(private readonly perMinute: RequestRates) {}

  /** @throws EverloopError `TOO_MANY_REQUESTS` */
  count({ userId, tenantId = "" }: { userId?: string; tenantId?: string }): void {
    const caller = userId ?? STAFF + tenantId;
    const rate = userId === undefined ? this.perMinute.operator : this.perMinute.user;
    const now = performance.now();
    const refilledAt = Math.max(now, this.refilledAt.get(caller) ?? now) + MINUTE_MS / rate;
    const earlyMs = Math.floor(refilledAt - now - MINUTE_MS);
    if (earlyMs > 0) {
      const seconds = Math.ceil(earlyMs / 1000);
      throw new TooManyRequests(`You may send ${rate} requests a minute. Try again in ${seconds} s.`, seconds);
    }
    this.refilledAt.set(caller, refilledAt);
  }

  /**
   * Counts a user's request as open until it is answered, or its stream of events has ended.
   * @throws EverloopError `TOO_MANY_REQUESTS`
   */
  async whileOpen(userId: string | undefined, request: Request, answer: () => Promise<Response>): Promise<Response> {
    if (userId === undefined) return answer();
    const open = this.open.get(userId) ?? new Set();
    if (open.size >= LIMITS.openRequests) {
      throw new TooManyRequests(`You have ${open.size} requests and streams open. Close some, and try again.`, 1);
    }
    this.open.set(userId, open.add(request));
    const close = (): void => {
      if (open.delete(request) && open.size === 0) this.open.delete(userId);
    };
    const response = await answer().catch((error) => {
      close();
      throw error;
    });
    const isStream = response.headers.get("content-type")?.startsWith("text/event-stream");
    if (!isStream || !response.body || request.signal.aborted) {
      close();
      return response;
    }
    request.signal.addEventListener("abort", close);
    return new Response(watchBody(response.body, close), response);
  }
}
