import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { EverloopError } from "../../protocol/errors.js";
import type { FromWorker, Heard, Note, ToWorker, WorkerSetup } from "./notes.js";

const LOG_LENGTH = 3000;

export type NoteListener = (note: Note, worker: WorkerProcess) => Promise<void> | void;

/** A worker in a process of its own. It loads the app at once, and takes no work until `start`. */
export class WorkerProcess {
  /** Rejects if the process ends other than through this class. */
  readonly crashed: Promise<never>;
  readonly loaded: Promise<void>;
  /** All that it has written to standard error. */
  log = "";
  private readonly child: ChildProcess;
  private readonly exited: Promise<unknown>;
  private isEnding = false;

  constructor(setup: WorkerSetup, env: Record<string, string>, onNote: NoteListener, heard: Heard[]) {
    const inherited = Object.entries(process.env).filter(([name]) => !/^(EVERLOOP|TEMPORAL|OTEL)_/.test(name));
    this.child = fork(new URL("./worker/main.js", import.meta.url), {
      execArgv: [],
      env: { ...Object.fromEntries(inherited), ...env, EVERLOOP_CRASH_SETUP: JSON.stringify(setup) },
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.child.stderr?.on("data", (chunk) => {
      this.log += chunk;
    });
    this.exited = once(this.child, "exit");
    this.crashed = new Promise((_resolve, reject) => {
      this.child.once("close", () => {
        const message = `The worker for ${setup.app} ended by itself. Its log ends:\n${this.log.slice(-LOG_LENGTH).trim()}`;
        if (!this.isEnding) reject(new EverloopError("INVALID_SETTINGS", message));
      });
    });
    this.loaded = this.until("loaded");
    this.loaded.catch(() => {});
    this.child.on("message", async (message: FromWorker) => {
      if (message.type === "heard") heard.push(message.event);
      if (message.type !== "note") return;
      await onNote(message.note, this);
      this.send({ type: "continue", number: message.number });
    });
  }

  async start(): Promise<void> {
    await this.loaded;
    this.send({ type: "start" });
    await this.until("started");
  }

  freeze(): void {
    this.child.kill("SIGSTOP");
  }

  wake(): void {
    this.child.kill("SIGCONT");
  }

  /** SIGTERM lets it drain. */
  async end(signal: "SIGKILL" | "SIGTERM" = "SIGKILL"): Promise<void> {
    this.isEnding = true;
    this.child.kill(signal);
    await this.exited;
  }

  private send(message: ToWorker): void {
    // The callback takes the error of a message to a process that has just been killed.
    this.child.send(message, () => {});
  }

  private until(type: FromWorker["type"]): Promise<void> {
    const heard = new Promise<void>((resolve) => {
      this.child.on("message", (message: FromWorker) => message.type === type && resolve());
    });
    return Promise.race([heard, this.crashed]);
  }
}
