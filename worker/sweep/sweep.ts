import { setTimeout as delay } from "node:timers/promises";
import type { Database } from "../../prisma/database.js";
import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import { claimSweep, releaseSweep } from "../../prisma/store/deployment.js";
import { messageOf } from "../../protocol/errors.js";
import type { Log } from "../telemetry/log.js";

const BEAT_MS = 2000;
/** How long a killed sweeper holds the others up. */
const CLAIM_MS = 10_000;
/** Shorter, so that a job has stopped before another worker can take over. */
const JOB_MS = 8000;
const MARGIN_MS = 1000;

/** Work that one worker does for the whole deployment. A frozen worker can overlap with the next, so it must be safe to repeat. */
export interface SweepJob {
  name: string;
  /** Does one batch, and resolves to whether more is due at once. It must stop when `signal` aborts. */
  run(signal: AbortSignal): Promise<boolean>;
}

/** Runs its jobs on a steady beat, in whichever worker holds the claim in the database. */
export class Sweep {
  private readonly stopping = new AbortController();
  private readonly failing = new Set<SweepJob>();
  private readonly stopped: Promise<void>;
  private last = { at: Number.NEGATIVE_INFINITY, isHeld: false };
  private batch: AbortController | undefined;

  constructor(
    private readonly db: Database,
    private readonly workerId: string,
    private readonly jobs: SweepJob[],
    private readonly log: Log,
  ) {
    this.stopped = this.beat();
  }

  /** Resolves once another worker may take over. */
  stop(): Promise<void> {
    this.stopping.abort();
    this.batch?.abort();
    return this.stopped;
  }

  private async beat(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      let hasMore = false;
      for (const job of this.jobs) hasMore = (await this.runBatch(job)) || hasMore;
      await delay(hasMore ? 0 : BEAT_MS, undefined, { signal, ref: false }).catch(() => {});
    }
    // If this fails, the claim runs out.
    await releaseSweep(this.db, this.workerId).catch(() => {});
  }

  /** The jobs of one beat share a claim, unless they take long. */
  private async claim(): Promise<boolean> {
    const at = performance.now();
    if (at - this.last.at > CLAIM_MS - JOB_MS - MARGIN_MS) {
      this.last = { at, isHeld: await claimSweep(this.db, this.workerId, CLAIM_MS) };
    }
    return this.last.isHeld;
  }

  private async runBatch(job: SweepJob): Promise<boolean> {
    if (this.stopping.signal.aborted) return false;
    const batch = new AbortController();
    this.batch = batch;
    const deadline = setTimeout(() => batch.abort(), JOB_MS).unref();
    try {
      const hasMore = (await this.claim()) && (await job.run(batch.signal));
      this.failing.delete(job);
      return hasMore;
    } catch (error) {
      // Once for a run of failures. The worker's report logs an outage of the database.
      const isNews = !this.failing.has(job) && !isDatabaseOutage(error) && !this.stopping.signal.aborted;
      if (isNews) this.log.write("warn", "sweep.failed", { job: job.name, error: messageOf(error) });
      this.failing.add(job);
      return false;
    } finally {
      clearTimeout(deadline);
    }
  }
}
