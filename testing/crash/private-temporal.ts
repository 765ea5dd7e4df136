import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type DevServer, freePort, isRunning, kill, LOOPBACK, launch, untilReady, watchOver } from "../internals.js";

const POLL_MS = 25;

/** A Temporal server that nobody else uses, so that it may be killed. It ends with this process. */
export class PrivateTemporal {
  private running: { server: DevServer; release(): void } | undefined;

  private constructor(
    private readonly bin: string,
    private readonly place: Omit<DevServer, "pid">,
    private readonly persistent: boolean,
  ) {}

  /** Only a `persistent` one can restart. The others are quicker. */
  static async prepare(bin: string, folder: string, persistent: boolean): Promise<PrivateTemporal> {
    return new PrivateTemporal(bin, { folder, port: await freePort(), uiPort: await freePort() }, persistent);
  }

  get address(): string {
    return `${LOOPBACK}:${this.place.port}`;
  }

  async start(): Promise<void> {
    const server = await launch(this.bin, this.place, this.persistent);
    this.running = { server, ...watchOver(server.pid) };
    await untilReady(server);
  }

  /** While it is down. */
  deleteData(): void {
    const { folder } = this.place;
    for (const name of readdirSync(folder)) if (name.startsWith("temporal.db")) rmSync(join(folder, name));
  }

  async kill(): Promise<void> {
    if (!this.running) return;
    const { server, release } = this.running;
    this.running = undefined;
    kill(server);
    release();
    while (isRunning(server)) await delay(POLL_MS);
  }
}
