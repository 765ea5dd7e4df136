import { CancellationScope, condition } from "@temporalio/workflow";
import type { Closing, TurnEnd, TurnKey } from "../protocol/decisions.js";
import { ERROR_CODES, EverloopError, type Failure } from "../protocol/errors.js";
import { reportedBy, run } from "./activities.js";
import { signalSession } from "./delegates.js";
import type { QueuedTurn } from "./inbox.js";
import type { LiveSession } from "./live-session.js";
import { runTurn } from "./turn.js";

const CANCELLED: Closing = { outcome: "cancelled" };

/** The coded failure behind an error, if it has one. Any other error is a fault of the workflow's own. */
export function failureOf(error: unknown): Failure | undefined {
  if (error instanceof EverloopError) return { code: error.code, message: error.message };
  const failure = reportedBy(error);
  return failure && { code: ERROR_CODES.find((code) => code === failure.type) ?? "INTERNAL", message: failure.message };
}

/** Answers the inbox, one turn at a time. Whatever goes wrong ends that turn, and the next one starts. */
export async function answerTurns(session: LiveSession): Promise<never> {
  const { inbox } = session;
  for (;;) {
    await condition(() => inbox.current !== undefined);
    const end = await answer(session, inbox.current as QueuedTurn);

    inbox.finishCurrent();
    session.step = 0;
    session.waits.clear();
    session.nudged.clear();
    session.learn(end);
    if (end.next && !inbox.current && session.arrivals.length === 0) inbox.accept(end.next);
  }
}

async function answer(session: LiveSession, turn: QueuedTurn): Promise<TurnEnd> {
  const key: TurnKey = { ...session.key, turnId: turn.id };
  const reply = turn.stopped || turn.error ? undefined : await workUntilStopped(session, turn, key);
  if (reply && !reply.delegates) return reply;

  const { error, stopped } = turn;
  const input = { ...key, closing: error ? { error } : CANCELLED, asStarted: stopped };
  const end =
    reply ?? (await session.perform(() => run("closeTurn", input, error ? "fail the turn" : "cancel the turn")));
  await Promise.all((end.delegates ?? []).map((id) => signalSession(id, "cancel", {})));
  return end;
}

async function workUntilStopped(session: LiveSession, turn: QueuedTurn, key: TurnKey): Promise<TurnEnd | undefined> {
  const scope = new CancellationScope();
  try {
    return await scope.run(() =>
      Promise.race([
        turn.edit ? session.perform(() => run("editHistory", key, "edit the history")) : runTurn(session, key),
        condition(() => turn.stopped === true).then(() => undefined),
      ]),
    );
  } catch (cause) {
    const error = failureOf(cause);
    if (!error || error.code === "SESSION_ERASED") throw cause;
    turn.error = error;
    return undefined;
  } finally {
    scope.cancel();
  }
}
