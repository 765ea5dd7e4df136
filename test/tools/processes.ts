import { spawnSync } from "node:child_process";
import { expect } from "vitest";

export function pidsIn(text: string) {
  const pids = /(\d+) (\d+)$/m.exec(text)?.slice(1).map(Number) ?? [];
  expect(pids).toHaveLength(2);
  return pids;
}

/** A zombie has ended; in a container, nothing may ever collect it. */
export function isRunning(pid: number) {
  const { stdout } = spawnSync("ps", ["-o", "stat=", "-p", `${pid}`], { encoding: "utf8" });
  return /^[^Z]/.test(stdout.trim());
}

export async function expectAllToEnd(pids: number[]) {
  await expect.poll(() => pids.filter(isRunning), { timeout: 30_000 }).toEqual([]);
}
