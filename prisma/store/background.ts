// A background call runs as the one turn of a session of its own, below the session that made it.
import { backgroundResult } from "../../conversation/background.js";
import { randomId } from "../../conversation/ids.js";
import { BACKGROUND_ID_PREFIX } from "../../protocol/signals.js";
import type { BackgroundCall } from "../../protocol/state.js";
import { findMessage } from "./messages.js";
import { enqueue, queueDue } from "./queue.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { sessionTable } from "./sessions.js";
import { listSteps, stepTable } from "./steps.js";
import { TASK, type TurnRecord, turnTable } from "./turns.js";

const RESULT_ID_PREFIX = "result-";

/** `suffix` must not be guessable, or a sender could take the id first. */
export function resultId(suffix: string = randomId()): string {
  return RESULT_ID_PREFIX + suffix;
}

/** Those that have not ended, oldest first. */
export async function listBackgroundCalls(scope: Scope): Promise<BackgroundCall[]> {
  const sql = `SELECT s.id AS session_id, c.name FROM sessions s
    JOIN turns t ON t.session_id = s.id AND t.id = ? AND t.status = 'running'
    JOIN steps c ON c.session_id = s.id AND c.turn_id = t.id
    WHERE s.parent_id = ? AND s.background ORDER BY s.created_at, s.id`;
  const calls = await stepTable.query(scope, sql, [TASK, scope.sessionId]);
  return calls.map(({ sessionId, name }) => ({
    id: sessionId.slice(BACKGROUND_ID_PREFIX.length),
    tool: name,
    sessionId,
  }));
}

export async function hasMadeBackgroundCalls(scope: Scope): Promise<boolean> {
  return (
    (await sessionTable.pick(scope, ["id"], { parentId: scope.sessionId, background: true }, "LIMIT 1")).length > 0
  );
}

/** Sends the call's result to the session that made it. Call it in the transaction that ends the call's turn. */
export async function sendResultToParent(tx: SessionTransaction, { error }: TurnRecord): Promise<void> {
  const [call] = await listSteps(tx, [TASK]);
  const result = call && (await findMessage(tx, call.messagePosition ?? 0));
  const id = tx.sessionId.slice(BACKGROUND_ID_PREFIX.length);
  const content = backgroundResult({ id, tool: call?.name ?? "" }, result?.message.content ?? "", error?.message);
  const originTurnId = tx.session.parentTurnId;
  tx.alsoInParent(async (parent) => {
    await enqueue(parent, { id: resultId(), mode: "queue", input: { content }, dueAt: parent.now, originTurnId });
    await queueDue(parent, parent.now);
  });
}

/** Only Everloop's own messages have a due time, so a sender cannot pass theirs off as a result. */
export function isBackgroundResult({ id, dueAt }: Pick<TurnRecord, "id" | "dueAt">): boolean {
  return dueAt !== null && id.startsWith(RESULT_ID_PREFIX);
}

export async function listQueuedResults(scope: Scope): Promise<string[]> {
  const where = { sessionId: scope.sessionId, status: "queued" } as const;
  const queued = await turnTable.pick(scope, ["id", "dueAt"], where, "AND due_at IS NOT NULL ORDER BY sequence");
  return queued.filter(isBackgroundResult).map(({ id }) => id);
}
