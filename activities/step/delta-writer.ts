import type { Delta } from "../../models/types.js";
import type { Database } from "../../prisma/database.js";
import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import { type DeltaBatch, publishDeltas } from "../../prisma/store/deltas.js";

const BATCH_MS = 30;
const LONGEST_PAUSE_MS = 1000;

export interface DeltaStream {
  push(delta: Delta): void;
  /** Drops what is unsent. The commit that follows sends it. */
  close(): void;
}

/** What one stream sends in one write. */
interface Part {
  stream: DeltaBatch;
  deltas: DeltaBatch["deltas"];
}

/** Batches the tokens of all this worker's model calls: a call's first at once, the rest every few milliseconds. */
export class DeltaWriter {
  private readonly waiting = new Set<DeltaBatch>();
  /** Closed streams, and those with a lost batch, since a reader must never see text with a hole in it. */
  private readonly ended = new WeakSet<DeltaBatch>();
  private timer: NodeJS.Timeout | undefined;
  private writing = false;
  private urgent = false;
  private pauseMs = BATCH_MS;
  private firstPauseMs = 0;
  private lastWriteMs = 0;

  constructor(private readonly db: Database) {}

  open(attempt: Omit<DeltaBatch, "deltas">): DeltaStream {
    const batch: DeltaBatch = { ...attempt, deltas: [] };
    const begun = new Set<Delta["type"]>();
    return {
      push: ({ type, text }) => {
        if (text === "" || this.ended.has(batch)) return;
        const last = batch.deltas.at(-1);
        if (last?.type === type) last.text += text;
        else batch.deltas.push({ type, text });
        this.waiting.add(batch);
        this.schedule(!begun.has(type));
        begun.add(type);
      },
      close: () => this.end(batch),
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
    await this.publish(streams.map((stream) => ({ stream, deltas: stream.deltas.splice(0) })));
    const writeMs = performance.now() - started;
    // Under load the batches grow, so that writing takes at most half the time. One slow write is not yet load.
    this.pauseMs = Math.max(BATCH_MS, Math.min(writeMs, this.lastWriteMs, LONGEST_PAUSE_MS));
    this.lastWriteMs = writeMs;
    this.firstPauseMs = streams.length > 1 ? this.pauseMs - BATCH_MS : 0;
    this.writing = false;
    this.schedule(false);
  }

  private async publish(parts: Part[]): Promise<void> {
    try {
      await publishDeltas(
        this.db,
        parts.map(({ stream, deltas }) => ({ ...stream, deltas })),
      );
    } catch (error) {
      if (isDatabaseOutage(error)) {
        for (const part of parts) this.putBack(part);
      } else if (parts.length > 1) {
        // By halves, until the stream that cannot be written is alone.
        await this.publish(parts.slice(0, parts.length >> 1));
        await this.publish(parts.slice(parts.length >> 1));
      } else {
        for (const { stream } of parts) this.end(stream);
      }
    }
  }

  private putBack({ stream, deltas }: Part): void {
    if (this.ended.has(stream)) return;
    stream.deltas = [...deltas, ...stream.deltas];
    this.waiting.add(stream);
  }

  private end(stream: DeltaBatch): void {
    this.ended.add(stream);
    this.waiting.delete(stream);
  }
}
