import { preview } from "../../conversation/text.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { callRefOf } from "../../prisma/store/steps.js";
import type { OpenCall } from "./open-call.js";

const BATCH_MS = 100;
// A tool that reports faster than this loses its older reports, not its latest.
const REPORTS_PER_BATCH = 100;
const REPORT_LENGTH = 4000;

/** Writes a running tool's progress in batches, without making the tool wait. */
export class Progress {
  private waiting: string[] = [];
  private timer: NodeJS.Timeout | undefined;
  private writing: Promise<unknown> = Promise.resolve();
  /** Whether a batch is being written, or the pause after one is running. */
  private busy = false;
  private stopped = false;

  constructor(
    private readonly call: OpenCall,
    private readonly holder: string,
  ) {}

  report = (text: string): void => {
    if (this.stopped) return;
    this.waiting = [...this.waiting.slice(1 - REPORTS_PER_BATCH), preview(String(text), REPORT_LENGTH)];
    if (!this.busy) this.flush();
  };

  /** Takes no more reports. Those still waiting go out with `emitRest`. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.writing;
  }

  emitRest(tx: SessionTransaction): void {
    this.emit(tx, this.waiting);
  }

  private emit(tx: SessionTransaction, reports: string[]): void {
    const { step } = this.call;
    for (const text of reports) tx.emit(step.turnId, { type: "tool.progressed", ...callRefOf(step), text });
  }

  private flush(): void {
    const reports = this.waiting.splice(0);
    this.busy = reports.length > 0;
    if (!this.busy) return;
    this.writing = this.call
      .write(async (tx, step) => step.holder === this.holder && this.emit(tx, reports))
      // Progress is a courtesy: the tool's own commit reports a session that is gone.
      .catch(() => {})
      .then(() => {
        if (!this.stopped) this.timer = setTimeout(() => this.flush(), BATCH_MS);
      });
  }
}
