// The one way in which a step runs the application's code: tools, hooks, rules and schemas.

import pTimeout from "p-timeout";
import type { Assistant } from "../../assistant/assistant.js";
import type { HookContext } from "../../assistant/hooks.js";
import type { Env } from "../../assistant/tool-context.js";
import { type Redact, redactCredentials, redactorFor } from "../../conversation/secrets.js";
import { preview } from "../../conversation/text.js";
import { type ErrorCode, EverloopError, messageOf } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Origin, Runtime } from "./runtime.js";
import { catchStrays } from "./stray-errors.js";

const LOGGED_CAUSES = 5;
const LONGEST_SECRET = 16_000;

/** The turn that the code runs for, as `TurnScope` has it. */
export interface CodeScope extends Required<Pick<Origin, "session" | "turn">> {
  readonly runtime: Runtime;
  readonly signal: AbortSignal;
  readonly assistant: Assistant;
  readonly env: Pick<Env, "get">;
  readonly envValues: ReadonlyMap<string, unknown>;
  readonly context: Omit<HookContext, "signal">;
  readonly secrets: Record<string, string>;
}

export interface UserCode {
  /** The log's event is `tool.threw` or `hook.threw`. */
  kind: "tool" | "hook";
  name: string;
  /** Default: the worker's `hookTimeout`. */
  timeoutMs?: number;
  /** Default: the step's. */
  signal?: AbortSignal;
  /** Values that the code has put into `env`, and that are not stored yet. */
  newEnv?: ReadonlyMap<string, unknown>;
}

/** How the application's code failed. Its message holds no secret, so it may be stored and sent. */
export class UserCodeError extends Error {
  /** That of the EverloopError that the code threw, if it was one. */
  readonly code: ErrorCode | undefined;

  // What was thrown is not kept as the cause, since `messageOf` and Temporal would quote it, secrets and all.
  constructor(message: string, thrown?: unknown) {
    super(message);
    if (thrown instanceof Error) this.name = thrown.name;
    this.code = thrown instanceof EverloopError ? thrown.code : undefined;
  }
}

export class TimedOut extends UserCodeError {
  override readonly name = "TimeoutError";
}

/** By name, because a tool may come from another copy of this package. */
export function isToolError(error: unknown): boolean {
  return error instanceof Error && error.name === "ToolError";
}

/** Only stacks, since an error's other fields may hold a whole request. */
function stacksOf(error: unknown, causes = LOGGED_CAUSES): string[] {
  if (!(error instanceof Error) || causes < 0) return [];
  // One of Everloop's leaves out on purpose what its cause says.
  return [String(error.stack), ...(error instanceof EverloopError ? [] : stacksOf(error.cause, causes - 1))];
}

/** Takes the secrets that this turn's code can reach out of text that it wrote, and cuts that to `maxLength`. */
export function cleanerFor(scope: CodeScope, maxLength: number, newEnv: UserCode["newEnv"] = new Map()): Redact {
  const env = [{ ...process.env }, Object.fromEntries(scope.envValues), Object.fromEntries(newEnv)];
  const redact = redactorFor({ env, secrets: scope.secrets, models: scope.assistant.targets }, { byShape: true });
  // Cut with room to spare first, so that a huge text costs little and a secret is not cut in half.
  return (text) => preview(redactCredentials(redact(preview(text, maxLength + LONGEST_SECRET))), maxLength);
}

/** Logs what the code threw, and gives it a form that is safe to pass on. */
function disclose(scope: CodeScope, { kind, name, newEnv }: UserCode, thrown: unknown): UserCodeError {
  const { session, turn, assistant, runtime } = scope;
  const clean = cleanerFor(scope, LIMITS.errorLength, newEnv);
  const error = new UserCodeError(clean(messageOf(thrown)), thrown);
  if (!isToolError(thrown)) {
    const about = { sessionId: session.id, turnId: turn.id, assistant: assistant.name, [kind]: name };
    const stack = stacksOf(thrown).map(clean).join("\nCaused by: ") || undefined;
    runtime.warn(`${kind}.threw`, { ...about, error: error.message, stack });
  }
  return error;
}

/**
 * Stops waiting at the timeout, on a cancel and at a stray error, whether or not `work` heeds its signal.
 * @throws UserCodeError for all that is the code's own fault. Anything else is an abort, or an outage of this
 * worker's database.
 */
export async function runUserCode<T>(
  scope: CodeScope,
  code: UserCode,
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  const { db, hookTimeoutMs } = scope.runtime;
  const { timeoutMs = hookTimeoutMs, signal: outer = scope.signal } = code;
  outer.throwIfAborted();
  // A worker that lacks the key to the turn's secrets could not hide them. It fails here, before the code runs.
  void scope.secrets;
  const controller = new AbortController();
  const { signal } = controller;
  const explain = (thrown: unknown): unknown => (db.isOwnOutage(thrown) ? thrown : disclose(scope, code, thrown));

  let isRunning = true;
  const strays = {
    isRunning: () => isRunning,
    onError(thrown: unknown): void {
      const error = signal.aborted && thrown === signal.reason ? thrown : explain(thrown);
      if (isRunning) stop(error);
    },
  };
  // The signal's listeners are the application's code too.
  const stop = (reason: unknown): void => catchStrays(strays, () => controller.abort(reason));
  const abort = (): void => stop(outer.reason);
  const timer = setTimeout(() => stop(new TimedOut(`It timed out after ${timeoutMs} ms`)), timeoutMs);
  outer.addEventListener("abort", abort);
  try {
    const running = catchStrays(strays, async () => work(signal));
    return await pTimeout(running, { milliseconds: Infinity, signal });
  } catch (thrown) {
    throw signal.aborted ? signal.reason : explain(thrown);
  } finally {
    isRunning = false;
    clearTimeout(timer);
    outer.removeEventListener("abort", abort);
  }
}
