// One lease for each worker takes the place of frequent heartbeats from each step, which Temporal Cloud bills.
import { setTimeout as delay } from "node:timers/promises";
import type { Database } from "../../prisma/database.js";
import { endLease, listRenewals, type Renewal, renewLease } from "../../prisma/store/leases.js";

const LOOK_MS = 400;
const LOOKS_PER_RENEWAL = 2;
/**
 * How many looks in a row must find a lease as it was: 1.2 s if its worker's lock has gone, and otherwise 5 s. They are
 * counted and not timed, so that neither an outage of the database nor a stall of this worker makes others seem dead.
 */
const SILENT_LOOKS = { dead: 3, frozen: 13 };

/** Renews this worker's lease, and ends those of workers that have stopped renewing theirs. */
export class Lease {
  private readonly stopping = new AbortController();
  private silences = new Map<string, { renewedAt: number; looks: number }>();
  private stopped: Promise<void> | undefined;

  constructor(
    private readonly db: Database,
    private readonly workerId: string,
    private readonly activities: ReadonlySet<{ key: string }>,
  ) {}

  renew(): Promise<void> {
    return renewLease(
      this.db,
      this.workerId,
      [...this.activities].map(({ key }) => key),
    );
  }

  /** `onLost` is called in only one of the workers. */
  keep(onLost: (workerId: string) => void): void {
    this.stopped = this.beat(onLost);
  }

  async end(): Promise<void> {
    this.stopping.abort();
    await this.stopped;
    await endLease(this.db, this.workerId);
  }

  private async beat(onLost: (workerId: string) => void): Promise<void> {
    const { signal } = this.stopping;
    let wasCutOff = false;
    for (let look = 0; !signal.aborted; ) {
      try {
        if (look % LOOKS_PER_RENEWAL === 0) await this.renew();
        // A restart of the database takes the locks of living workers too, and they need time to connect again.
        const trustsLocks = !wasCutOff || look >= SILENT_LOOKS.frozen;
        for (const { workerId, renewedAt } of await this.listLapsed(trustsLocks)) {
          if (await endLease(this.db, workerId, renewedAt)) onLost(workerId);
        }
        look++;
      } catch {
        // The worker's report logs an outage of the database.
        this.silences.clear();
        [wasCutOff, look] = [true, 0];
      }
      await delay(LOOK_MS, undefined, { signal, ref: false }).catch(() => {});
    }
  }

  private async listLapsed(trustsLocks: boolean): Promise<Renewal[]> {
    const others = (await listRenewals(this.db)).filter(({ workerId }) => workerId !== this.workerId);
    const earlier = this.silences;
    this.silences = new Map();
    const lapsed: Renewal[] = [];
    for (const lease of others) {
      const [last, renewedAt] = [earlier.get(lease.workerId), lease.renewedAt.getTime()];
      const looks = last?.renewedAt === renewedAt ? last.looks + 1 : 0;
      this.silences.set(lease.workerId, { renewedAt, looks });
      const isDead =
        trustsLocks && looks >= SILENT_LOOKS.dead && (await this.db.presence?.isHeld(lease.workerId)) === false;
      if (isDead || looks >= SILENT_LOOKS.frozen) lapsed.push(lease);
    }
    return lapsed;
  }
}
