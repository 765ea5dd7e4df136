// Every way in which a turn gets its final row.
import type { Closing } from "../../protocol/decisions.js";
import type { Failure } from "../../protocol/errors.js";
import type { Outcome } from "../../protocol/state.js";
import { foldDeltas, resetDeltas } from "./deltas.js";
import { applyHandover } from "./handover.js";
import { appendMessage, type Withheld } from "./messages.js";
import type { PackedContent } from "./packed-content.js";
import type { SessionTransaction } from "./session-transaction.js";
import { rootIdOf } from "./sessions.js";
import { errorResult, findStep, listOpenCalls, MODEL_CALL, settleCall, updateStep } from "./steps.js";
import { dropInput, type TurnRecord, updateTurn, withSecrets } from "./turns.js";
import { withdrawWaits } from "./waits.js";

export interface Reply {
  outcome: Outcome;
  response: string;
  structured?: boolean;
  /** The turn's message whose content is exactly the response, and no blob. */
  replyPosition?: number;
}

/** Makes the turn's row final. Its transcript must be complete. */
export async function endTurn(
  tx: SessionTransaction,
  turn: TurnRecord,
  end: Reply | { error: Failure },
): Promise<void> {
  // No step is left at which a hand-over could take effect.
  if (turn.status === "running") await applyHandover(tx, turn);
  const ended = { finishedAt: new Date(), cancelRequested: false };
  if (turn.kind === "message" && turn.status !== "scheduled") tx.update({ lastTurnId: turn.id });
  if ("error" in end) {
    // Its input and progress stay, for a retry.
    await updateTurn(tx, turn, { status: "failed", error: end.error, ...ended, ...withSecrets(turn, undefined) });
    tx.emit(turn.id, { type: "turn.failed", error: end.error });
  } else {
    // Its options stay, for a regenerate or a replay.
    await updateTurn(tx, turn, {
      ...end,
      status: "finished",
      ...ended,
      progress: null,
      ...withSecrets(turn, undefined),
    });
    tx.emit(turn.id, { type: "turn.finished", outcome: end.outcome, response: turn.response ?? "", usage: turn.usage });
  }
}

/** Moves a queued message into the transcript of `host`: its own turn, or the one that it steers. */
export async function moveToTranscript(
  tx: SessionTransaction,
  sent: TurnRecord,
  host: TurnRecord,
  { content, withheld }: { content: PackedContent; withheld?: Withheld },
): Promise<void> {
  const source = sent.dueAt ? "everloop" : "user";
  const firstPosition = await appendMessage(tx, {
    turnId: host.id,
    source,
    withheld,
    message: { role: "user", content },
  });
  const place = sent === host ? { status: "running" as const } : { status: "joined" as const, joinedTurnId: host.id };
  await dropInput(tx, sent, { ...place, firstPosition, progress: sent.progress });
  tx.emit(host.id, sent === host ? { type: "turn.started" } : { type: "message.joined", messageId: sent.id });
}

async function fillOpenCalls(tx: SessionTransaction, turn: TurnRecord, cause: string): Promise<void> {
  const calls = await listOpenCalls(tx, turn.id, turn.step - 1);
  if (calls.length > 0) await withdrawWaits(tx, await rootIdOf(tx, tx.session));
  for (const call of calls) {
    const effect = call.startedAt ? "while this call ran, so its outcome is unknown" : "before this call ran";
    const when = call.unscreened ? "after this call had taken effect, so only its result is missing" : effect;
    await settleCall(tx, call, errorResult(`The turn ${cause} ${when}.`));
  }
}

/** Ends the model call in progress, and resolves to the text of it that stays in the transcript. */
async function stopModelCall(tx: SessionTransaction, turn: TurnRecord, keepText: boolean): Promise<string> {
  const call = await findStep(tx, { turnId: turn.id, step: turn.step, callIndex: MODEL_CALL });
  if (!call) return "";
  const { text } = await foldDeltas(tx, call);
  if (text && !keepText) await resetDeltas(tx, call);
  const content = keepText ? text : "";
  const messagePosition = content
    ? await appendMessage(tx, { turnId: turn.id, source: "model", message: { role: "assistant", content } })
    : null;
  await updateStep(tx, call, { status: "failed", holder: null, finishedAt: new Date(), messagePosition });
  return content;
}

/** Ends a turn wherever it stands, and leaves the transcript valid. A turn that has ended stays as it is. */
export async function stopTurn(tx: SessionTransaction, turn: TurnRecord, closing: Closing): Promise<void> {
  if (!["scheduled", "queued", "running"].includes(turn.status)) return;
  const cancelled = "outcome" in closing;
  // Half of an undoing would leave effects that nobody is told of.
  if (turn.input?.undo && (cancelled || closing.error.code === "SESSION_CLOSED")) return;
  let response = "";
  if (turn.status === "running") {
    await fillOpenCalls(tx, turn, cancelled ? "was cancelled" : "failed");
    response = await stopModelCall(tx, turn, cancelled);
  }
  const { loop } = tx.session;
  // After any other failure the loop can go on from its saved state.
  if (loop?.turnId === turn.id && (cancelled || closing.error.code === "LOOP_FAILED")) {
    tx.update({ loop: { ...loop, status: "stopped", journal: [] } });
  }
  await endTurn(tx, turn, cancelled ? { outcome: closing.outcome, response } : closing);
}
