import type { Delta } from "../../models/types.js";
import type { Database } from "../../prisma/database.js";
import { type DeltaBatch, publishDeltas } from "../../prisma/store/deltas.js";

const BATCH_MS = 30;
// Under load the batches grow, so that writing them takes at most this share of the time.
const BUSY_SHARE = 1 / 4;

export interface DeltaStream {
  push(delta: Delta): void;
  /** Drops what is unsent. The commit that follows sends it. */
  close(): void;
}

/** Batches the tokens of all this worker's model calls: a call's first at once, the rest every few milliseconds. */
export class DeltaWriter {
  private readonly waiting = new Set<DeltaBatch>();
  /** Streams with a lost batch. They send no more, since a reader must never see text with a hole in it. */
  private readonly broken = new WeakSet<DeltaBatch>();
  private timer: NodeJS.Timeout | undefined;
  private writing = false;
  private urgent = false;
  private pauseMs = BATCH_MS;
  private firstPauseMs = 0;

  constructor(private readonly db: Database) {}

  open(attempt: Omit<DeltaBatch, "deltas">): DeltaStream {
    const batch: DeltaBatch = { ...attempt, deltas: [] };
    const begun = new Set<Delta["type"]>();
    return {
      push: ({ type, text }) => {
        if (text === "" || this.broken.has(batch)) return;
        const last = batch.deltas.at(-1);
        if (last?.type === type) last.text += text;
        else batch.deltas.push({ type, text });
        this.waiting.add(batch);
        this.schedule(!begun.has(type));
        begun.add(type);
      },
      close: () => void this.waiting.delete(batch),
    };
  }

  private schedule(urgent: boolean): void {
    const hastens = urgent && !this.urgent;
    this.urgent ||= urgent;
    if (this.writing || (this.timer && !hastens) || this.waiting.size === 0) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.flush(), this.urgent ? this.firstPauseMs : this.pauseMs);
  }

  private async flush(): Promise<void> {
    const streams = [...this.waiting];
    this.waiting.clear();
    [this.timer, this.urgent] = [undefined, false];
    if (streams.length === 0) return;

    this.writing = true;
    const started = performance.now();
    try {
      await publishDeltas(
        this.db,
        streams.map((stream) => ({ ...stream, deltas: stream.deltas.splice(0) })),
      );
    } catch {
      for (const stream of streams) {
        this.broken.add(stream);
        this.waiting.delete(stream);
      }
    }
    this.pauseMs = Math.min(1000, Math.max(BATCH_MS, (performance.now() - started) / BUSY_SHARE));
    this.firstPauseMs = streams.length > 1 ? this.pauseMs - BATCH_MS : 0;
    this.writing = false;
    this.schedule(false);
  }
}
