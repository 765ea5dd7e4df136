import { z } from "zod";
import { weighMessage, weighText } from "../conversation/tokens.js";
import type { Generation, GenerationRequest } from "../models/types.js";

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
  tokens: number;
  sentAt: number;
}

/** One model's calls, let through in the order in which they came. */
class Gate {
  private readonly waiting = new Map<Ticket, () => void>();
  private lastMinute: Ticket[] = [];
  private running = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly share: (kind: keyof RateLimit) => number) {}

  async pass(tokens: number, signal: AbortSignal, call: () => Promise<Generation>): Promise<Generation> {
    const ticket = { tokens, sentAt: 0 };
    await this.enter(ticket, signal);
    try {
      const generation = await call();
      ticket.tokens = generation.usage.totalTokens;
      return generation;
    } finally {
      this.running--;
      this.admit();
    }
  }

  admit(): void {
    clearTimeout(this.timer);
    const now = performance.now();
    this.lastMinute = this.lastMinute.filter(({ sentAt }) => now - sentAt < MINUTE_MS);
    for (const [ticket, resolve] of this.waiting) {
      if (!this.hasRoomFor(ticket)) break;
      this.waiting.delete(ticket);
      this.lastMinute.push(Object.assign(ticket, { sentAt: now }));
      this.running++;
      resolve();
    }
    const [oldest] = this.lastMinute;
    if (oldest && this.waiting.size > 0) this.timer = setTimeout(() => this.admit(), oldest.sentAt + MINUTE_MS - now);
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
    if (this.running >= this.share("concurrentRequests")) return false;
    // A request that is larger than the whole share goes alone, rather than never.
    if (this.lastMinute.length === 0) return true;
    const spent = this.lastMinute.reduce((sum, sent) => sum + sent.tokens, tokens);
    return this.lastMinute.length < this.share("requestsPerMinute") && spent <= this.share("tokensPerMinute");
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

  run({ target, messages, tools, signal }: GenerationRequest, call: () => Promise<Generation>): Promise<Generation> {
    const limit = this.limits[Object.hasOwn(this.limits, target.model) ? target.model : "*"];
    if (!limit) return call();
    const gate =
      this.gates.get(target.model) ??
      new Gate((kind) => Math.max(1, Math.floor((limit[kind] ?? Number.POSITIVE_INFINITY) / this.workers)));
    this.gates.set(target.model, gate);
    const tokens = limit.tokensPerMinute
      ? messages.reduce((sum, message) => sum + weighMessage(message), weighText(JSON.stringify(tools ?? [])))
      : 0;
    return gate.pass(tokens, signal, call);
  }
}
