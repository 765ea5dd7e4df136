import type { Database } from "../../prisma/database.js";
import { endSubscription, listSubscriptions, noteMissing } from "../../prisma/outbox/subscriptions.js";
import { LIMITS } from "../../protocol/limits.js";
import type { SweepJob } from "../sweep/sweep.js";
import type { Log } from "../telemetry/log.js";

/**
 * Ends the subscriptions that no worker has had for days, so that a removed subscriber's backlog stops growing.
 * The days count from when the sweep notices, so stopping every worker for a while ends nothing.
 */
export class EndSubscriptions implements SweepJob {
  readonly name = "subscriptions";

  constructor(
    private readonly db: Database,
    private readonly log: Log,
  ) {}

  async run(signal: AbortSignal): Promise<boolean> {
    const { db, log } = this;
    const missing = (await listSubscriptions(db)).filter(({ isRunning }) => !isRunning);
    const endIfBefore = db.now().getTime() - LIMITS.missingSubscriberMs;
    for (const subscription of missing) {
      if (signal.aborted) return true;
      const { subscriber, type, missingSince } = subscription;
      if (!missingSince) {
        await noteMissing(db, subscription);
        log.write("warn", "subscription.missing", { subscriber, type });
      } else if (missingSince.getTime() < endIfBefore) {
        const discarded = await endSubscription(db, subscription, signal);
        log.write("warn", "subscription.ended", { subscriber, type, discarded });
      }
    }
    return false;
  }
}
