import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Connection } from "@temporalio/client";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { channelArgsFor } from "./connection.js";
import { isListening, LOOPBACK } from "./ports.js";

/** One process of `temporal server start-dev`. */
export interface DevServer {
  /** Holds its database and its log. */
  folder: string;
  pid: number;
  port: number;
  uiPort: number;
}

const START_TIMEOUT_MS = 60_000;

const TUNING = [
  // On the defaults, each activity waits about 100 ms for its task.
  "system.enableActivityEagerExecution=true",
  "history.transferProcessorMaxPollRPS=2000",
  "history.transferProcessorMaxPollHostRPS=5000",
  // An erased session's history goes only after these, which default to 30 s each.
  'history.transferProcessorUpdateAckInterval="3s"',
  'history.visibilityProcessorUpdateAckInterval="3s"',
  // Nothing phones home.
  "frontend.enableServerVersionCheck=false",
];

const databaseOf = (folder: string): string => join(folder, "temporal.db");
const logOf = (folder: string): string => join(folder, "temporal.log");

function failedToStart(folder: string, reason: string): EverloopError {
  const log = existsSync(logOf(folder)) ? readFileSync(logOf(folder), "utf8").trim().slice(-400) : "";
  return new EverloopError(
    "TEMPORAL_UNAVAILABLE",
    `The embedded Temporal did not start: ${reason}.${log && ` Its log ends: ${log}\n`} See ${logOf(folder)}, or set TEMPORAL_ADDRESS to use another server.`,
  );
}

/** Starts a server that outlives this process. Without `persistent`, it keeps its data in memory. */
export async function launch(bin: string, place: Omit<DevServer, "pid">, persistent = true): Promise<DevServer> {
  const { folder, port, uiPort } = place;
  const args = [
    ...["server", "start-dev", "--ip", LOOPBACK, "--port", `${port}`, "--ui-port", `${uiPort}`],
    ...(persistent ? ["--db-filename", databaseOf(folder), "--sqlite-pragma", "journal_mode=WAL"] : []),
    ...TUNING.flatMap((value) => ["--dynamic-config-value", value]),
  ];
  // A process that stays behind should hold none of this one's keys.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => /^(PATH|HOME|TMPDIR|TEMP|TMP|APPDATA|SYSTEMROOT)$/i.test(name)),
  );
  const log = openSync(logOf(folder), "w", 0o600);
  try {
    const child = spawn(bin, args, {
      cwd: folder,
      env,
      detached: true,
      windowsHide: true,
      stdio: ["ignore", log, log],
    });
    child.unref();
    await once(child, "spawn");
    return { ...place, pid: child.pid as number };
  } catch (error) {
    throw failedToStart(folder, messageOf(error));
  } finally {
    closeSync(log);
  }
}

function commandLineOf(pid: number): string {
  if (process.platform !== "linux") {
    const [program, ...args] =
      process.platform === "win32"
        ? [
            "powershell",
            "-NoProfile",
            "-Command",
            `(Get-CimInstance Win32_Process -Filter ProcessId=${pid}).CommandLine`,
          ]
        : ["ps", "-ww", "-o", "command=", "-p", `${pid}`];
    return spawnSync(program as string, args, { encoding: "utf8", windowsHide: true }).stdout ?? "";
  }
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
  } catch {
    return "";
  }
}

/** Goes by the command line, because the id of a dead process can pass to another, which must not be stopped. */
export function isRunning({ pid, port }: DevServer): boolean {
  return commandLineOf(pid).includes(`start-dev --ip ${LOOPBACK} --port ${port} `);
}

async function answers(port: number): Promise<boolean> {
  if (!(await isListening(port))) return false;
  const address = `${LOOPBACK}:${port}`;
  const connection = Connection.lazy({ address, interceptors: [], channelArgs: channelArgsFor(address) });
  try {
    const { workflowService } = connection;
    await connection.withDeadline(Date.now() + 2000, () => workflowService.describeNamespace({ namespace: "default" }));
    return true;
  } catch {
    return false;
  } finally {
    await connection.close();
  }
}

export async function untilReady(server: DevServer): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await answers(server.port))) {
    await delay(25);
    if (!isRunning(server)) throw failedToStart(server.folder, "its process ended");
    if (Date.now() > deadline) throw failedToStart(server.folder, `process ${server.pid} does not answer`);
  }
}

/** Its database commits before it answers, so nothing is lost, and a graceful stop would take seconds. */
export function kill(server: DevServer): void {
  // The whole group, in case the program is a version manager's shim.
  if (isRunning(server)) process.kill(process.platform === "win32" ? server.pid : -server.pid, "SIGKILL");
}
