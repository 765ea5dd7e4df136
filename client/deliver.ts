import { randomId } from "../conversation/ids.js";
import { bytesOf } from "../conversation/message.js";
import { parseTranscript } from "../conversation/transcript.js";
import { refuseIfTooLarge } from "../conversation/validate.js";
import { unlearnTurns } from "../memory/unlearn.js";
import { applyEdit } from "../prisma/store/edits.js";
import { allowHandovers } from "../prisma/store/handover.js";
import { enqueue, type NewTurn, readQueue, requestCancel, withdraw } from "../prisma/store/queue.js";
import { writeSessionAfter } from "../prisma/store/session-transaction.js";
import {
  findCurrentTurn,
  findIdAhead,
  type HistoryEdit,
  listOpenTurns,
  refOf,
  type TurnRecord,
} from "../prisma/store/turns.js";
import { hasCode, messageOf } from "../protocol/errors.js";
import type { SessionLink } from "./session-link.js";

interface Enqueued {
  turn: TurnRecord;
  after: string | null;
}

/** Tells the workflow of a stored turn. If that fails the turn is taken back, so a rejected send is never answered. */
async function announce(session: SessionLink, { turn, after }: Enqueued): Promise<void> {
  if (turn.status === "running") return session.workflow.start();
  if (turn.status !== "queued") return;
  try {
    await session.workflow.signal("message", { stored: refOf(turn), after });
  } catch (error) {
    const code = hasCode(error, "SESSION_CONFLICT") ? error.code : "TEMPORAL_UNAVAILABLE";
    const failure = { code, message: messageOf(error) };
    const wasTakenUp = await session.write((tx) => withdraw(tx, turn.id, failure)).catch(() => false);
    if (!wasTakenUp) throw error;
  }
}

/** Stores a message, then signals its key. */
export async function deliver(session: SessionLink, sent: NewTurn, handOffTo?: string[] | "any"): Promise<void> {
  await session.link.temporal();
  const { interrupted, ...enqueued } = await writeSessionAfter(
    session.link.db,
    session.key,
    (scope) => Promise.all([readQueue(scope, sent.id), findIdAhead(scope)]),
    async (tx, [rows, last]) => {
      allowHandovers(tx, handOffTo);
      const interrupted = sent.mode === "interrupt" ? await findCurrentTurn(tx) : undefined;
      const turn = await enqueue(tx, sent, { rows });
      return { interrupted, turn, after: turn.resent ? await findIdAhead(tx, turn) : last };
    },
  );
  await announce(session, enqueued);
  if (!interrupted || enqueued.turn.status !== "queued" || enqueued.turn.resent) return;
  // Last, so that a rejected send stops nothing. The signal stops the turn too, but a worker that starts later could
  // take another step of it first.
  await session.write((tx) => requestCancel(tx, interrupted.id)).catch(() => {});
}

export async function deliverHistory(session: SessionLink, at: HistoryEdit["at"], given: unknown): Promise<string> {
  const messages = parseTranscript(given, "The list of messages");
  for (const [index, { content }] of messages.entries()) refuseIfTooLarge(bytesOf(content), `messages[${index}]`);
  return deliverEdit(session, `edit-${randomId()}`, { at, messages });
}

/** Applies an edit at once if nothing is ahead of it, and otherwise queues it. Resolves to its id. */
export async function deliverEdit(session: SessionLink, id: string, change: HistoryEdit): Promise<string> {
  const enqueued = await session.write(async (tx) => {
    const isIdle = (await listOpenTurns(tx, 1)).length === 0;
    const edit = await enqueue(tx, { id, mode: "queue", input: { edit: change } });
    if (isIdle) await unlearnTurns(tx, await applyEdit(tx, edit));
    return { turn: edit, after: await findIdAhead(tx, edit) };
  });
  await announce(session, enqueued);
  return enqueued.turn.id;
}
