// What the workflow and its activities tell each other: keys and decisions, never conversation content.
import type { Failure } from "./errors.js";
import type { Json } from "./json.js";
import type { TurnRef } from "./signals.js";
import type { LastTurn, Outcome, PendingApproval, PendingCall } from "./state.js";
import type { Usage } from "./usage.js";

export interface SessionKey {
  sessionId: string;
  incarnation: string;
}

export interface TurnKey extends SessionKey {
  turnId: string;
}

export interface StepKey extends TurnKey {
  step: number;
}

export interface CallKey extends StepKey {
  /** The call's index in its step. Running workflows' histories hold it under this name. */
  position: number;
}

/** What a session is between turns. */
export interface BetweenTurns {
  usage: Usage;
  lastTurn: LastTurn | null;
  /** When the earliest scheduled message is due, in epoch milliseconds. */
  wakeAt?: number;
  memoryOwed?: true;
  /** Whether a custom loop waits for the answer to its question. */
  asking?: true;
}

export interface OpenedSession extends BetweenTurns {
  incarnation: string;
  running?: TurnRef;
  queued: TurnRef[];
  parentId?: string;
}

export interface TurnEnd extends BetweenTurns {
  type: "finished";
  /** The first in the database's queue, in case its sender died between storing and signalling it. */
  next?: TurnRef;
  /** The delegates whose turns were closed with this one. */
  delegates?: string[];
}

export interface PlannedCall extends Pick<CallKey, "position"> {
  tool: string;
  /** Its first attempt runs as a local activity. */
  local?: true;
}

export interface ToolCalls {
  type: "tools";
  step: number;
  /** Those that still lack a result. */
  calls: PlannedCall[];
  usage: Usage;
}

export type Decision = TurnEnd | ToolCalls | LoopCheckpoint | { type: "compact" };

/** What is left to do for a call that has its result: sessions whose workflows must start, or hear that they have ended. */
export interface Dispatch {
  start?: { id: string; assistant: string };
  stop?: string[];
}

/** A tool call that cannot go on until someone decides an approval, completes the call, or its delegate finishes. */
export interface Wait {
  /** A `nudge` signal with this id ends the wait. */
  id: string;
  approvals: PendingApproval[];
  /** Absent in what 0.1.0 recorded. */
  calls?: PendingCall[];
  /** When the wait expires, in epoch milliseconds. */
  until?: number;
  /** Set when `id` is a delegate's session. */
  assistant?: string;
}

export type LoopOperation =
  | { type: "say"; text: string }
  | { type: "ask"; text: string }
  | { type: "strategy"; name: string; params: Record<string, Json> }
  | { type: "runTurn"; text?: string }
  | { type: "sleep"; ms: number }
  | { type: "save"; state: Json }
  | { type: "done"; result: Json };

/** What one `ctx` call of a custom loop returned. */
export interface JournalEntry {
  type: LoopOperation["type"];
  value: Json;
}

/** Where a custom loop stands: enough to run its step again up to the first call that has no answer. */
export interface LoopCheckpoint {
  type: "loop";
  name: string;
  step: number;
  /** Absent before the first state is saved. */
  state?: Json;
  message: string;
  journal: JournalEntry[];
}

export type LoopReply = TurnEnd | ToolCalls | LoopCheckpoint | { type: "value"; value: Json };

/** A `message` signal as it arrived. The activity that stores it checks its fields. */
export type Submission = { id: string; inline: unknown } | { id: string; refusal: Failure } | { id: string };

export interface Admitted {
  /** Those that are still waiting for an answer. */
  turns: TurnRef[];
  /** The last one that was refused. */
  refused?: LastTurn;
  wakeAt?: number;
}

/** Why a turn ends before the model has answered. */
export type Closing = { outcome: Extract<Outcome, "cancelled"> } | { error: Failure };
