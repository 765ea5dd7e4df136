import type { Driver, Queries } from "./drivers/driver.js";
import { runStatement } from "./drivers/statements.js";

interface Watcher {
  sessionId: string;
  after: number;
  wake(): void;
}

const SESSIONS_PER_POLL = 500;

/** Wakes readers when a session changes: at once in this process, by notification or a shared poll from others. */
export class ChangeFeed {
  private readonly watchers = new Map<string, Set<Watcher>>();
  /** The last cursor committed here for each recently written session, so that no wake-up is missed. */
  private readonly written = new Map<string, number>();
  private timer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(private readonly driver: Driver) {}

  /** Resolves when the session's cursor may have passed `after`, when it is gone, or after `timeoutMs`. */
  wait(sessionId: string, after: number, timeoutMs: number, signal: AbortSignal): Promise<void> {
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
      const watcher: Watcher = { sessionId, after, wake };
      const timeout = setTimeout(wake, timeoutMs);
      signal.addEventListener("abort", wake);
      this.watchers.set(sessionId, watchers.add(watcher));
      this.schedulePoll();
    });
  }

  /** Call inside the transaction that changes the session. */
  announce(tx: Queries, ...sessionIds: string[]): Promise<void> {
    return this.driver.announce(tx, sessionIds);
  }

  /** Call once that transaction has committed. */
  committed(sessionId: string, cursor: number): void {
    if (this.written.size >= 10_000) this.written.clear();
    this.written.set(sessionId, cursor);
    this.wake(sessionId);
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
    for (const sessionId of [...this.watchers.keys()]) this.wake(sessionId);
  }

  private wake(sessionId: string): void {
    for (const watcher of [...(this.watchers.get(sessionId) ?? [])]) watcher.wake();
  }

  private schedulePoll(): void {
    if (this.timer || this.closed || this.watchers.size === 0) return;
    this.driver.listen((sessionId) => this.wake(sessionId));
    this.timer = setTimeout(async () => {
      // A failed poll loses nothing: every waiter times out and reads for itself.
      await this.poll().catch(() => {});
      this.timer = undefined;
      this.schedulePoll();
    }, this.driver.pollMs);
  }

  private async poll(): Promise<void> {
    const ids = [...this.watchers.keys()];
    for (let start = 0; start < ids.length; start += SESSIONS_PER_POLL) {
      const batch = ids.slice(start, start + SESSIONS_PER_POLL);
      const watchers = batch.flatMap((id) => [...(this.watchers.get(id) ?? [])]);
      const rows = await runStatement<{ id: string; cursor: number }>(
        this.driver.reader,
        `SELECT id, cursor FROM sessions WHERE id IN (${batch.map(() => "?").join()})`,
        batch,
      );
      const cursors = new Map(rows.map((row) => [row.id, row.cursor]));
      for (const watcher of watchers) {
        if (cursors.get(watcher.sessionId) !== watcher.after && this.watchers.get(watcher.sessionId)?.has(watcher)) {
          watcher.wake();
        }
      }
    }
  }
}
