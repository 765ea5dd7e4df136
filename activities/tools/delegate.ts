import type { Assistant } from "../../assistant/assistant.js";
import { textOf } from "../../conversation/message.js";
import { previewJson } from "../../prisma/store/events.js";
import { findMessage } from "../../prisma/store/messages.js";
import { insertFirstTurn } from "../../prisma/store/queue.js";
import { readSession } from "../../prisma/store/scope.js";
import { findSession, insertSession, readEnv, writeEnv } from "../../prisma/store/sessions.js";
import { type CallResult, callRefOf, errorResult, updateStep } from "../../prisma/store/steps.js";
import { findTurn, isOpen, TASK, type TurnRecord } from "../../prisma/store/turns.js";
import { listPendingWaits } from "../../prisma/store/waits.js";
import type { Wait } from "../../protocol/decisions.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import type { CallInput } from "./call-input.js";
import type { OpenCall } from "./open-call.js";
import { previewWaits } from "./parking.js";

function resultOf(turn: TurnRecord | undefined): CallResult {
  if (!turn || turn.error)
    return errorResult(`The delegate failed. ${turn?.error?.message ?? "Its session was erased."}`);
  if (turn.outcome === "completed") return { content: turn.response || "(no reply)", isError: false };
  return errorResult(`The delegate stopped early (${turn.outcome}). ${turn.response ?? ""}`.trim());
}

/** The task as the delegate got it. */
async function inputOf({ scope }: OpenCall, id: string, turn: TurnRecord | undefined): Promise<Json> {
  const first = await readSession(scope.runtime.db, id, (child) => findMessage(child, turn?.firstPosition ?? 0));
  return { task: textOf(first?.message.content ?? (turn?.input?.content as string | undefined) ?? "") };
}

async function createDelegate(
  call: OpenCall,
  id: string,
  assistant: string,
  { value, json }: CallInput,
): Promise<void> {
  await call.write(async (tx, step) => {
    if (step.delegateId) return;
    const { userId, tenantId, templateParams, depth } = tx.session;
    const child = { queries: tx.queries, dialect: tx.dialect, sessionId: id };
    const lineage = { parentId: tx.sessionId, parentTurnId: step.turnId, depth: depth + 1 };
    await insertSession(child, { id, assistant, userId, tenantId, templateParams, ...lineage, cursor: 1 });
    await writeEnv(child, await readEnv({ ...child, sessionId: call.scope.context.sessionId }));
    await insertFirstTurn(child, TASK, (value as { task: string }).task);
    await updateStep(tx, step, { status: "waiting", delegateId: id, attempts: 1, startedAt: new Date() });
    tx.emit(step.turnId, { type: "tool.started", ...callRefOf(step), input: previewJson(json), attempt: 1 });
    tx.emit(step.turnId, { type: "delegate.started", ...callRefOf(step), sessionId: id, assistant });
  });
}

/** Looks how far a delegate is. Its reply becomes the call's result. */
export async function awaitDelegate(call: OpenCall, id: string): Promise<Wait | undefined> {
  const { scope } = call;
  const { session, turn, waits } = await readSession(scope.runtime.db, id, async (child) => ({
    session: await findSession(child),
    turn: await findTurn(child, TASK),
    waits: await listPendingWaits(child, scope.rootId),
  }));
  if (session && turn && isOpen(turn)) return { id, assistant: session.assistant, ...previewWaits(waits) };
  return call.settle(await call.screened(await inputOf(call, id, turn), resultOf(turn)));
}

export async function runDelegate(call: OpenCall, { name }: Assistant, input: CallInput): Promise<Wait | undefined> {
  if (call.scope.session.depth >= LIMITS.delegationDepth) {
    return call.refuse(`Tasks can be handed on at most ${LIMITS.delegationDepth} times. Do this one yourself.`);
  }
  const id = `delegate-${call.key}`;
  await createDelegate(call, id, name, input);
  return awaitDelegate(call, id);
}
