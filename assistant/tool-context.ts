import type { Files } from "../conversation/workspace/files.js";
import type { Memory } from "../memory/index.js";
import type { SqlTransaction } from "../prisma/sql.js";
import type { EnvTypes, Secrets, SetEnv } from "../protocol/app-types.js";

/** The assistant's values overlaid with the session's. */
export interface Env {
  get<Key extends keyof EnvTypes>(key: Key): EnvTypes[Key] | undefined;
  get<T = unknown>(key: string): T | undefined;
  /** Saved for the session together with the tool's result: exactly once, and only if the tool succeeds. */
  set: SetEnv;
}

export interface ToolContext {
  /** The same on every attempt of this call, and different for every other call. */
  readonly idempotencyKey: string;
  /** The call's id, which is also that of its approval, of its receipt and for `completeCall`. */
  readonly callId: string;
  readonly turnId: string;
  /** From 1. */
  readonly attempt: number;
  /** Aborts on cancel, on timeout, and when a stopping worker can wait no longer. */
  readonly signal: AbortSignal;
  readonly sessionId: string;
  readonly userId: string;
  readonly env: Env;
  /** What was sent with this turn's message, as in `send(text, { secrets })`. */
  readonly secrets: Readonly<Secrets>;
  /** The memory of the session's user. A retried call adds nothing twice. */
  readonly memory: Memory;
  /** The session's workspace. Changes are saved together with the tool's result: exactly once, and only if it succeeds. */
  readonly files: Files;
  /** Tells readers of the session's events how far the tool is. */
  progress(text: string): void;
  /**
   * Registers writes to Everloop's database. They run after `run` returns, in the transaction that stores the
   * result: exactly once. Keep them short, since they hold a write lock. If `run` returns nothing, the last
   * callback's value is the result.
   */
  commit(write: (tx: SqlTransaction) => unknown): void;
  /**
   * Saves how far the tool is, as JSON, for its next attempt on any worker. What it has asked for through `commit`,
   * `env`, `files` and `schedule` so far is stored in the same transaction, and stays even if the tool fails later.
   * @example
   * for (let page = Number(ctx.lastCheckpoint ?? 1); page <= 10; page++) {
   *   ctx.commit((tx) => tx.execute`INSERT INTO pages (number) VALUES (${page})`);
   *   await ctx.checkpoint(page + 1);
   * }
   */
  checkpoint(value: unknown): Promise<void>;
  /** What an earlier attempt of this call gave `checkpoint` last, or `undefined`. */
  readonly lastCheckpoint: unknown;
  /** Reads Everloop's database now, for example a table that earlier calls wrote through `commit`. */
  query: SqlTransaction["query"];
  /** Ends the turn with this reply once the step's tools are done, with no further model call. */
  endTurn(reply: string): void;
  /** Has another assistant go on with this turn and keep the session, once the step's tools are done. */
  handOff(assistant: string): void;
  /** Sends this session a message at a later time. It is saved with the result. Returns the message's id. */
  schedule(message: { text: string; at: Date }): string;
  /** Sends this session a message at every occurrence of `cron`. It is saved with the result. Returns the schedule's id. */
  repeat(message: { text: string; cron: string; timeZone?: string }): string;
  /** Takes back a scheduled message that is not due yet, or ends a repeating one. It is saved with the result. */
  unschedule(id: string): void;
}

/** `callId` and `turnId` are those of the call that is undone. `idempotencyKey` is the undoing's own. */
export interface CompensationContext
  extends Pick<
    ToolContext,
    | "idempotencyKey"
    | "callId"
    | "turnId"
    | "attempt"
    | "signal"
    | "sessionId"
    | "userId"
    | "secrets"
    | "commit"
    | "query"
  > {
  /** As it is after the rewind. */
  readonly env: Pick<Env, "get">;
}
