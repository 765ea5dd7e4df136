import { sliceText } from "../../conversation/text.js";

const INTERVAL_MS = 250;
const LONGEST_REPORT = 2000;

/** Reports a stream's whole lines: the first at once, then in batches, so a chatty program cannot flood the event log. */
export class ProgressLines {
  private pending = "";
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly report: (text: string) => void) {}

  add(chunk: string): void {
    this.pending = lastOf(this.pending + chunk, 4 * LONGEST_REPORT);
    if (!this.timer) this.flush();
  }

  end(): void {
    clearTimeout(this.timer);
    this.send(this.pending.length);
  }

  private flush(): void {
    const end = Math.max(this.pending.lastIndexOf("\n"), this.pending.lastIndexOf("\r")) + 1;
    this.timer = end > 0 ? setTimeout(() => this.flush(), INTERVAL_MS) : undefined;
    this.send(end);
  }

  private send(end: number): void {
    const text = lastOf(this.pending.slice(0, end), LONGEST_REPORT).trim();
    this.pending = this.pending.slice(end);
    if (text) this.report(text);
  }
}

/** The end of `text`, from the start of a line where there is one. */
export function lastOf(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const tail = sliceText(text, text.length - maxLength);
  return tail.slice(tail.trimEnd().indexOf("\n") + 1);
}
