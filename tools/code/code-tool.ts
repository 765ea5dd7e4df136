import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { z } from "zod";
import { type Duration, defineTool, type Tool } from "../../assistant/index.js";
import { validate } from "../../conversation/validate.js";
import { requirePeer } from "../../protocol/optional-peer.js";
import { durationSchema } from "../internals.js";
import { runInSandbox } from "./sandbox.js";

export interface CodeOptions {
  /** How long a program may run. Default: 5 seconds. */
  timeout?: Duration;
  /** All of the engine's memory, from 16 to 2048. Default: 64. */
  memoryMb?: number;
  /** Characters of output that are kept. Default: 20,000. */
  maxOutputLength?: number;
  /** How many programs run at once; others wait their turn. Default: the number of cores, from 2 to 8. */
  concurrency?: number;
}

const WAIT_FOR_A_THREAD_MS = 5 * 60_000;

const optionsSchema = z.strictObject({
  timeout: durationSchema.default(5000),
  memoryMb: z.int().min(16).max(2048).default(64),
  maxOutputLength: z.int().min(100).max(1_000_000).default(20_000),
  concurrency: z
    .int()
    .min(1)
    .default(Math.min(Math.max(availableParallelism(), 2), 8)),
});

/**
 * `run_javascript`: runs the model's code in QuickJS, with no files, network or environment.
 * @example
 * assistant.addTool(codeTool({ timeout: "10s", memoryMb: 128 }));
 * @throws EverloopError `MISSING_DEPENDENCY` without `quickjs-emscripten`
 */
export function codeTool(options: CodeOptions = {}): Tool {
  const { timeout, concurrency, ...limits } = validate(
    optionsSchema,
    options,
    "INVALID_TOOL",
    "The argument of codeTool",
  );
  requirePeer("quickjs-emscripten", "codeTool");
  const whenThreadIsFree = pLimit(concurrency);
  return defineTool({
    name: "run_javascript",
    sideEffects: false,
    description:
      "Run JavaScript in a sandbox. Returns what it prints with console.log, and the value of its last expression. " +
      "There are no modules, files, network, timers or Intl, and nothing is kept between calls. " +
      `Limits: ${timeout / 1000} s and ${limits.memoryMb} MB.`,
    input: z.object({ code: z.string().max(1_000_000) }),
    timeout: timeout + WAIT_FOR_A_THREAD_MS,
    run: ({ code }, { signal }) => whenThreadIsFree(runInSandbox, { code, timeoutMs: timeout, ...limits }, signal),
  });
}
