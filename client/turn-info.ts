import { type Content, callsOf } from "../conversation/message.js";
import { findMessage } from "../prisma/store/messages.js";
import type { Scope } from "../prisma/store/scope.js";
import { listSteps, MODEL_CALL, type StepRecord } from "../prisma/store/steps.js";
import type { TurnRecord, TurnStatus } from "../prisma/store/turns.js";
import type { Failure } from "../protocol/errors.js";
import type { Json } from "../protocol/json.js";
import type { Mode, Outcome } from "../protocol/state.js";
import type { Usage } from "../protocol/usage.js";

/** A message or a history edit, and what became of it. Times are ISO 8601. */
export interface TurnInfo {
  id: string;
  /** Its place in the session: the cursor at which its events begin. */
  sequence: number;
  kind: "message" | "edit";
  mode: Mode;
  status: TurnStatus;
  /** `null` for an edit, an invalid message, or one that an edit has removed. */
  message: Content | null;
  /** For a steer, the turn that it joined. */
  joinedTurnId?: string;
  outcome?: Outcome;
  response?: string;
  error?: Failure;
  usage: Usage;
  /** For a scheduled message. */
  dueAt?: string;
  createdAt: string;
  finishedAt?: string;
}

/** One model call or tool call. */
export interface StepInfo {
  step: number;
  kind: "model" | "tool";
  /** The model or the tool. */
  name: string;
  status: StepRecord["status"];
  attempts: number;
  callId?: string;
  /** A tool's arguments, as the model wrote them. */
  input?: Json;
  /** A model's text, or a tool's whole result. */
  content?: Content;
  usage?: Usage;
  /** The session of the delegate that this call started. */
  delegateId?: string;
  startedAt?: string;
  finishedAt?: string;
}

export async function describeTurn(scope: Scope, turn: TurnRecord): Promise<TurnInfo> {
  const { id, sequence, kind, mode, status, usage, firstPosition } = turn;
  const stored = firstPosition === null ? undefined : await findMessage(scope, firstPosition);
  return {
    id,
    sequence,
    kind,
    mode,
    status,
    message: stored?.message.content ?? turn.input?.content ?? null,
    joinedTurnId: turn.joinedTurnId ?? undefined,
    outcome: turn.outcome ?? undefined,
    response: turn.response ?? undefined,
    error: turn.error ?? undefined,
    usage,
    dueAt: turn.dueAt?.toISOString(),
    createdAt: turn.createdAt.toISOString(),
    finishedAt: turn.finishedAt?.toISOString(),
  };
}

export async function describeSteps(scope: Scope, turnId: string): Promise<StepInfo[]> {
  const steps: StepInfo[] = [];
  let calls: ReturnType<typeof callsOf> = [];
  for (const row of await listSteps(scope, [turnId])) {
    const message = row.messagePosition === null ? undefined : (await findMessage(scope, row.messagePosition))?.message;
    if (row.callIndex === MODEL_CALL) calls = message ? callsOf(message) : [];
    const written = calls[row.callIndex]?.function.arguments;
    steps.push({
      step: row.step,
      kind: row.callIndex === MODEL_CALL ? "model" : "tool",
      name: row.name,
      status: row.status,
      attempts: row.attempts,
      callId: row.callId ?? undefined,
      input: written && JSON.parse(written),
      content: message?.content ?? undefined,
      usage: row.usage ?? undefined,
      delegateId: row.delegateId ?? undefined,
      startedAt: row.startedAt?.toISOString(),
      finishedAt: row.finishedAt?.toISOString(),
    });
  }
  return steps;
}
