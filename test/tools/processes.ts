import { spawnSync } from "node:child_process";
import { expect } from "vitest";

/** Arguments for Node: a program that starts a child, both deaf to SIGTERM. It prints both pids, then runs `then`. */
export function stubbornFamily(then = "") {
  // Each ends by itself in the end, so that a failed test leaves nothing behind.
  const stubborn = "process.on('SIGTERM', () => {}); setTimeout(() => {}, 150_000);";
  const child = JSON.stringify(`${stubborn} console.log(process.ppid, process.pid); process.send('up')`);
  const start = `require('child_process').spawn(process.execPath, ['-e', ${child}], { stdio: [0, 1, 2, 'ipc'] })`;
  return ["-e", `${stubborn} ${start}.on('message', () => { ${then} })`];
}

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
