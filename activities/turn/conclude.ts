import { addUsage } from "../../conversation/usage.js";
import { MAX_TEXT_LENGTH, recordOwedMemory } from "../../prisma/memory/owed.js";
import type { SessionRecord } from "../../prisma/records.js";
import { endTurn, type Reply } from "../../prisma/store/ending.js";
import { appendMessage, listUserTexts } from "../../prisma/store/messages.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { type TurnRecord, updateTurn } from "../../prisma/store/turns.js";
import { NO_USAGE, type Usage } from "../../protocol/usage.js";
import { answerLoop } from "../step/loop-journal.js";
import { noteProgress } from "../step/model-attempt.js";
import type { TurnScope } from "../step/turn-scope.js";

/** A reply inside a custom loop's `runTurn` goes back to the loop. A limit ends the turn even there. */
export function returnsToLoop({ loop }: SessionRecord, turn: TurnRecord, { outcome }: Reply): boolean {
  const isLimit = outcome === "step_limit" || outcome === "budget_exceeded" || outcome === "paused";
  return loop?.status === "answering" && loop.turnId === turn.id && !isLimit;
}

/** The limit that forbids another model call, counting one call and its usage that are not stored yet if given. */
export function limitReached(scope: TurnScope, unstored?: Usage): Reply["outcome"] | undefined {
  const modelCalls = (scope.turn.progress?.modelCalls ?? 0) + Number(unstored !== undefined);
  if (scope.isOverBudget(unstored)) return "budget_exceeded";
  return modelCalls >= scope.assistant.maxSteps ? "step_limit" : undefined;
}

/** Shows the reply to the `afterTurn` hook, before it is stored. */
export async function screenReply(scope: TurnScope, reply: Reply, unstored: Usage = NO_USAGE): Promise<Reply> {
  if (returnsToLoop(scope.session, scope.turn, reply) || reply.outcome === "paused") return reply;
  const usage = addUsage(scope.turn.usage, unstored);
  const { block, response } = await scope.hook("afterTurn", {
    outcome: reply.outcome,
    response: reply.response,
    usage,
  });
  return block === undefined
    ? { ...reply, response: response ?? reply.response }
    : { outcome: "refused", response: block };
}

/** Adds an assistant message that no model wrote, as a step of its own. */
export async function say(tx: SessionTransaction, turn: TurnRecord, text: string): Promise<void> {
  if (text === "") return;
  await appendMessage(tx, { turnId: turn.id, source: "everloop", message: { role: "assistant", content: text } });
  tx.emit(turn.id, { type: "text.delta", step: turn.step, text });
  await updateTurn(tx, turn, { step: turn.step + 1 });
}

/** Ends the turn with a reply that is in the transcript already. */
export async function conclude(
  tx: SessionTransaction,
  scope: TurnScope,
  turn: TurnRecord,
  reply: Reply,
): Promise<void> {
  if (returnsToLoop(tx.session, turn, reply)) {
    answerLoop(tx, turn.id, "runTurn", { outcome: reply.outcome, response: reply.response });
    return noteProgress(tx, turn, { ending: undefined, corrections: undefined });
  }
  await endTurn(tx, turn, reply);
  const { title, parentId } = tx.session;
  if (scope.assistant.titles && title === null && parentId === null && reply.outcome === "completed")
    tx.update({ titleOwed: true });
  if (reply.outcome !== "refused") await oweMemory(tx, scope, turn);
}

async function oweMemory(tx: SessionTransaction, { assistant, runtime }: TurnScope, turn: TurnRecord): Promise<void> {
  // A delegate's "user" is another model.
  if (!assistant.memory || tx.session.parentId !== null || turn.firstPosition === null) return;
  const userText = (await listUserTexts(tx, turn.firstPosition, MAX_TEXT_LENGTH)).join("\n\n");
  if (userText.trim() === "") return;
  const { id: sessionId, userId } = tx.session;
  const replyText = turn.response ?? "";
  await recordOwedMemory(tx.queries, { userId, sessionId, turnId: turn.id, userText, replyText, at: new Date() });
  runtime.usersOwedMemoryUpdate.add(userId);
}
