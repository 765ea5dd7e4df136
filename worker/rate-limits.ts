import { z } from "zod";
import { isWithinShare } from "../activities/step/fair-share.js";
import { weighMessage, weighText } from "../conversation/tokens.js";
import { type Generation, type GenerationRequest, modelNameOf } from "../models/types.js";

export interface RateLimit {
  requestsPerMinute?: number;
  /** Prompt and completion together. */
  tokensPerMinute?: number;
  concurrentRequests?: number;
}

const limit = z.int().min(1).optional();
export const rateLimitsSchema: z.ZodType<Record<string, RateLimit>> = z.record(
  z.string(),
  z.strictObject({ requestsPerMinute: limit, tokensPerMinute: limit, concurrentRequests: limit }),
);

const MINUTE_MS = 60_000;

interface Ticket {
  userId: string;
  tokens: number;
  sentAt: number;
}

type Use = Record<keyof RateLimit, number>;

const KINDS = ["requestsPerMinute", "tokensPerMinute", "concurrentRequests"] as const;
const noUse = (): Use => ({ requestsPerMinute: 0, tokensPerMinute: 0, concurrentRequests: 0 });

/** What is in use of one model's limits: in all, and by each user. */
class Tally {
  readonly total = noUse();
  private readonly users = new Map<string, Use>();

  of(userId: string): Use {
    return this.users.get(userId) ?? noUse();
  }

  add(userId: string, more: Partial<Use>): void {
    const use = this.of(userId);
    for (const kind of KINDS) {
      use[kind] += more[kind] ?? 0;
      this.total[kind] += more[kind] ?? 0;
    }
    if (KINDS.some((kind) => use[kind] > 0)) this.users.set(userId, use);
    else this.users.delete(userId);
  }
}

/** One model's calls. The user who has had least goes next, and each user's calls go in the order in which they came. */
class Gate {
  private readonly waiting = new Map<Ticket, () => void>();
  private readonly lastMinute = new Set<Ticket>();
  private readonly used = new Tally();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly share: (kind: keyof RateLimit) => number) {}

  async pass(ticket: Ticket, signal: AbortSignal, call: () => Promise<Generation>): Promise<Generation> {
    await this.enter(ticket, signal);
    try {
      const generation = await call();
      const tokens = generation.usage.totalTokens;
      if (this.lastMinute.has(ticket)) this.used.add(ticket.userId, { tokensPerMinute: tokens - ticket.tokens });
      ticket.tokens = tokens;
      return generation;
    } finally {
      this.used.add(ticket.userId, { concurrentRequests: -1 });
      this.admit();
    }
  }

  admit(): void {
    clearTimeout(this.timer);
    const now = performance.now();
    for (const ticket of this.lastMinute) {
      if (now - ticket.sentAt < MINUTE_MS) break;
      this.lastMinute.delete(ticket);
      this.used.add(ticket.userId, { requestsPerMinute: -1, tokensPerMinute: -ticket.tokens });
    }
    for (let ticket = this.next(); ticket && this.hasRoomFor(ticket); ticket = this.next()) {
      this.lastMinute.add(Object.assign(ticket, { sentAt: now }));
      this.used.add(ticket.userId, { requestsPerMinute: 1, tokensPerMinute: ticket.tokens, concurrentRequests: 1 });
      this.waiting.get(ticket)?.();
      this.waiting.delete(ticket);
    }
    const [oldest] = this.lastMinute;
    if (oldest && this.waiting.size > 0) this.timer = setTimeout(() => this.admit(), oldest.sentAt + MINUTE_MS - now);
  }

  private next(): Ticket | undefined {
    let [next, least]: [Ticket | undefined, number] = [undefined, Number.POSITIVE_INFINITY];
    for (const ticket of this.waiting.keys()) {
      const use = this.used.of(ticket.userId);
      const largestPart = Math.max(...KINDS.map((kind) => use[kind] / this.share(kind)));
      if (largestPart >= least) continue;
      if (KINDS.every((kind) => isWithinShare(use[kind], this.share(kind) - this.used.total[kind]))) {
        [next, least] = [ticket, largestPart];
      }
    }
    return next;
  }

  private enter(ticket: Ticket, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.waiting.delete(ticket);
        this.admit();
        reject(signal.reason);
      };
      signal.addEventListener("abort", leave, { once: true });
      this.waiting.set(ticket, () => resolve(signal.removeEventListener("abort", leave)));
      this.admit();
    });
  }

  private hasRoomFor({ tokens }: Ticket): boolean {
    const { concurrentRequests, requestsPerMinute, tokensPerMinute } = this.used.total;
    if (concurrentRequests >= this.share("concurrentRequests")) return false;
    // A request that is larger than the whole share goes alone, rather than never.
    if (requestsPerMinute === 0) return true;
    return (
      requestsPerMinute < this.share("requestsPerMinute") && tokensPerMinute + tokens <= this.share("tokensPerMinute")
    );
  }
}

/** Holds model calls back to this worker's equal share of the limits. */
export class RateLimiter {
  private readonly gates = new Map<string, Gate>();
  private workers = 1;

  constructor(private readonly limits: Record<string, RateLimit>) {}

  get isOn(): boolean {
    return Object.keys(this.limits).length > 0;
  }

  shareWith(workers: number): void {
    this.workers = Math.max(1, workers);
    for (const gate of this.gates.values()) gate.admit();
  }

  run(
    { target, messages, tools, signal }: GenerationRequest,
    call: () => Promise<Generation>,
    userId: string,
  ): Promise<Generation> {
    const model = modelNameOf(target);
    const limit = this.limits[Object.hasOwn(this.limits, model) ? model : "*"];
    if (!limit) return call();
    const gate =
      this.gates.get(model) ??
      new Gate((kind) => Math.max(1, Math.floor((limit[kind] ?? Number.POSITIVE_INFINITY) / this.workers)));
    this.gates.set(model, gate);
    const tokens = limit.tokensPerMinute
      ? messages.reduce((sum, message) => sum + weighMessage(message), weighText(JSON.stringify(tools ?? [])))
      : 0;
    return gate.pass({ userId, tokens, sentAt: 0 }, signal, call);
  }
}
