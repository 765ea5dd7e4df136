// A session's state as the database has it, for the workflow and for clients.
import { cutToBytes } from "../../conversation/text.js";
import type { BetweenTurns, TurnEnd } from "../../protocol/decisions.js";
import { LIMITS } from "../../protocol/limits.js";
import type { LastTurn, SessionState } from "../../protocol/state.js";
import { hasOwedMemory } from "../memory/owed.js";
import type { SessionRecord } from "../records.js";
import type { Scope } from "./scope.js";
import { rootIdOf } from "./sessions.js";
import { listOpenCalls } from "./steps.js";
import { countTurns, findTurn, findTurnInTheWay, isOpen, listTurnRefs, type TurnRecord } from "./turns.js";
import { listPendingWaits, pendingOf } from "./waits.js";

async function readLastTurn(scope: Scope, { lastTurnId }: SessionRecord, known?: TurnRecord): Promise<LastTurn | null> {
  const turn = lastTurnId === null || known?.id === lastTurnId ? known : await findTurn(scope, lastTurnId);
  if (!turn || turn.id !== lastTurnId || isOpen(turn)) return null;
  const whole = turn.response ?? "";
  const response = cutToBytes(whole, LIMITS.queryPreviewBytes);
  const { id, outcome, error } = turn;
  return {
    id,
    outcome: outcome ?? "failed",
    response,
    ...(response.length < whole.length && { responseCut: true }),
    ...(error && { error: { ...error, message: cutToBytes(error.message, LIMITS.queryPreviewBytes) } }),
  };
}

export async function readBetweenTurns(
  scope: Scope,
  session: SessionRecord,
  known?: TurnRecord,
): Promise<BetweenTurns> {
  const [lastTurn, memoryOwed] = await Promise.all([
    readLastTurn(scope, session, known),
    session.titleOwed || hasOwedMemory(scope.queries, session.id),
  ]);
  return {
    usage: session.usage,
    lastTurn,
    ...(session.wakeAt && { wakeAt: session.wakeAt.getTime() }),
    ...(memoryOwed && { memoryOwed }),
    ...(session.loop?.status === "waiting" && { asking: true }),
  };
}

export async function readTurnEnd(scope: Scope, session: SessionRecord, known?: TurnRecord): Promise<TurnEnd> {
  const [[next], between] = await Promise.all([
    listTurnRefs(scope, "queued", 1),
    readBetweenTurns(scope, session, known),
  ]);
  return { type: "finished", ...between, ...(next && { next }) };
}

/** Has a workflow that is about to open `turn` go back to the one that is running, if there is one. */
export async function yieldToRunning(
  scope: Scope,
  session: SessionRecord,
  turn: TurnRecord | undefined,
): Promise<TurnEnd | undefined> {
  const next = await findTurnInTheWay(scope, turn);
  return next && { type: "finished", ...(await readBetweenTurns(scope, session)), next };
}

export async function readState(scope: Scope, session: SessionRecord): Promise<SessionState> {
  const [running] = await listTurnRefs(scope, "running");
  const turn = running && (await findTurn(scope, running.id));
  const waits = await listPendingWaits(scope, await rootIdOf(scope, session));
  const isWaiting = turn
    ? waits.some(({ detached }) => !detached || session.parentId !== null)
    : session.loop?.status === "waiting";
  const inToolCalls = turn && (await listOpenCalls(scope, turn.id, turn.step - 1)).length > 0;
  const retry = turn?.progress?.retry;
  return {
    status: isWaiting ? "waiting" : turn ? "running" : "idle",
    ...(session.paused && { paused: true }),
    queued: await countTurns(scope, "queued"),
    turn: turn ? { id: turn.id, step: turn.step - Number(inToolCalls), ...(retry && { retry }) } : null,
    pendingApprovals: waits.filter(({ kind }) => kind === "approval").map(pendingOf),
    pendingCalls: waits.filter(({ kind }) => kind === "result").map(pendingOf),
    usage: session.usage,
    lastTurn: await readLastTurn(scope, session),
  };
}
