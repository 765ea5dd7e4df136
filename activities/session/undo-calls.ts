// The part of a rewind that needs a worker. Each call that had acted gets a row, and is undone or found to stand.
import { canBeUndone, listActedCalls, readActedInput } from "../../prisma/store/acted-calls.js";
import { closeOpenTurns } from "../../prisma/store/closing.js";
import { readSession } from "../../prisma/store/scope.js";
import { writeSession } from "../../prisma/store/session-transaction.js";
import { listDelegates, sessionTable } from "../../prisma/store/sessions.js";
import { insertSteps, isSettled, listSteps, newStep, type StepRecord } from "../../prisma/store/steps.js";
import {
  findTurn,
  isOpen,
  listTurnRefs,
  type TurnRecord,
  turnTable,
  updateTurn,
  withSecrets,
} from "../../prisma/store/turns.js";
import type { SessionKey, TurnKey } from "../../protocol/decisions.js";
import { noteProgress } from "../step/model-attempt.js";
import type { Runtime } from "../step/runtime.js";
import { compensate } from "../tools/compensate.js";
import { idempotencyKeyOf } from "../tools/open-call.js";

/** First, so that none acts once the calls have been listed. Resolves to their sessions' ids. */
async function stopDelegates({ db }: Runtime, sessionId: string, turnIds: string[]): Promise<string[]> {
  const dropped = new Set(turnIds);
  const keys = await readSession(db, sessionId, async (scope) => {
    const found: SessionKey[] = [];
    const children = await sessionTable.pick(scope, ["id", "incarnation", "parentTurnId"], { parentId: sessionId });
    for (const { id, incarnation } of children.filter(({ parentTurnId }) => dropped.has(parentTurnId ?? ""))) {
      found.push({ sessionId: id, incarnation }, ...(await listDelegates({ ...scope, sessionId: id })).reverse());
    }
    return found;
  });
  const stopped: string[] = [];
  for (const key of keys) if (await closeOpenTurns(db, key, { outcome: "cancelled" })) stopped.push(key.sessionId);
  return stopped;
}

function plan({ db }: Runtime, key: TurnKey, turnIds: string[]): Promise<StepRecord[]> {
  return writeSession(db, key, async (tx) => {
    const undoing = (await findTurn(tx, key.turnId)) as TurnRecord;
    if (undoing.progress?.isPlanned) return listSteps(tx, [undoing.id]);
    const rows: StepRecord[] = [];
    for (const call of (await listActedCalls(tx, turnIds)).calls) {
      const { session, step } = call;
      const of = {
        sessionId: session.id,
        key: idempotencyKeyOf(session, step),
        turnId: (session.background && session.parentTurnId) || step.turnId,
        resultPosition: canBeUndone(call) ? step.messagePosition : null,
        isUncertain: step.status !== "done",
        isAsWritten: step.effect?.input === undefined,
      };
      const effect = { assistant: session.assistant, ...step.effect, input: await readActedInput(tx, call), of };
      const { name, callId } = step;
      rows.push(
        newStep({
          sessionId: key.sessionId,
          turnId: undoing.id,
          step: rows.length,
          callIndex: 0,
          name,
          callId,
          effect,
        }),
      );
    }
    await insertSteps(tx, rows);
    await noteProgress(tx, undoing, { isPlanned: true });
    return rows;
  });
}

async function undo(runtime: Runtime, key: TurnKey, signal: AbortSignal): Promise<string[]> {
  const { db } = runtime;
  const { sessionId } = key;
  const undoing = await readSession(db, sessionId, (scope) => findTurn(scope, key.turnId));
  const takenBack = undoing?.input?.undo?.cursor;
  if (!undoing || !isOpen(undoing) || takenBack === undefined) return [];
  const turns = await readSession(db, sessionId, (scope) => turnTable.pick(scope, ["id"], { sessionId, takenBack }));
  const turnIds = turns.map(({ id }) => id);

  const delegates = await stopDelegates(runtime, sessionId, turnIds);
  for (const row of await plan(runtime, key, turnIds)) if (!isSettled(row)) await compensate(runtime, key, row, signal);
  await writeSession(db, key, async (tx) => {
    const ended = { status: "finished", outcome: "completed", finishedAt: new Date(), progress: null } as const;
    await updateTurn(tx, undoing, { ...ended, ...withSecrets(undoing, undefined) });
    tx.emit(undoing.id, { type: "history.edited" });
  });
  return delegates;
}

/** An earlier rewind took back later turns, so it goes first. Resolves to the delegates that were stopped. */
export async function undoCalls(runtime: Runtime, key: TurnKey, signal: AbortSignal): Promise<string[]> {
  const running = await readSession(runtime.db, key.sessionId, (scope) => listTurnRefs(scope, "running"));
  const delegates: string[] = [];
  for (const turnId of new Set([...running.map(({ id }) => id), key.turnId])) {
    delegates.push(...(await undo(runtime, { ...key, turnId }, signal)));
    if (turnId === key.turnId) break;
  }
  return delegates;
}
