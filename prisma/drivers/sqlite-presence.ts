import { existsSync, rmSync } from "node:fs";
import { digestOf } from "../../conversation/ids.js";
import type { Presence } from "./driver.js";
import { FileLock } from "./file-lock.js";

/** A locked, empty file for each worker, beside the database. */
export class FilePresence implements Presence {
  private readonly held = new Map<string, FileLock>();

  constructor(private readonly databasePath: string) {}

  async hold(workerId: string): Promise<void> {
    const path = this.pathOf(workerId);
    if (this.held.has(workerId) && existsSync(path)) return;
    this.held.get(workerId)?.close();
    this.held.delete(workerId);
    const lock = new FileLock(path);
    if (lock.tryExclusive()) this.held.set(workerId, lock);
    else lock.close();
  }

  async isHeld(workerId: string): Promise<boolean> {
    const path = this.pathOf(workerId);
    if (!existsSync(path)) return false;
    const lock = new FileLock(path);
    try {
      return !lock.tryShared();
    } finally {
      lock.close();
    }
  }

  forget(workerId: string): void {
    this.held.get(workerId)?.close();
    this.held.delete(workerId);
    rmSync(this.pathOf(workerId), { force: true });
  }

  private pathOf(workerId: string): string {
    return `${this.databasePath}-worker-${digestOf(workerId)}`;
  }
}
