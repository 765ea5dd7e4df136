import type { Redact } from "../../conversation/secrets.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { callRefOf } from "../../prisma/store/steps.js";
import { LIMITS } from "../../protocol/limits.js";
import { cleanerFor } from "../step/user-code.js";
import type { OpenCall } from "./open-call.js";

const BATCH_MS = 100;
// A tool that reports faster than this loses its older reports, not its latest.
const REPORTS_PER_BATCH = 100;
const NO_MORE = `The tool has reported ${LIMITS.progressReports} times, so its further progress is not shown.`;

/** Writes a running tool's progress in batches, without making the tool wait. */
export class Progress {
  private waiting: string[] = [];
  private timer: NodeJS.Timeout | undefined;
  private writing: Promise<unknown> = Promise.resolve();
  /** Whether a batch is being written, or the pause after one is running. */
  private busy = false;
  private stopped = false;
  private written = 0;
  private clean: Redact | undefined;

  constructor(
    private readonly call: OpenCall,
    private readonly holder: string,
  ) {}

  report = (text: string): void => {
    if (this.stopped || this.written >= LIMITS.progressReports) return;
    this.clean ??= cleanerFor(this.call.scope, LIMITS.progressReportLength);
    this.waiting = [...this.waiting.slice(1 - REPORTS_PER_BATCH), this.clean(String(text))];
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
    const reports = this.waiting.splice(0).slice(0, LIMITS.progressReports - this.written);
    this.busy = reports.length > 0;
    if (!this.busy) return;
    this.written += reports.length;
    if (this.written === LIMITS.progressReports) reports.push(NO_MORE);
    this.writing = this.call
      .write(async (tx, step) => step.holder === this.holder && this.emit(tx, reports))
      // Progress is a courtesy: the tool's own commit reports a session that is gone.
      .catch(() => {})
      .then(() => {
        if (!this.stopped) this.timer = setTimeout(() => this.flush(), BATCH_MS);
      });
  }
}
