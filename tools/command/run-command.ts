import { spawn } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import type { ToolContext } from "../../assistant/index.js";
import { ToolError } from "../../assistant/index.js";
import { messageOf } from "../../protocol/errors.js";
import { redactorFor } from "../internals.js";
import { signalGroup, watchOver } from "./process-group.js";
import { lastOf, ProgressLines } from "./progress-lines.js";

export interface Command {
  command: string;
  args: string[];
  stdin: string;
  cwd: string | undefined;
  env: Record<string, string | undefined>;
  timeoutMs: number;
  maxOutputBytes: number;
}

/** How long a program has to clean up after SIGTERM. */
export const GRACE_MS = 2000;
const OUTPUT_IN_ERRORS = 4000;

async function start({ command, args, cwd, env }: Command) {
  try {
    const child = spawn(command, args, { cwd, env, detached: process.platform !== "win32", windowsHide: true });
    await once(child, "spawn");
    return child;
  } catch (error) {
    const where = cwd ? `, and that the folder ${cwd} exists` : "";
    throw new ToolError(`"${command}" could not be started: ${messageOf(error)}. Check that it is installed${where}.`);
  }
}

/** Resolves to what the program printed on stdout. However it ends, nothing in its process group is left running. */
export async function runCommand(
  job: Command,
  { signal, progress }: Pick<ToolContext, "signal" | "progress">,
): Promise<string> {
  signal.throwIfAborted();
  const child = await start(job);
  const leader = child.pid as number;
  const watchdog = watchOver(leader);
  const redact = redactorFor(job.env);
  const readable = (text: string): string => redact(stripVTControlCharacters(text)).replaceAll("\r\n", "\n").trimEnd();

  let stopReason: string | undefined;
  let graceTimer: NodeJS.Timeout | undefined;
  function endGroup(): void {
    if (graceTimer) return;
    signalGroup(leader, "SIGTERM");
    graceTimer = setTimeout(() => {
      signalGroup(leader, "SIGKILL");
      // A daemon that left the group may hold the pipes open for ever.
      child.stdout.destroy();
      child.stderr.destroy();
    }, GRACE_MS);
  }
  function stop(reason: string): void {
    stopReason ??= reason;
    endGroup();
  }

  const printed = { stdout: "", stderr: "" };
  let stdoutBytes = 0;
  const reporters = (["stdout", "stderr"] as const).map((stream) => {
    const lines = new ProgressLines((text) => progress(readable(text)));
    child[stream].setEncoding("utf8").on("data", (chunk: string) => {
      if (stream === "stderr") printed.stderr = lastOf(printed.stderr + chunk, OUTPUT_IN_ERRORS);
      else {
        stdoutBytes += Buffer.byteLength(chunk);
        if (stdoutBytes > job.maxOutputBytes)
          return stop(`was stopped: it printed more than ${job.maxOutputBytes} bytes`);
        printed.stdout += chunk;
      }
      lines.add(chunk);
    });
    return lines;
  });
  // A program need not read its input.
  child.stdin.on("error", () => {}).end(job.stdin);

  const timer = setTimeout(stop, job.timeoutMs, `was stopped at its time limit of ${job.timeoutMs / 1000} s`);
  signal.addEventListener("abort", endGroup);
  if (signal.aborted) endGroup();
  child.once("exit", () => {
    clearTimeout(timer);
    endGroup();
  });
  try {
    await once(child, "close");
  } finally {
    signalGroup(leader, "SIGKILL");
    watchdog.release();
    clearTimeout(timer);
    clearTimeout(graceTimer);
    signal.removeEventListener("abort", endGroup);
    for (const lines of reporters) lines.end();
  }

  signal.throwIfAborted();
  if (!stopReason && child.exitCode === 0) return readable(printed.stdout);
  const reason =
    stopReason ?? (child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`);
  const tails = Object.entries(printed).flatMap(([stream, text]) =>
    text.trim() ? [`End of ${stream}:\n${lastOf(readable(text), OUTPUT_IN_ERRORS)}`] : [],
  );
  throw new ToolError([`"${job.command}" ${reason}.`, ...tails].join("\n"));
}
