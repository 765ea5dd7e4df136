import { spawn, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { fileBeside } from "../../protocol/file-beside.js";

/** Signals a process and all that it started. `leader` must have been spawned detached. */
export function signalGroup(leader: number, signal: "SIGTERM" | "SIGKILL"): void {
  if (process.platform === "win32") {
    spawnSync("taskkill", ["/pid", `${leader}`, "/t", "/f"], { windowsHide: true });
    return;
  }
  try {
    process.kill(-leader, signal);
  } catch {
    // The group has ended already.
  }
}

/** Ends the group if this process dies first, which no handler of its own could do after a SIGKILL. */
export function watchOver(leader: number): { release(): void } {
  const script = fileURLToPath(fileBeside(import.meta.url, "watchdog.js"));
  const watchdog = spawn(process.execPath, [script, `${leader}`], {
    detached: true,
    windowsHide: true,
    stdio: ["pipe", "ignore", "ignore"],
    env: process.platform === "win32" ? { PATH: process.env.PATH } : {},
  });
  // Without a watchdog the command still runs, and still ends on cancel.
  watchdog.on("error", () => {});
  return { release: () => watchdog.kill("SIGKILL") };
}
