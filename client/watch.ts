// Waiting on a session from any process. The database is read; Temporal is only woken when it seems to have forgotten.

import { setTimeout as delay } from "node:timers/promises";
import { z } from "zod";
import { validate } from "../conversation/validate.js";
import { isDatabaseOutage } from "../prisma/drivers/database-errors.js";
import { readEventPage } from "../prisma/store/events.js";
import { readSession, type Scope } from "../prisma/store/scope.js";
import { sessionErased } from "../prisma/store/sessions.js";
import {
  type CursorAndStatus,
  findTurn,
  listTurnRefs,
  readCursorAndStatus,
  type TurnRecord,
} from "../prisma/store/turns.js";
import { EverloopError } from "../protocol/errors.js";
import type { SessionEvent } from "../protocol/events.js";
import { type SessionLink, turnNotFound } from "./session-link.js";

export interface WaitOptions {
  /** Stops only the waiting. The turn goes on. */
  signal?: AbortSignal;
}

export interface EventOptions extends WaitOptions {
  /** Resumes after this cursor. Default: from the oldest event that is kept. */
  after?: number;
}

const EVENTS_PER_READ = 200;
const OUTAGE_PAUSE_MS = 250;
const QUIET_MS = { first: 2000, longest: 60_000 };
/** The change feed misses nothing, so a reader that waits for no turn need hardly look by itself. */
const IDLE_MS = 3600_000;
const signalSchema = z.instanceof(AbortSignal).nullish();
const cursorSchema = z
  .int()
  .min(0)
  .max(2 ** 31 - 1)
  .default(0);

export function cursorExpired(prunedUpTo: number): EverloopError {
  return new EverloopError(
    "CURSOR_EXPIRED",
    `The session's events up to the cursor ${prunedUpTo} were pruned. Read its history or the turn's result instead, and go on from the cursor in its info.`,
  );
}

function isFinal({ status }: Pick<CursorAndStatus, "status">): boolean {
  return status === "finished" || status === "failed";
}

export class Watch implements Disposable {
  private readonly stop = new AbortController();
  private readonly signals: AbortSignal[];
  private quiet = { cursor: -1, since: 0, ms: QUIET_MS.first };

  constructor(
    private readonly session: SessionLink,
    ...signals: (AbortSignal | undefined)[]
  ) {
    // Not AbortSignal.any, which on Node 20 leaks from long-lived signals.
    this.signals = [session.link.signal, ...signals].flatMap(
      (signal) => validate(signalSchema, signal, "INVALID_ARGUMENT", "The signal") ?? [],
    );
    for (const signal of this.signals) signal.addEventListener("abort", this.abort);
    this.abort();
  }

  [Symbol.dispose](): void {
    for (const signal of this.signals) signal.removeEventListener("abort", this.abort);
  }

  /** Resolves to the turn that holds the result: this one, or the one that it joined. */
  async untilFinal(turnId: string): Promise<TurnRecord> {
    for (;;) {
      const [turn, { seen, hostId }] = await Promise.all([
        this.read((scope) => findTurn(scope, turnId)),
        this.follow(turnId),
      ]);
      if (hostId !== turnId) return this.untilFinal(hostId);
      if (turn && isFinal(turn)) return turn;
      if (!isFinal(seen)) await this.untilChanged(seen.cursor, turnId, true);
    }
  }

  /** A session's events for ever, or one turn's until it ends. */
  async *events(from: number | undefined, turnId?: string): AsyncGenerator<SessionEvent> {
    let after = validate(cursorSchema, from, "INVALID_ARGUMENT", "The cursor");
    let isFromOldest = from === undefined && turnId === undefined;
    for (;;) {
      const { seen, hostId, sequence } = await this.follow(turnId);
      after = Math.max(after, sequence - 1, isFromOldest ? seen.prunedUpTo : 0);
      isFromOldest = false;
      if (after < seen.prunedUpTo) throw cursorExpired(seen.prunedUpTo);
      const turnIds = turnId === undefined ? undefined : [turnId, hostId];
      const { events, isFull } =
        seen.cursor > after
          ? await this.read((scope) =>
              readEventPage(scope, { after, upTo: seen.cursor, turnIds, limit: EVENTS_PER_READ }),
            )
          : { events: [], isFull: false };
      for (const event of events) {
        after = event.cursor;
        yield event;
        if (turnIds && event.turnId === hostId && (event.type === "turn.finished" || event.type === "turn.failed"))
          return;
      }
      if (isFull) continue;
      if (isFinal(seen)) return;
      await this.untilChanged(seen.cursor, turnIds && hostId);
    }
  }

  /** A wait outlasts an outage of the database. */
  async read<T>(work: (scope: Scope) => Promise<T>): Promise<T> {
    for (;;) {
      this.stop.signal.throwIfAborted();
      try {
        return await readSession(this.session.link.db, this.session.key.sessionId, work);
      } catch (error) {
        this.stop.signal.throwIfAborted();
        if (!isDatabaseOutage(error)) throw error;
        await delay(OUTAGE_PAUSE_MS);
      }
    }
  }

  private readonly abort = (): void => {
    const aborted = this.signals.find((signal) => signal.aborted);
    if (aborted) this.stop.abort(aborted.reason);
  };

  private async follow(
    turnId: string | undefined,
  ): Promise<{ seen: CursorAndStatus; hostId: string; sequence: number }> {
    const { sessionId, incarnation } = this.session.key;
    const seen = await this.read((scope) => readCursorAndStatus(scope, turnId ?? ""));
    if (seen?.incarnation !== incarnation) throw sessionErased(sessionId);
    if (turnId !== undefined && seen.status === null) throw turnNotFound(turnId);
    const own = { seen, hostId: turnId ?? "", sequence: seen.sequence ?? 0 };
    return seen.joinedTurnId ? { ...(await this.follow(seen.joinedTurnId)), sequence: own.sequence } : own;
  }

  private async untilChanged(cursor: number, turnId: string | undefined, skipsSteps = false): Promise<void> {
    if (cursor !== this.quiet.cursor) this.quiet = { cursor, since: Date.now(), ms: QUIET_MS.first };
    const { since, ms } = this.quiet;
    if (turnId !== undefined && Date.now() - since >= ms) {
      this.quiet = { cursor, since: Date.now(), ms: Math.min(ms * 2, QUIET_MS.longest) };
      // Not awaited, and tried again after the next quiet spell: the answer may come while Temporal is away.
      this.revive(turnId).catch(() => {});
    }
    const patienceMs = turnId === undefined ? IDLE_MS : this.quiet.since + this.quiet.ms - Date.now();
    const { link, key } = this.session;
    await link.db.changes.wait(key.sessionId, cursor, patienceMs, this.stop.signal, skipsSteps);
  }

  /** Starts a workflow that has gone, and repeats a signal whose sender died before sending it. */
  private async revive(turnId: string): Promise<void> {
    const { turn, running, next } = await this.read(async (scope) => ({
      turn: await findTurn(scope, turnId),
      next: (await listTurnRefs(scope, "queued", 1))[0],
      running: await listTurnRefs(scope, "running"),
    }));
    if (!turn || turn.finishedAt) return;
    if (turn.status !== "queued" || running.length > 0 || !next) return this.session.workflow.start();
    // Only ever the first in line: waiters wake in any order.
    await this.session.workflow.signal("message", { stored: next });
  }
}
