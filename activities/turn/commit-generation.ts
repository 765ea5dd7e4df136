import { cleanText } from "../../conversation/text.js";
import type { Generation } from "../../models/types.js";
import { completeDeltas, resetDeltas } from "../../prisma/store/deltas.js";
import { endTurn, type Reply } from "../../prisma/store/ending.js";
import { appendMessage, withholdMessages } from "../../prisma/store/messages.js";
import { staysInline } from "../../prisma/store/packed-content.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import {
  deleteStep,
  errorResult,
  insertSteps,
  newStep,
  type StepRecord,
  settleCall,
} from "../../prisma/store/steps.js";
import type { TurnProgress, TurnRecord } from "../../prisma/store/turns.js";
import { finishModelCall, type ModelAttempt } from "../step/model-attempt.js";
import type { NextMove } from "../step/next-move.js";
import { conclude, returnsToLoop, say, screenReply } from "./conclude.js";
import { recordHostedWork } from "./hosted-calls.js";
import type { Verdict } from "./judge.js";

export function appendFeedback(tx: SessionTransaction, turn: TurnRecord, content: string): Promise<number> {
  return appendMessage(tx, { turnId: turn.id, source: "everloop", message: { role: "user", content } });
}

/** Gives each call a row and a place for its result, so that results stand in the order of the calls. */
async function planCalls(tx: SessionTransaction, modelCall: StepRecord, calls: Verdict["calls"]): Promise<void> {
  const { sessionId, turnId, step } = modelCall;
  const first = tx.reserve(calls.length);
  const steps = calls.map(({ call }, callIndex) => {
    const [name, callId] = [cleanText(call.function.name), cleanText(call.id)];
    return newStep({ sessionId, turnId, step, callIndex, name, callId, messagePosition: first + callIndex });
  });
  await insertSteps(tx, steps);
  for (const planned of steps) {
    const refusal = calls[planned.callIndex]?.refusal;
    if (refusal) await settleCall(tx, planned, errorResult(refusal));
  }
}

/** Stores a model call's message, usage and events, and what follows from them, in one transaction. */
export async function commitGeneration(
  attempt: ModelAttempt,
  generation: Generation,
  reasoning: string,
  { calls, feedback, end: proposed }: Verdict,
  noted: TurnProgress = {},
): Promise<NextMove> {
  const { scope } = attempt;
  const { message: written, usage, warnings } = generation;
  const end = proposed && "outcome" in proposed ? await screenReply(scope, proposed, usage) : proposed;
  const isRewritten = end && "response" in end && end.response !== (written.content ?? "");
  const message = isRewritten ? { ...written, content: end.response, replay: undefined } : written;

  return attempt.commit(async (tx, turn, call) => {
    const text = message.content ?? "";
    const isResponse = end !== undefined && "response" in end && !returnsToLoop(tx.session, turn, end);
    await completeDeltas(tx, call, { text, reasoning }, isResponse);
    // Some providers reject an empty assistant message.
    const isEmpty = !message.content && calls.length === 0;
    const messagePosition = isEmpty ? null : await appendMessage(tx, { turnId: turn.id, source: "model", message });
    const progress = {
      ...noted,
      offer: undefined,
      ...(feedback && { corrections: (turn.progress?.corrections ?? 0) + 1 }),
    };
    await recordHostedWork(tx, turn, call.step, generation);
    await finishModelCall(tx, scope, turn, call, { purpose: "turn", usage, messagePosition, warnings, progress });

    if (calls.length > 0) await planCalls(tx, call, calls);
    if (feedback) await appendFeedback(tx, turn, feedback);
    if (!end) return;
    const replyPosition = text && staysInline(text) ? (messagePosition ?? undefined) : undefined;
    await ("error" in end ? endTurn(tx, turn, end) : conclude(tx, scope, turn, { ...end, replyPosition }));
  });
}

/** Ends the turn with a reply that no model wrote. With `withhold`, the model never sees this turn again. */
export async function commitReply(attempt: ModelAttempt, proposed: Reply, withhold = false): Promise<NextMove> {
  const reply = await screenReply(attempt.scope, proposed);
  return attempt.commit(async (tx, turn, call) => {
    if (call.streamFrom !== tx.session.cursor) await resetDeltas(tx, call);
    await deleteStep(tx, call);
    await say(tx, turn, reply.response);
    if (withhold && turn.firstPosition !== null) await withholdMessages(tx, turn.firstPosition, "all");
    await conclude(tx, attempt.scope, turn, reply);
  });
}
