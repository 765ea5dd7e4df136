import type { Failure } from "./errors.js";

export type { EventBody, SessionEvent } from "./events.js";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export const DEFAULT_TASK_QUEUE = "everloop";
export const WORKFLOW_TYPE = "session";
export const WORKFLOW_ID_PREFIX = "session/";

export function workflowIdOf(sessionId: string): string {
  return WORKFLOW_ID_PREFIX + sessionId;
}

export const LIMITS = {
  /** A message, an image, a tool result, or one message of a history edit. */
  contentBytes: 32 * 1024 * 1024,
  /** Text in a signal from a plain Temporal client. It must fit one activity input. */
  inlineBytes: 1536 * 1024,
  /** Session, user and message ids. */
  idBytes: 200,
  /** Waiting messages. Their ids must fit one continue-as-new input. */
  queuedMessages: 5000,
  /** A reply or an approval's input in the `state` query. */
  queryPreviewBytes: 2048,
  /** A custom loop's state, and each value that its `ctx` returns. */
  loopValueBytes: 256 * 1024,
  /** All that a custom loop's `ctx` returns within one step. */
  loopJournalBytes: 1024 * 1024,
  /** Tool calls in one step. */
  parallelCalls: 256,
  delegationDepth: 3,
} as const;

export const MODES = ["queue", "steer", "interrupt"] as const;
export type Mode = (typeof MODES)[number];

export type Outcome = "completed" | "cancelled" | "refused" | "truncated" | "step_limit" | "budget_exceeded";

export interface Usage {
  promptTokens: number;
  completionTokens: number;
  totalTokens: number;
  /** The part of `promptTokens` that came from the provider's cache. Absent when none did. */
  cachedTokens?: number;
  /** The part of `completionTokens` spent on reasoning. Absent when none was. */
  reasoningTokens?: number;
  /** In the currency of `budget.prices`. Absent without prices. */
  cost?: number;
  /** Set when a provider sent no usage for some call, and Everloop counted it instead. */
  estimated?: true;
}

export const NO_USAGE: Usage = Object.freeze({ promptTokens: 0, completionTokens: 0, totalTokens: 0 });

export interface PendingApproval {
  id: string;
  tool: string;
  input: Json;
  /** Set when `input` is only the start of its JSON text. `session.state()` always has it whole. */
  inputCut?: true;
  /** When the call is denied unless decided, in ISO 8601. */
  expiresAt?: string;
  /** The delegate's session, when a delegate asks. */
  delegate?: string;
}

/** Why a model call is waiting to run again. */
export interface RetryNotice {
  attempt: number;
  error: Failure;
  /** The model that the next attempt uses. */
  model: string;
  /** ISO 8601. */
  retryAt: string;
}

export interface LastTurn {
  id: string;
  outcome: Outcome | "failed";
  /** The first 2 KB of the reply. */
  response: string;
  responseCut?: true;
  error?: Failure;
}

/** The answer to the `state` query. */
export interface SessionState {
  status: "idle" | "running" | "waiting";
  queued: number;
  turn: { id: string; step: number; retry?: RetryNotice } | null;
  pendingApprovals: PendingApproval[];
  usage: Usage;
  lastTurn: LastTurn | null;
}

/** The workflow's input. A plain Temporal client needs only `assistant`. */
export interface SessionInput {
  assistant: string;
  userId?: string;
  /** Set by Everloop's client, which has stored the session: a workflow that finds it erased must not create it. */
  stored?: true;
}

/** The `message` signal from a plain Temporal client. */
export interface InlineMessage {
  text: string;
  id?: string;
  mode?: Mode;
}

/** What the workflow knows of a queued message or history edit: its content is in the database. */
export interface TurnRef {
  id: string;
  mode: Mode;
  edit?: true;
}

/** The `message` signal from Everloop's client. */
export interface StoredMessageSignal {
  stored: TurnRef;
  /** Set for a failed turn that is tried again, which the workflow may still take for the running one. */
  again?: true;
}

/** The `cancel` signal. Without `turnId` it stops the running turn. */
export interface CancelSignal {
  turnId?: string;
}

/** The `approval` signal. */
export interface ApprovalSignal {
  id: string;
  approved: boolean;
  reason?: string;
}
