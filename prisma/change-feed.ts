import { LRUCache } from "lru-cache";
import type { Change, Driver, Queries } from "./drivers/driver.js";
import { runStatement } from "./drivers/statements.js";

interface Watcher {
  after: number;
  skipsSteps: boolean;
  wake(): void;
}

const SESSIONS_PER_POLL = 500;
/** A connection that listens can go deaf without a word. */
const DOUBT_MS = 10_000;

/** Wakes readers when a session changes: at once in this process, by notification or a shared poll from others. */
export class ChangeFeed {
  private readonly watchers = new Map<string, Set<Watcher>>();
  /** The last cursor that is known of each recently written session, so that no wake-up is missed. */
  private readonly written = new LRUCache<string, number>({ max: 10_000 });
  /** Sessions that may have changed between their reader's look and its wait. */
  private readonly unpolled = new Set<string>();
  private polledAllAt = Number.NEGATIVE_INFINITY;
  private timer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(private readonly driver: Driver) {}

  /**
   * Resolves when the session's cursor may have passed `after`, when it is gone, or after `timeoutMs`. With `skipsSteps`,
   * changes that are known to end no turn do not count.
   */
  wait(sessionId: string, after: number, timeoutMs: number, signal: AbortSignal, skipsSteps = false): Promise<void> {
    if (signal.aborted || this.closed) return Promise.resolve();
    if ((this.written.get(sessionId) ?? 0) > after) {
      this.written.delete(sessionId);
      return Promise.resolve();
    }
    return new Promise((resolve) => {
      const watchers = this.watchers.get(sessionId) ?? new Set();
      const wake = (): void => {
        clearTimeout(timeout);
        signal.removeEventListener("abort", wake);
        watchers.delete(watcher);
        if (watchers.size === 0) this.watchers.delete(sessionId);
        resolve();
      };
      const watcher: Watcher = { after, skipsSteps, wake };
      const timeout = setTimeout(wake, timeoutMs);
      signal.addEventListener("abort", wake);
      this.watchers.set(sessionId, watchers.add(watcher));
      this.unpolled.add(sessionId);
      this.schedulePoll();
    });
  }

  /** Call inside the transaction that changes the session. */
  announce(tx: Queries, changes: Change[]): Promise<void> {
    return this.driver.announce(tx, changes);
  }

  /** Call once that transaction has committed. */
  readonly committed = ({ sessionId, cursor, midTurnFrom }: Change): void => {
    for (const watcher of this.watchers.get(sessionId) ?? []) {
      // Only with no gap, in which a turn could have ended.
      if (watcher.skipsSteps && watcher.after === midTurnFrom) watcher.after = cursor;
    }
    this.written.set(sessionId, cursor && Math.max(cursor, this.written.get(sessionId) ?? 0));
    this.wake(sessionId, ({ after }) => cursor === 0 || cursor > after);
  };

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
    for (const sessionId of [...this.watchers.keys()]) this.wake(sessionId, () => true);
  }

  private wake(sessionId: string, isBehind: (watcher: Watcher) => boolean): void {
    for (const watcher of [...(this.watchers.get(sessionId) ?? [])].filter(isBehind)) watcher.wake();
  }

  private schedulePoll(): void {
    if (this.timer || this.closed || this.watchers.size === 0) return;
    this.timer = setTimeout(async () => {
      await this.poll().catch(() => this.doubt());
      this.timer = undefined;
      this.schedulePoll();
    }, this.driver.pollMs);
    if (this.polledAllAt < 0) this.listen();
  }

  private doubt(): void {
    this.polledAllAt = Number.NEGATIVE_INFINITY;
  }

  private listen(): void {
    try {
      if (!this.driver.listen(this.committed)) this.doubt();
    } catch {
      this.doubt();
    }
  }

  /** While nothing can have been missed, readers that only wait cost no statement. */
  private async poll(): Promise<void> {
    this.listen();
    const isAllDue = performance.now() - this.polledAllAt > DOUBT_MS;
    if (isAllDue) this.polledAllAt = performance.now();
    const ids = isAllDue ? [...this.watchers.keys()] : [...this.unpolled].filter((id) => this.watchers.has(id));
    this.unpolled.clear();
    for (let start = 0; start < ids.length; start += SESSIONS_PER_POLL) {
      const batch = ids.slice(start, start + SESSIONS_PER_POLL);
      const earlier = new Set(batch.flatMap((id) => [...(this.watchers.get(id) ?? [])]));
      const rows = await runStatement<{ id: string; cursor: number }>(
        this.driver.reader,
        `SELECT id, cursor FROM sessions WHERE id IN (${batch.map(() => "?").join()})`,
        batch,
      );
      const cursors = new Map(rows.map((row) => [row.id, row.cursor]));
      for (const id of batch) this.wake(id, (watcher) => earlier.has(watcher) && cursors.get(id) !== watcher.after);
    }
  }
}
