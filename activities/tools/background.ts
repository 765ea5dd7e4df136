import type { Tool } from "../../assistant/define-tool.js";
import { backgroundReceipt } from "../../conversation/background.js";
import { listBackgroundCalls } from "../../prisma/store/background.js";
import { closeOpenTurns } from "../../prisma/store/closing.js";
import { previewJson } from "../../prisma/store/events.js";
import { insertMessages } from "../../prisma/store/messages.js";
import { BLANK_TURN } from "../../prisma/store/queue.js";
import type { Scope } from "../../prisma/store/scope.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { insertSession, listDelegates } from "../../prisma/store/sessions.js";
import {
  callRefOf,
  insertSteps,
  newStep,
  readArguments,
  type StepRecord,
  updateStep,
} from "../../prisma/store/steps.js";
import { findTurn, insertTurns, TASK, withSecrets } from "../../prisma/store/turns.js";
import type { Dispatch } from "../../protocol/decisions.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import { BACKGROUND_ID_PREFIX } from "../../protocol/signals.js";
import { CANCEL_BACKGROUND_CALL } from "../context/background-tools.js";
import type { TurnScope } from "../step/turn-scope.js";
import type { OpenCall } from "./open-call.js";

/** A delegate's session ends with its task, so a later result would have nowhere to go. There the call is waited for. */
export function runsInBackground(scope: TurnScope, tool: Tool): boolean {
  return tool.background === true && scope.session.parentId === null;
}

/** A session whose one turn stands just after a model step that made this call. So it runs like any other call. */
async function createSession(
  tx: SessionTransaction,
  call: OpenCall,
  sessionId: string,
  written: string,
): Promise<void> {
  const { assistant, userId, tenantId, templateParams, depth } = tx.session;
  const { name, turnId, callId } = call.step;
  const child = { queries: tx.queries, dialect: tx.dialect, sessionId };
  const lineage = { parentId: tx.sessionId, parentTurnId: turnId, depth, background: true };
  await insertSession(child, {
    id: sessionId,
    assistant,
    userId,
    tenantId,
    templateParams,
    ...lineage,
    cursor: 1,
    nextPosition: 3,
  });
  const task = { id: TASK, sessionId, sequence: 1, digest: "", createdAt: tx.now, step: 1, firstPosition: 0 };
  const secrets = withSecrets({}, call.scope.turn.options?.secrets);
  await insertTurns(child, [{ ...BLANK_TURN, ...task, ...secrets, kind: "message", mode: "queue", status: "running" }]);
  const toolCall = { id: callId ?? "", type: "function", function: { name, arguments: written } } as const;
  await insertMessages(child, [
    {
      position: 0,
      turnId: TASK,
      source: "everloop",
      message: { role: "user", content: `Run ${name} in the background.` },
    },
    {
      position: 1,
      turnId: TASK,
      source: "everloop",
      message: { role: "assistant", content: null, tool_calls: [toolCall] },
    },
  ]);
  await insertSteps(child, [
    newStep({ sessionId, turnId: TASK, step: 0, callIndex: 0, name, callId, messagePosition: 2 }),
  ]);
}

/** For a call that has its result. Repeated activities say it again, since the first may never have been heard. */
export async function dispatchOf(reader: Scope, step: StepRecord, assistant: string): Promise<Dispatch | undefined> {
  const { delegateId, name, status } = step;
  if (delegateId?.startsWith(BACKGROUND_ID_PREFIX)) return { start: { id: delegateId, assistant } };
  if (name !== CANCEL_BACKGROUND_CALL || status !== "done") return undefined;
  const sessionId = BACKGROUND_ID_PREFIX + JSON.parse(await readArguments(reader, step))?.id;
  const call = { ...reader, sessionId };
  if ((await findTurn(call, TASK))?.outcome !== "cancelled") return undefined;
  return { stop: [sessionId, ...(await listDelegates(call)).map((key) => key.sessionId)] };
}

export async function startInBackground(call: OpenCall, input: Json): Promise<Dispatch | undefined> {
  const sessionId = BACKGROUND_ID_PREFIX + call.key;
  const written = await call.scope.read((reader) => readArguments(reader, call.step));
  return call.write(async (tx, step) => {
    if ((await listBackgroundCalls(tx)).length >= LIMITS.backgroundCalls) {
      const content = `Error: ${LIMITS.backgroundCalls} calls are running in the background, so this one did not start. Wait for one, or cancel one.`;
      await call.store(tx, step, { content, isError: true });
      return undefined;
    }
    await createSession(tx, call, sessionId, written);
    await updateStep(tx, step, { delegateId: sessionId, attempts: 1, startedAt: new Date() });
    tx.emit(step.turnId, { type: "tool.started", ...callRefOf(step), input: previewJson(input), attempt: 1 });
    tx.emit(step.turnId, { type: "background.started", ...callRefOf(step), call: { id: call.key }, sessionId });
    await call.store(tx, step, { content: backgroundReceipt(call.key), isError: false });
    return dispatchOf(tx, step, tx.session.assistant);
  });
}

/** The rows are closed here, and the workflow then tells those sessions' workflows. */
export async function cancelBackgroundCall(call: OpenCall, input: unknown): Promise<Dispatch | undefined> {
  const { scope } = call;
  const { id } = input as { id: string };
  const sessionId = BACKGROUND_ID_PREFIX + id;
  const family = await scope.read(listDelegates);
  const own = family.find((key) => key.sessionId === sessionId);
  if (!own) return call.refuse(`No background call has the id "${id}". Use one from list_background_calls.`);

  const wasRunning = await closeOpenTurns(scope.runtime.db, own, { outcome: "cancelled" });
  const below = await scope.read((reader) => listDelegates({ ...reader, sessionId }));
  for (const key of below) await closeOpenTurns(scope.runtime.db, key, { outcome: "cancelled" });
  const content = wasRunning ? "Cancelled. What the call had already done stands." : "The call had already ended.";
  await call.settle({ content, isError: false });
  return { stop: [own, ...below].map((key) => key.sessionId) };
}
