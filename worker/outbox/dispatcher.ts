import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import { type Claim, claimDeliveries, extendClaims, HOLD_MS, settleClaim } from "../../prisma/outbox/attempts.js";
import { messageOf } from "../../protocol/errors.js";
import type { Log } from "../telemetry/log.js";
import { type AttemptSetting, attemptDelivery } from "./attempt.js";
import type { Subscriber } from "./subscriber.js";

/** For retries, and for what other processes have marked. This process's own events wake the dispatcher at once. */
const POLL_MS = 250;
/** A failed attempt keeps its place this long, which bounds the writes that a dead receiver causes. */
const REST_MS = 1000;
const WARN_EVERY_MS = 60_000;

export interface DispatchSetting extends AttemptSetting {
  log: Log;
}

/** Delivers one subscriber's events from this worker. Subscribers share nothing, so none can hold up another. */
export class Dispatcher {
  private readonly running = new Set<Claim>();
  private readonly finishing = new AbortController();
  private readonly finished: Promise<void>;
  private finishingSince: Date | undefined;
  private hasFailedWhileFinishing = false;
  private readonly warnedAt = new Map<string, number>();
  /** Has it look for due events now. */
  wake: () => void = () => {};

  constructor(
    private readonly subscriber: Subscriber,
    private readonly setting: DispatchSetting,
  ) {
    setMaxListeners(0, this.finishing.signal);
    this.finished = this.run();
  }

  /** Delivers what has happened so far and ends, so that a script's last events are heard. Retries are left. */
  finish(): Promise<void> {
    this.finishingSince ??= new Date(this.setting.db.now().getTime() + 1);
    this.finishing.abort();
    this.wake();
    return this.finished;
  }

  private async run(): Promise<void> {
    const extender = setInterval(() => this.extend(), HOLD_MS / 4);
    for (;;) {
      // Set first, so that a wake-up during the claim is kept.
      const woken = new Promise<void>((resolve) => {
        this.wake = resolve;
      });
      const couldEnd = this.finishingSince && this.running.size === 0;
      const claims = await this.claim();
      if (couldEnd && claims.length === 0) return clearInterval(extender);
      for (const claim of claims) void this.deliver(claim);
      const poll = setTimeout(this.wake, POLL_MS);
      await woken;
      clearTimeout(poll);
    }
  }

  private async claim(): Promise<Claim[]> {
    const { db, concurrency, stopped } = this.setting;
    const room = concurrency - this.running.size;
    if (room === 0 || stopped.aborted || this.hasFailedWhileFinishing) return [];
    // Half the places stay free of retries, so that events which hang again and again cannot take them all.
    const retries = [...this.running].filter(({ stage }) => stage === "tried").length;
    const roomForRetries = this.finishingSince ? 0 : Math.ceil(concurrency / 2) - retries;
    const { name: subscriber, types } = this.subscriber;
    try {
      return await claimDeliveries(db, { subscriber, types, room, roomForRetries, createdBefore: this.finishingSince });
    } catch (error) {
      this.reportTrouble(error);
      return [];
    }
  }

  private async deliver(claim: Claim): Promise<void> {
    const { db, retry } = this.setting;
    const { id, type, sessionId, failures } = claim;
    this.running.add(claim);
    try {
      const outcome = await attemptDelivery(this.subscriber, claim, this.setting, (error) =>
        this.warn("handler.threw", { sessionId, id, type, error }),
      );
      await settleClaim(db, claim, outcome);
      if (outcome.type !== "failed") return;
      const { error, retryInMs } = outcome;
      const fields = { sessionId, id, type, attempt: failures + 1, error, retryInMs };
      this.warn(retryInMs === undefined ? "delivery.failed" : "delivery.retried", fields);
      this.hasFailedWhileFinishing ||= this.finishingSince !== undefined;
      const { signal } = this.finishing;
      await delay(Math.min(REST_MS, retry.initialDelay), undefined, { signal }).catch(() => {});
    } catch (error) {
      // The claim runs out, and the event is sent again.
      this.reportTrouble(error);
    } finally {
      this.running.delete(claim);
      this.wake();
    }
  }

  private extend(): void {
    if (this.running.size === 0) return;
    extendClaims(this.setting.db, this.subscriber.name, [...this.running]).catch((error) => this.reportTrouble(error));
  }

  /** The worker's report logs an outage of the database. */
  private reportTrouble(error: unknown): void {
    if (!isDatabaseOutage(error)) this.warn("outbox.failed", { error: messageOf(error) });
  }

  /** A dead receiver fails every attempt, so most of them are logged a level lower. */
  private warn(event: string, fields: Record<string, unknown>): void {
    const isDue = performance.now() - (this.warnedAt.get(event) ?? -WARN_EVERY_MS) >= WARN_EVERY_MS;
    if (isDue) this.warnedAt.set(event, performance.now());
    this.setting.log.write(isDue ? "warn" : "info", event, { subscriber: this.subscriber.name, ...fields });
  }
}
