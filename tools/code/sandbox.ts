import { Worker } from "node:worker_threads";
import { ToolError } from "../../assistant/index.js";
import { sliceText } from "../../conversation/text.js";
import { fileBeside } from "../../protocol/file-beside.js";

export interface Job {
  code: string;
  timeoutMs: number;
  memoryMb: number;
  maxOutputLength: number;
}

export type ThreadMessage =
  | { type: "started" }
  | { type: "printed"; text: string }
  | { type: "finished"; result: string | undefined }
  | { type: "failed"; error: string }
  | { type: "exhausted" };

export interface Outcome {
  output: string;
  /** The value of the last expression, unless that is `undefined`. */
  result?: string;
}

/** Runs a program in QuickJS on a thread of its own, which can be ended whatever the program does. */
export async function runInSandbox(job: Job, signal: AbortSignal): Promise<Outcome> {
  signal.throwIfAborted();
  const thread = new Worker(/* turbopackIgnore: true */ fileBeside(import.meta.url, "sandbox-thread.js"), {
    workerData: job,
    env: {},
    // The process's own flags, such as a TypeScript loader, would only slow the thread's start.
    execArgv: [],
    // Well above what QuickJS's own limit on recursion needs, so that a program gets an error that it can catch.
    resourceLimits: { stackSizeMb: 32 },
  });
  let printed = "";
  let started = false;
  let timer: NodeJS.Timeout | undefined;
  let onAbort = (): void => {};

  const output = (): string =>
    printed.length > job.maxOutputLength
      ? `${sliceText(printed, 0, job.maxOutputLength)}\n[Output was cut at ${job.maxOutputLength} characters.]`
      : printed.trimEnd();

  try {
    return await new Promise<Outcome>((resolve, reject) => {
      const fail = (reason: string): void =>
        reject(new ToolError(printed ? `${reason}\nOutput:\n${output()}` : reason));
      onAbort = () => reject(signal.reason);
      signal.addEventListener("abort", onAbort);
      thread.on("error", (error) =>
        started ? fail(`The program broke the sandbox's limits: ${error.message}`) : reject(error),
      );
      thread.on("message", (message: ThreadMessage) => {
        switch (message.type) {
          case "started":
            started = true;
            timer = setTimeout(
              fail,
              job.timeoutMs,
              `The program was stopped at its time limit of ${job.timeoutMs} ms.`,
            );
            return;
          case "printed":
            printed += message.text;
            return;
          case "finished":
            return resolve({ output: output(), result: message.result });
          case "failed":
            return fail(message.error);
          case "exhausted":
            return fail(`The program was stopped at its memory limit of ${job.memoryMb} MB.`);
        }
      });
    });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", onAbort);
    await thread.terminate();
  }
}
