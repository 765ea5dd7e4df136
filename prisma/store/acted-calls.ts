// The tool calls of some turns that may have changed the world, with those of their delegates and background calls.
import { parseExact } from "../../conversation/exact-json.js";
import { callsOf } from "../../conversation/message.js";
import type { Json } from "../../protocol/json.js";
import { inBatches } from "../memory/tables.js";
import type { SessionRecord } from "../records.js";
import { findMessageFor } from "./former-messages.js";
import type { Scope } from "./scope.js";
import { findSession, requireSession } from "./sessions.js";
import { listSteps, MODEL_CALL, type StepRecord } from "./steps.js";
import { TASK, type TurnRecord, turnTable } from "./turns.js";

export interface ActedCall {
  session: SessionRecord;
  turn: Pick<TurnRecord, "takenBack" | "copiedFrom">;
  step: StepRecord;
}

function hasActed({ effect, status }: StepRecord): boolean {
  return effect ? !effect.none : status === "done";
}

/** Steps go by the transcript, since workers' clocks may differ. Only the calls of one step go by when they ended. */
function newestFirst(a: StepRecord, b: StepRecord): number {
  const callerOf = ({ messagePosition, callIndex }: StepRecord): number => (messagePosition ?? 0) - callIndex;
  const endOf = ({ finishedAt }: StepRecord): number => finishedAt?.getTime() ?? Number.MAX_SAFE_INTEGER;
  return callerOf(b) - callerOf(a) || endOf(b) - endOf(a) || b.callIndex - a.callIndex;
}

/** The newest first. */
export async function listActedCalls(
  scope: Scope,
  turnIds: string[],
): Promise<{ calls: ActedCall[]; hasDelegates: boolean }> {
  const session = await requireSession(scope);
  const own: ActedCall[] = [];
  for (const ids of inBatches(turnIds)) {
    const where = { sessionId: scope.sessionId, id: ids };
    const turns = await turnTable.pick(scope, ["id", "takenBack", "copiedFrom"], where);
    for (const step of await listSteps(scope, ids)) {
      const turn = turns.find(({ id }) => id === step.turnId);
      if (turn && step.callIndex !== MODEL_CALL && (step.attempts > 0 || step.effect))
        own.push({ session, turn, step });
    }
  }
  const calls: ActedCall[] = [];
  for (const call of own.sort((a, b) => newestFirst(a.step, b.step))) {
    const { delegateId } = call.step;
    const child = delegateId !== null && { ...scope, sessionId: delegateId };
    if (child && (await findSession(child))) calls.push(...(await listActedCalls(child, [TASK])).calls);
    else if (hasActed(call.step)) calls.push(call);
  }
  return { calls, hasDelegates: own.some(({ step }) => step.delegateId !== null) };
}

/** What the call ran with. */
export async function readActedInput(scope: Scope, { session, turn, step }: ActedCall): Promise<Json> {
  if (step.effect?.input !== undefined) return step.effect.input;
  const callerPosition = (step.messagePosition ?? 0) - step.callIndex - 1;
  const caller = await findMessageFor({ ...scope, sessionId: session.id }, turn, callerPosition);
  const calls = caller?.message.role === "assistant" ? callsOf({ ...caller.message, content: null }) : [];
  return parseExact(calls[step.callIndex]?.function.arguments || "{}") as Json;
}

/** A call that broke off has no result to undo it with. One in a fork is still a part of the original. */
export function canBeUndone({ turn, step }: ActedCall): boolean {
  return step.status === "done" && turn.copiedFrom === null;
}
