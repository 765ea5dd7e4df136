import type { Stage } from "../../dist/testing/crash/stage.js";
import type { WorkerProcess } from "../../dist/testing/crash/worker-process.js";

/** A fleet of constant size. A worker that is ended is replaced, as a supervisor would. */
export class Workers {
  /** Rejects when any worker ends by itself. */
  readonly crashed: Promise<never>;
  private readonly running: WorkerProcess[] = [];
  private onCrash: (error: unknown) => void = () => {};

  private constructor(private readonly stage: Stage) {
    this.crashed = new Promise((_resolve, reject) => {
      this.onCrash = reject;
    });
  }

  static async start(stage: Stage, size: number): Promise<Workers> {
    const workers = new Workers(stage);
    await Promise.all(Array.from({ length: size }, () => workers.add()));
    return workers;
  }

  async replaceOldest(signal: "SIGKILL" | "SIGTERM"): Promise<void> {
    await this.running.shift()?.end(signal);
    await this.add();
  }

  private add(): Promise<void> {
    const worker = this.stage.newWorker();
    worker.crashed.catch(this.onCrash);
    this.running.push(worker);
    return worker.start();
  }
}
