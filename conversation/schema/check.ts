// A value against a JSON Schema that anyone may have written. A few bytes of schema can take years to check.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import type { JsonSchema } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import type { CheckResult, CheckTask } from "./check-thread.js";

const QUICK_MS = 50;
const IDLE_MS = 60_000;

/** Starts on use, and ends when idle. Not Piscina, which loads files that a bundled client does not have. */
class CheckThread {
  private worker: Worker | undefined;
  private idle: NodeJS.Timeout | undefined;
  private readonly inTurn = pLimit(1);

  run(task: CheckTask): Promise<CheckResult> {
    return this.inTurn(async () => {
      clearTimeout(this.idle);
      const { default: threadSource } = await import("./check-thread-source.js");
      this.worker ??= new Worker(threadSource, {
        eval: true,
        resourceLimits: { maxOldGenerationSizeMb: LIMITS.schemaCheckHeapMb },
        // Flags such as --input-type are about the program's own entry, and would stop the thread.
        execArgv: [],
      }).on("error", () => this.stop());
      try {
        this.worker.ref();
        this.worker.postMessage(task);
        return (await once(this.worker, "message"))[0];
      } finally {
        this.worker?.unref();
        this.idle = setTimeout(() => this.stop(), IDLE_MS).unref();
      }
    });
  }

  private stop(): void {
    void this.worker?.terminate();
    this.worker = undefined;
  }
}

/** One thread, at which users take turns: however many checks one has waiting, another's is next. */
class Lane {
  private readonly thread = new CheckThread();
  private readonly users = new Map<string, { inTurn: ReturnType<typeof pLimit>; checks: number }>();

  constructor(private readonly timeoutMs: number) {}

  async check(schema: JsonSchema, value: unknown, userId: string, signal: AbortSignal): Promise<CheckResult> {
    const user = this.users.get(userId) ?? { inTurn: pLimit(1), checks: 0 };
    this.users.set(userId, user);
    user.checks++;
    try {
      return await user.inTurn(async () => {
        signal.throwIfAborted();
        return this.thread.run({ schema, value, timeoutMs: this.timeoutMs });
      });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ERR_WORKER_OUT_OF_MEMORY") return { timedOut: true };
      throw error;
    } finally {
      if (--user.checks === 0) this.users.delete(userId);
    }
  }
}

// Nearly every check takes a millisecond. The others move to a lane of their own, where they delay only their like.
const quick = new Lane(QUICK_MS);
const slow = new Lane(LIMITS.schemaCheckMs);

/** `fault` is what is wrong with the value, if anything. `unusable` says why the schema gave no verdict. */
export async function checkValue(
  schema: JsonSchema,
  value: unknown,
  userId: string,
  signal: AbortSignal,
): Promise<{ fault?: string } | { unusable: string }> {
  for (const lane of [quick, slow]) {
    const result = await lane.check(schema, value, userId, signal);
    if (!("timedOut" in result)) return result;
  }
  const limits = `${LIMITS.schemaCheckMs / 1000} s or ${LIMITS.schemaCheckHeapMb} MB`;
  return {
    unusable: `checking the reply takes more than ${limits}. Look for a pattern with nested repeats, or a $ref that repeats`,
  };
}
