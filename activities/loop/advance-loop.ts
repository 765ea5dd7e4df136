import { z } from "zod";
import { randomId } from "../../conversation/ids.js";
import { validate } from "../../conversation/validate.js";
import type { LoopRecord } from "../../prisma/records.js";
import type { Reply } from "../../prisma/store/ending.js";
import { appendMessage } from "../../prisma/store/messages.js";
import { readSession, type Scope } from "../../prisma/store/scope.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import type { TurnRecord } from "../../prisma/store/turns.js";
import type { LoopOperation, LoopReply, StepKey } from "../../protocol/decisions.js";
import { answerLoop, isInLoop } from "../step/loop-journal.js";
import { ModelAttempt } from "../step/model-attempt.js";
import { decideNextMove } from "../step/next-move.js";
import type { Runtime } from "../step/runtime.js";
import { readTurn, type StoredTurn, TurnScope } from "../step/turn-scope.js";
import { conclude, say, screenReply } from "../turn/conclude.js";
import { executeStrategy } from "./execute-strategy.js";

/** `step` is the loop's step here, and `index` counts its `ctx` calls. */
export interface LoopCall extends StepKey {
  index: number;
  operation: LoopOperation;
}

const textOperation = z.object({ text: z.string().optional(), ms: z.number().nonnegative().optional() });

function isDue(stored: StoredTurn, { step, index }: LoopCall): stored is StoredTurn & { turn: TurnRecord } {
  const { session, turn } = stored;
  const isNext = session.loop?.step === step && session.loop.journal.length === index;
  return turn?.status === "running" && isInLoop(session, turn) && isNext;
}

/** The call's value if the journal has it, and otherwise where the turn now stands. */
async function readReply(scope: Scope, { session, turn }: StoredTurn, { step, index }: LoopCall): Promise<LoopReply> {
  const isCurrent = turn?.status === "running" && isInLoop(session, turn) && session.loop?.step === step;
  const entry = isCurrent ? session.loop?.journal[index] : undefined;
  return entry ? { type: "value", value: entry.value } : decideNextMove(scope, session, turn);
}

function replyOf(operation: LoopOperation): Reply | undefined {
  if (operation.type === "ask") return { outcome: "completed", response: operation.text ?? "" };
  if (operation.type !== "done") return undefined;
  const { result = null } = operation;
  if (result === null || typeof result === "string") return { outcome: "completed", response: result ?? "" };
  return { outcome: "completed", response: JSON.stringify(result), structured: true };
}

async function apply(tx: SessionTransaction, turn: TurnRecord, operation: LoopOperation): Promise<void> {
  const loop = tx.session.loop as LoopRecord;
  switch (operation.type) {
    case "say":
      await say(tx, turn, operation.text ?? "");
      return answerLoop(tx, turn.id, "say", null);
    case "sleep":
      return answerLoop(tx, turn.id, "sleep", tx.now.getTime() + operation.ms);
    case "runTurn":
      if (operation.text) {
        await appendMessage(tx, {
          turnId: turn.id,
          source: "everloop",
          message: { role: "user", content: operation.text },
        });
      }
      return tx.update({ loop: { ...loop, status: "answering" } });
    case "save": {
      const { state = null } = operation;
      tx.update({ loop: { ...loop, step: loop.step + 1, state, journal: [] } });
      return tx.emit(turn.id, { type: "loop.advanced", loop: loop.name, step: loop.step + 1, state });
    }
    case "ask":
      return tx.update({ loop: { ...loop, status: "waiting" } });
    case "done":
      return tx.update({ loop: { ...loop, status: "done", result: operation.result, journal: [] } });
    case "strategy":
      return;
  }
}

/** Carries out one `ctx` call of a custom loop, or saves what its step returned. Each commits once. */
export async function advanceLoop(runtime: Runtime, call: LoopCall, signal: AbortSignal): Promise<LoopReply> {
  const { operation } = call;
  const stored = await readSession(runtime.db, call.sessionId, (reader) => readTurn(reader, call));
  if (!isDue(stored, call)) return readSession(runtime.db, call.sessionId, (reader) => readReply(reader, stored, call));
  validate(textOperation, operation, "LOOP_FAILED", `The loop's call of ${operation.type}`);
  const scope = await TurnScope.load(runtime, signal, stored);
  const proposed = replyOf(operation);
  const reply = proposed && (await screenReply(scope, proposed));

  const holder = randomId();
  const attempt = await scope.write(async (tx, turn) => {
    if (!isDue({ session: tx.session, turn }, call)) return undefined;
    await apply(tx, turn, operation);
    if (reply) {
      await say(tx, turn, reply.response);
      await conclude(tx, scope, turn, reply);
    }
    return operation.type === "strategy" ? ModelAttempt.begin(tx, scope, turn, holder) : undefined;
  });
  if (attempt && operation.type === "strategy") {
    await attempt.run(() => executeStrategy(attempt, operation.name, operation.params));
  }
  return scope.read((reader) => readReply(reader, scope, call));
}
