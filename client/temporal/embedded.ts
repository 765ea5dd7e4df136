import { mkdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { z } from "zod";
import { FileLock } from "../../prisma/drivers/file-lock.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import type { Settings } from "../settings.js";
import { ensureTemporalBin } from "./binary.js";
import { type DevServer, isRunning, kill, launch, untilReady } from "./dev-server.js";
import { freePort, isFree, isListening, LOOPBACK } from "./ports.js";

const WATCH_INTERVAL_MS = 250;
const RETRY_INTERVAL_MS = 2000;
const TURN_PATIENCE_MS = 70_000;

const recordSchema = z.object({ folder: z.string(), pid: z.int().min(2), port: z.int(), uiPort: z.int() });

/** Shares that a process leaves open when it exits. */
const open = new Set<EmbeddedTemporal>();
process.once("exit", () => {
  for (const share of open) share.abandon();
});

/**
 * One user's share in the Temporal server of a home. Users take turns, under `turns`, to start and stop it, and
 * each holds `users` shared, so whoever can take that alone is the last.
 */
export class EmbeddedTemporal {
  /** Why the server could not be brought back, while it is down. */
  trouble: string | undefined;
  private readonly folder: string;
  private readonly turns: FileLock;
  private readonly users: FileLock;
  private readonly closing = new AbortController();
  private server!: DevServer;
  private watching: Promise<void> | undefined;

  private constructor(private readonly settings: Settings) {
    try {
      mkdirSync(join(settings.home, "temporal"), { recursive: true, mode: 0o700 });
      this.folder = realpathSync(join(settings.home, "temporal"));
      this.turns = new FileLock(join(this.folder, "turns.lock"));
      this.users = new FileLock(join(this.folder, "users.lock"));
    } catch (cause) {
      throw new EverloopError(
        "INVALID_SETTINGS",
        `The home ${settings.home} cannot be used: ${messageOf(cause)}. Set EVERLOOP_HOME to a folder that this user can write to.`,
        { cause },
      );
    }
  }

  /** Finds the home's server, or starts it. */
  static async join(settings: Settings): Promise<EmbeddedTemporal> {
    const share = new EmbeddedTemporal(settings);
    open.add(share);
    try {
      // An install can take minutes, so it happens before this user takes its turn.
      if (!share.running()) await ensureTemporalBin(settings.temporalBin);
      await share.inTurn(async () => {
        await share.ensureRunning(share.isAlone());
        share.users.tryShared();
      });
    } catch (error) {
      share.abandon();
      throw error;
    }
    share.watching = share.watch();
    return share;
  }

  get address(): string {
    return `${LOOPBACK}:${this.server.port}`;
  }

  get uiUrl(): string {
    return `http://${LOOPBACK}:${this.server.uiPort}`;
  }

  /** Stops the server if nobody else uses it. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.watching;
    try {
      await this.inTurn(async () => {
        const stopped = this.leave();
        if (stopped) await released(stopped);
      });
    } finally {
      this.closeLocks();
    }
  }

  /** `close` for a process that is exiting, and so cannot await. */
  abandon(): void {
    this.turns.release();
    // Ctrl-C ends several users at once, and each must get its turn for the last to know that it is.
    for (let tries = 0; tries < 50; tries++) {
      if (this.turns.tryExclusive()) {
        this.leave();
        break;
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 10);
    }
    this.closeLocks();
  }

  private leave(): DevServer | undefined {
    this.users.release();
    const server = this.isAlone() ? this.running() : undefined;
    if (server) kill(server);
    return server;
  }

  private closeLocks(): void {
    open.delete(this);
    this.users.close();
    this.turns.close();
  }

  private isAlone(): boolean {
    const alone = this.users.tryExclusive();
    if (alone) this.users.release();
    return alone;
  }

  private async inTurn(work: () => Promise<void>): Promise<void> {
    const deadline = Date.now() + TURN_PATIENCE_MS;
    while (!this.turns.tryExclusive()) {
      if (Date.now() > deadline) {
        throw new EverloopError(
          "TEMPORAL_UNAVAILABLE",
          `Another process is stuck starting or stopping the embedded Temporal in ${this.folder}. Resume or end it.`,
        );
      }
      await delay(10 + Math.random() * 20);
    }
    await work().finally(() => this.turns.release());
  }

  private recorded(): DevServer | undefined {
    try {
      const server = recordSchema.parse(JSON.parse(readFileSync(join(this.folder, "server.json"), "utf8")));
      // A copied home names the original's server.
      return server.folder === this.folder ? server : undefined;
    } catch {
      return this.server;
    }
  }

  private running(): DevServer | undefined {
    const server = this.recorded();
    return server && isRunning(server) ? server : undefined;
  }

  private async ensureRunning(mayMove: boolean): Promise<void> {
    this.server = this.running() ?? (await this.start(mayMove));
    await untilReady(this.server);
  }

  private async start(mayMove: boolean): Promise<DevServer> {
    const last = this.recorded();
    if (last) await released(last);
    // Running workers know only the old port.
    const port = last && (!mayMove || (await isFree(last.port))) ? last.port : await freePort();
    const uiPort = last && (await isFree(last.uiPort)) ? last.uiPort : await freePort();
    const server = await launch(await ensureTemporalBin(this.settings.temporalBin), {
      folder: this.folder,
      port,
      uiPort,
    });
    const record = join(this.folder, "server.json");
    writeFileSync(`${record}.new`, JSON.stringify(server));
    renameSync(`${record}.new`, record);
    return server;
  }

  private async watch(): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      try {
        await delay(this.trouble ? RETRY_INTERVAL_MS : WATCH_INTERVAL_MS, undefined, { signal, ref: false });
        if (!(await isListening(this.server.port))) await this.inTurn(() => this.ensureRunning(false));
        this.trouble = undefined;
      } catch (error) {
        this.trouble = messageOf(error);
      }
    }
  }
}

/** A killed process lets go of its port and its database a moment later. */
async function released({ port }: DevServer): Promise<void> {
  for (let tries = 0; tries < 100 && !(await isFree(port)); tries++) await delay(10);
}
