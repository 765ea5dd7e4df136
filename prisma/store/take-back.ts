// A rewind's part of the session's rows. It all happens in one transaction, and undoing the tools follows as an edit.

import { digestOf } from "../../conversation/ids.js";
import { inBatches } from "../memory/tables.js";
import { listActedCalls } from "./acted-calls.js";
import { isBackgroundResult, resultId } from "./background.js";
import { changeTable, readEarlier } from "./changes.js";
import { stopTurn } from "./ending.js";
import { deleteVersionsOf } from "./file-versions.js";
import { findMessageFor, takeBackMessages } from "./former-messages.js";
import { messageTable } from "./messages.js";
import { type Cut, type Past, readPast } from "./past.js";
import { BLANK_TURN, enqueue, queueDue } from "./queue.js";
import { deleteSchedules, saveSchedule } from "./schedules.js";
import type { Scope } from "./scope.js";
import { updateDetails } from "./session-details.js";
import type { SessionTransaction } from "./session-transaction.js";
import { envTable, writeEnv } from "./sessions.js";
import { findTurn, insertTurns, type TurnRecord, turnTable, type Undoing } from "./turns.js";

const OUTLINE = ["id", "kind", "status", "sequence", "firstPosition", "dueAt", "originTurnId"] as const;
type Outline = Pick<TurnRecord, (typeof OUTLINE)[number]>;

export interface Rewind extends Cut {
  /** In the order in which they were sent. */
  turns: Outline[];
}

/** Which turns a rewind to `target` takes back. An interrupt jumps the queue, so the transcript's order decides. */
export async function findRewind(scope: Scope, target: TurnRecord, nextPosition: number): Promise<Rewind> {
  const { sessionId } = scope;
  const all = await turnTable.pick(scope, [...OUTLINE], { sessionId, takenBack: null }, "ORDER BY sequence");
  const sentSince = `AND turn_id IN (SELECT id FROM turns WHERE session_id = ? AND sequence >= ?)`;
  const end =
    target.firstPosition ??
    (
      await messageTable.pick(
        scope,
        ["position"],
        { sessionId },
        `${sentSince} ORDER BY position LIMIT 1`,
        sessionId,
        target.sequence,
      )
    )[0]?.position ??
    nextPosition;
  const written = await messageTable.pick(
    scope,
    ["turnId"],
    { sessionId, position: { above: end - 1 } },
    "GROUP BY turn_id",
  );
  const turnIds = new Set([target.id, ...written.flatMap(({ turnId }) => turnId ?? [])]);
  for (const { id, kind, status, sequence, firstPosition, dueAt } of all) {
    const isLater = sequence > target.sequence || (status === "queued" && end < nextPosition);
    // A waiting edit is still applied, and a waiting reminder or result stays for as long as its origin does.
    if (firstPosition === null ? kind === "message" && dueAt === null && isLater : firstPosition >= end)
      turnIds.add(id);
  }
  for (const { id, originTurnId } of all) if (originTurnId !== null && turnIds.has(originTurnId)) turnIds.add(id);
  return { end, handoversFrom: end + 1, turnIds, turns: all.filter(({ id }) => turnIds.has(id)) };
}

async function restoreReminders(
  tx: SessionTransaction,
  { revivedReminders }: Past,
  turnIds: Cut["turnIds"],
): Promise<void> {
  for (const change of revivedReminders.filter(({ name }) => !turnIds.has(name))) {
    const repeating = await readEarlier(tx, change, change.number);
    if (repeating) await saveSchedule(tx, JSON.parse(repeating), tx.now);
    else
      await turnTable.update(
        tx,
        { sessionId: tx.sessionId, id: change.name },
        { status: "scheduled", outcome: null, finishedAt: null },
      );
  }
  for (const turnId of inBatches([...turnIds])) await deleteSchedules(tx, { sessionId: tx.sessionId, turnId });
}

async function restore(tx: SessionTransaction, past: Past, { end, turnIds }: Cut): Promise<void> {
  const { sessionId } = tx;
  for (const key of past.changedKeys) {
    const value = Object.hasOwn(past.env, key) ? past.env[key] : undefined;
    await (value === undefined ? envTable.delete(tx, { sessionId, key }) : writeEnv(tx, { [key]: value }));
  }
  await restoreReminders(tx, past, turnIds);
  if (past.fields.title !== tx.session.title) await updateDetails(tx, { title: past.fields.title });
  for (const { kind, name, number, earlierOf } of past.keptChanges.filter((kept) => kept.earlierOf !== kept.number)) {
    const earlier = await readEarlier(tx, { kind, name }, earlierOf);
    await changeTable.update(tx, { sessionId, kind, name, number }, { earlier });
  }
  for (const { kind, name, number } of past.droppedChanges)
    await changeTable.delete(tx, { sessionId, kind, name, number });

  const where = { sessionId, kind: "message", takenBack: null, status: ["finished", "failed"] } as const;
  const latest = "AND first_position IS NOT NULL ORDER BY first_position DESC LIMIT 1";
  const [last] = await turnTable.pick(tx, ["id"], { ...where, status: [...where.status] }, latest);
  tx.update({
    ...past.fields,
    lastTurnId: last?.id ?? null,
    edition: tx.session.edition + 1,
    standing: tx.session.standing?.map((effect) => ({ ...effect, position: Math.min(effect.position, end) })) ?? null,
  });
}

/** The model still waits for the result of a call that a remaining turn made. */
async function resendResults(
  tx: SessionTransaction,
  rewind: Rewind,
  target: TurnRecord,
  cursor: number,
): Promise<void> {
  for (const { id, dueAt, originTurnId, firstPosition } of rewind.turns) {
    const isOwed = id !== target.id && isBackgroundResult({ id, dueAt }) && !rewind.turnIds.has(originTurnId ?? id);
    if (!isOwed || firstPosition === null) continue;
    const content = (await findMessageFor(tx, { takenBack: cursor }, firstPosition))?.message.content;
    if (content) await enqueue(tx, { id: resultId(), mode: "queue", input: { content }, dueAt: tx.now, originTurnId });
  }
}

/** Not to be guessed, so that no sender can take it first. */
export function undoingIdOf(incarnation: string, cursor: number): string {
  return `rewind-${digestOf(incarnation, cursor).slice(0, 20)}`;
}

/** It counts as running from the start, since then no other turn can open before it, not even an interrupt. */
function startUndoing(tx: SessionTransaction, undo: Undoing, secrets: string[] | undefined): Promise<void> {
  const place = {
    sessionId: tx.sessionId,
    id: undoingIdOf(tx.session.incarnation, undo.cursor),
    sequence: undo.cursor,
  };
  const fields = { digest: "", createdAt: new Date(), input: { undo }, options: secrets ? { secrets } : null };
  return insertTurns(tx, [{ ...BLANK_TURN, ...place, ...fields, kind: "edit", mode: "queue", status: "running" }]);
}

/** Takes back `target` and all later turns, and stops those that are open. `secrets` are sealed, for `compensate`. */
export async function takeBack(tx: SessionTransaction, target: TurnRecord, secrets?: string[]): Promise<Rewind> {
  const rewind = await findRewind(tx, target, tx.session.nextPosition);
  for (const { id } of rewind.turns.filter(({ status }) => ["running", "queued", "scheduled"].includes(status))) {
    const open = await findTurn(tx, id);
    if (open) await stopTurn(tx, open, { outcome: "cancelled" });
  }
  const ids = rewind.turns.map(({ id }) => id);
  tx.emit("", { type: "history.edited", takenBack: ids });
  const { cursor } = tx.session;
  for (const id of inBatches(ids)) await turnTable.update(tx, { sessionId: tx.sessionId, id }, { takenBack: cursor });
  await restore(tx, await readPast(tx, tx.session, rewind), rewind);
  for (const turnIds of inBatches(ids)) await deleteVersionsOf(tx, turnIds);
  await takeBackMessages(tx, rewind.end, cursor);

  const { calls, hasDelegates } = await listActedCalls(tx, ids);
  if (calls.length > 0 || hasDelegates) await startUndoing(tx, { cursor, position: rewind.end }, secrets);
  await resendResults(tx, rewind, target, cursor);
  await queueDue(tx, tx.now);
  return rewind;
}
