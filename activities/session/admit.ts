import { z } from "zod";
import { digestOf } from "../../conversation/ids.js";
import { describeIssues, idSchema } from "../../conversation/validate.js";
import { enqueue, queueDue } from "../../prisma/store/queue.js";
import { readBetweenTurns } from "../../prisma/store/session-state.js";
import { type SessionTransaction, writeSession } from "../../prisma/store/session-transaction.js";
import { findTurn, listTurnRefs, refOf, type TurnRecord } from "../../prisma/store/turns.js";
import type { Admitted, SessionKey, Submission } from "../../protocol/decisions.js";
import { type Failure, hasCode } from "../../protocol/errors.js";
import { MODES } from "../../protocol/state.js";
import type { Runtime } from "../step/runtime.js";

const inlineSchema = z.object({
  text: z.string().regex(/\S/, "Expected some text"),
  id: idSchema.nullish(),
  mode: z.string().toLowerCase().pipe(z.enum(MODES)).nullish(),
});

async function store(tx: SessionTransaction, submission: Submission): Promise<TurnRecord | undefined> {
  const id = idSchema.safeParse(submission.id).data ?? digestOf(submission.id);
  const refuse = (refusal: Failure): Promise<TurnRecord> =>
    enqueue(tx, { id, mode: "queue", input: null }, { refusal });
  if ("refusal" in submission) return refuse(submission.refusal);
  if (!("inline" in submission)) return findTurn(tx, id);

  const { inline } = submission;
  const { data, error } = inlineSchema.safeParse(typeof inline === "string" ? { text: inline } : inline);
  if (data) return enqueue(tx, { id, mode: data.mode ?? "queue", input: { content: data.text } });
  const message = `The message signal is not valid. ${describeIssues(error)}. Send { "text": "Hi" }, with an optional id and mode.`;
  return refuse({ code: "INVALID_MESSAGE", message });
}

/** Moves signalled messages into the database. Even an invalid one gets a row, which says what was wrong. */
export function admit({ db }: Runtime, input: SessionKey & { submissions: Submission[] }): Promise<Admitted> {
  return writeSession(db, input, async (tx) => {
    const admitted: Admitted = { turns: [] };
    for (const submission of input.submissions) {
      try {
        const turn = await store(tx, submission);
        if (turn?.status === "queued") admitted.turns.push(refOf(turn));
        if (turn?.status === "failed")
          admitted.refused = (await readBetweenTurns(tx, tx.session)).lastTurn ?? undefined;
      } catch (error) {
        if (!hasCode(error, "MESSAGE_CONFLICT")) throw error;
        tx.emit("", { type: "warning.raised", message: `MESSAGE_CONFLICT: ${error.message}` });
      }
    }
    return admitted;
  });
}

export function admitDue({ db }: Runtime, input: SessionKey & { at: number }): Promise<Admitted> {
  return writeSession(db, input, async (tx) => {
    await queueDue(tx, new Date(input.at));
    // The whole queue, so that a repeat of this activity names the reminders again. But no interrupt: it may have
    // been answered by the time that this result arrives, and would then stop the next turn.
    const turns = (await listTurnRefs(tx, "queued")).filter(({ mode }) => mode !== "interrupt");
    return { turns, wakeAt: tx.session.wakeAt?.getTime() };
  });
}
