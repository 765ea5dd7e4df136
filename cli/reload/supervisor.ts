// Replaces the app's process whenever its files change. Sessions live in the database and in Temporal, so they go on.
import { type ChildProcess, fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { unwatchFile, watchFile } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { EverloopError } from "../../protocol/errors.js";
import { untilStopped } from "../connection.js";
import { STARTING_VARIABLES } from "../dotenv.js";
import { note } from "../terminal.js";
import type { DevFlags, Order, Report } from "./messages.js";

const POLL_MS = 200;

/** It polls, which also follows a file that an editor saves by replacing it. */
class Changes implements Disposable {
  private readonly files = new Set<string>();
  private readonly events = new EventEmitter();
  private hasChanged = false;

  readonly add = (file: string): void => {
    if (this.files.has(file)) return;
    this.files.add(file);
    watchFile(file, { interval: POLL_MS }, (now, before) => {
      if (now.mtimeMs === before.mtimeMs && now.size === before.size) return;
      this.hasChanged = true;
      this.events.emit("change");
    });
  };

  /** Files that are saved together count as one change. */
  async next(): Promise<void> {
    if (!this.hasChanged) await once(this.events, "change");
    await delay(POLL_MS);
    this.hasChanged = false;
  }

  [Symbol.dispose](): void {
    for (const file of this.files) unwatchFile(file);
  }
}

class AppProcess {
  private readonly child: ChildProcess;
  /** Resolves to why it ended, which matters if it was not told to. */
  readonly ended: Promise<EverloopError>;

  constructor(path: string, flags: DevFlags, changes: Changes) {
    // The variables of .env are left out, so that the process reads that file as it is now.
    const options = { env: STARTING_VARIABLES, serialization: "advanced" } as const;
    this.child = fork(new URL("./app-process.js", import.meta.url), [JSON.stringify([path, flags])], options);
    let failure: EverloopError | undefined;
    this.child.on("message", (report: Report) => {
      if (report.type === "imported") changes.add(report.file);
      if (report.type === "failed") failure = new EverloopError(report.error.code, report.error.message);
    });
    this.ended = once(this.child, "close").then(
      ([code, signal]) =>
        failure ?? new EverloopError("INTERNAL", `The app's process ended with ${signal ?? `status ${code}`}.`),
    );
  }

  /** @throws EverloopError when the process ends first */
  reports<Type extends Report["type"]>(type: Type): Promise<Extract<Report, { type: Type }>> {
    return new Promise((resolve, reject) => {
      this.child.on(
        "message",
        (report: Report) => report.type === type && resolve(report as Extract<Report, { type: Type }>),
      );
      this.ended.then(reject, reject);
    });
  }

  order(order: Order): void {
    // One that has ended needs no order.
    this.child.send(order, () => {});
  }

  async kill(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.ended;
  }
}

function showFailure({ code, message }: EverloopError, then: string): void {
  note(`${code}: ${message}`, "red");
  note(then, "yellow");
}

class Supervisor implements AsyncDisposable {
  private running: AppProcess | undefined;
  private stopping: AppProcess | undefined;
  private loading: AppProcess | undefined;
  private port: number | undefined;
  /** A share in the embedded Temporal, which would otherwise stop between two versions. */
  private temporal: Promise<{ close(): Promise<void> }> | undefined;
  private isClosed = false;

  constructor(
    private readonly path: string,
    private readonly flags: DevFlags,
    private readonly changes: Changes,
  ) {}

  /** The version before keeps running until this one has loaded. */
  async startVersion(): Promise<void> {
    const next = new AppProcess(this.path, this.flags, this.changes);
    this.loading = next;
    // Both processes take about as long to load their code, so they do it side by side.
    const [{ settings }, { openTemporal }] = await Promise.all([next.reports("loaded"), import("../internals.js")]);
    if (!settings.temporal.address && !this.isClosed) {
      this.temporal ??= openTemporal(settings);
      await this.temporal;
    }
    await this.stopRunning();
    if (this.isClosed) return;
    [this.running, this.loading] = [next, undefined];
    next.order({ type: "start", port: this.port });
    this.port = (await next.reports("serving")).port;
    void next.ended.then((error) => this.running === next && showFailure(error, "Save a file to start it again."));
  }

  async reloadOnChanges(): Promise<void> {
    for (await this.changes.next(); !this.isClosed; await this.changes.next()) {
      note("Reloading.");
      await this.startVersion().catch((error) => {
        if (!(error instanceof EverloopError)) throw error;
        if (!this.isClosed) showFailure(error, "Mend that and save, and it is loaded again.");
      });
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.isClosed = true;
    await Promise.all([this.loading?.kill(), this.stopRunning()]);
    await (await this.temporal?.catch(() => undefined))?.close();
  }

  private async stopRunning(): Promise<void> {
    this.stopping = this.running ?? this.stopping;
    this.running = undefined;
    this.stopping?.order({ type: "stop" });
    await this.stopping?.ended;
  }
}

/** Runs until SIGTERM or Ctrl-C. @throws EverloopError when the first version does not start */
export async function superviseApp(path: string, flags: DevFlags): Promise<void> {
  const stopping = untilStopped();
  using changes = new Changes();
  for (const file of [path, flags.dotenv ?? ".env", ...(flags.watch ?? [])]) changes.add(resolve(file));
  await using supervisor = new Supervisor(path, flags, changes);
  await Promise.race([stopping, supervisor.startVersion().then(() => supervisor.reloadOnChanges())]);
}
