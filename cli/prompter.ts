import { EventEmitter, once } from "node:events";
import { createInterface, type Interface } from "node:readline";
import { EverloopError } from "../protocol/errors.js";

/** Reads the user's lines, from a terminal or a pipe, and loses none that arrive while nothing is asked. */
export class Prompter implements Disposable {
  private readonly isTerminal = Boolean(process.stdin.isTTY);
  private readonly readline: Interface;
  private readonly lines: string[] = [];
  private readonly changes = new EventEmitter();
  private ended = false;

  constructor() {
    this.readline = createInterface({
      input: process.stdin,
      output: this.isTerminal ? process.stderr : undefined,
      crlfDelay: Number.POSITIVE_INFINITY,
    });
    this.readline.on("line", (line) => {
      this.lines.push(line.trim());
      this.changes.emit("change");
    });
    this.readline.on("close", () => {
      this.ended = true;
      this.changes.emit("change");
    });
    // In raw mode Ctrl-C is a key. This makes it the signal again, for this process alone.
    this.readline.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
  }

  /** The next line, or `undefined` at the end of input or when `signal` aborts. */
  next(prompt: string, signal?: AbortSignal): Promise<string | undefined> {
    return this.lineAt(0, prompt, signal);
  }

  /** Like `next`, but what a person typed before seeing the question cannot answer it. */
  answer(question: string, signal?: AbortSignal): Promise<string | undefined> {
    return this.lineAt(this.isTerminal ? this.lines.length : 0, question, signal);
  }

  [Symbol.dispose](): void {
    this.readline.close();
  }

  private async lineAt(index: number, prompt: string, signal?: AbortSignal): Promise<string | undefined> {
    const prompted = this.isTerminal && !this.ended && this.lines.length <= index;
    if (prompted) {
      this.readline.setPrompt(prompt);
      this.readline.prompt(true);
    }
    while (this.lines.length <= index && !this.ended && !signal?.aborted) {
      await once(this.changes, "change", { signal }).catch(() => {});
    }
    const [line] = signal?.aborted ? [] : this.lines.splice(index, 1);
    if (prompted && line === undefined) process.stderr.write("\n");
    this.readline.setPrompt("");
    return line;
  }
}

export function isYes(answer: string | undefined): boolean {
  return /^y(es)?$/i.test(answer ?? "");
}

/** Asks on a terminal, unless `--yes` has answered. */
export async function confirmRemoval(question: string, { yes }: { yes?: boolean }): Promise<void> {
  using prompter = !yes && process.stdin.isTTY ? new Prompter() : undefined;
  if (yes || (prompter && isYes(await prompter.answer(`${question} (y, n) `)))) return;
  throw new EverloopError("INVALID_ARGUMENT", "Nothing was removed. It cannot be undone: confirm it with --yes.");
}
