// A value against a JSON Schema that anyone may have written. A few bytes of schema can take years to check.
import pLimit from "p-limit";
import type { Piscina } from "piscina";
import type { JsonSchema } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import type { CheckResult, CheckTask } from "./check-thread.js";

const QUICK_MS = 50;
const IDLE_MS = 60_000;

/** One thread, at which users take turns: however many checks one has waiting, another's is next. */
class Lane {
  private thread: Promise<Piscina<CheckTask, CheckResult>> | undefined;
  private readonly users = new Map<string, { inTurn: ReturnType<typeof pLimit>; checks: number }>();

  constructor(private readonly timeoutMs: number) {}

  async check(schema: JsonSchema, value: unknown, userId: string, signal: AbortSignal): Promise<CheckResult> {
    const user = this.users.get(userId) ?? { inTurn: pLimit(1), checks: 0 };
    this.users.set(userId, user);
    user.checks++;
    try {
      return await user.inTurn(async () => {
        signal.throwIfAborted();
        this.thread ??= startThread();
        return (await this.thread).run({ schema, value, timeoutMs: this.timeoutMs });
      });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ERR_WORKER_OUT_OF_MEMORY") return { timedOut: true };
      throw error;
    } finally {
      if (--user.checks === 0) this.users.delete(userId);
    }
  }
}

async function startThread(): Promise<Piscina<CheckTask, CheckResult>> {
  const { Piscina } = await import("piscina");
  return new Piscina({
    filename: new URL("./check-thread.js", import.meta.url).href,
    minThreads: 0,
    maxThreads: 1,
    idleTimeout: IDLE_MS,
    resourceLimits: { maxOldGenerationSizeMb: LIMITS.schemaCheckHeapMb },
    // Flags such as --input-type are about the program's own entry, and would stop the thread.
    execArgv: [],
  });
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
