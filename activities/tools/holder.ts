// A tool's attempt signs its step with where it runs, so that a later attempt can tell a stall from a death.
import { hostname } from "node:os";
import { randomId } from "../../conversation/ids.js";
import { listWorkers } from "../../prisma/store/workers.js";
import type { Runtime } from "../step/runtime.js";

const runningHere = new Set<string>();

export function newHolder({ workerId }: Runtime): string {
  return [randomId(), process.pid, hostname(), workerId].join(" ");
}

export async function whileHolding<T>(holder: string, work: () => Promise<T>): Promise<T> {
  runningHere.add(holder);
  try {
    return await work();
  } finally {
    runningHere.delete(holder);
  }
}

function hasEnded(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

/** A death on this machine shows at once. Any other shows when the worker has long stopped reporting. */
export async function mayBeAlive({ db, taskQueue }: Runtime, holder: string): Promise<boolean> {
  const [, pid, host, workerId] = holder.split(" ");
  if (host === hostname() && Number(pid) === process.pid) return runningHere.has(holder);
  if (host === hostname() && hasEnded(Number(pid))) return false;
  return (await listWorkers(db, taskQueue)).some(({ id }) => id === workerId);
}
