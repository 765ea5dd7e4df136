// What callers are told about a session and its turns.
import type { Failure } from "./errors.js";
import type { Json } from "./json.js";
import type { Usage } from "./usage.js";

export const MODES = ["queue", "steer", "interrupt"] as const;
export type Mode = (typeof MODES)[number];

/** `paused`: the message was kept for a person to answer. */
export type Outcome = "completed" | "cancelled" | "refused" | "truncated" | "step_limit" | "budget_exceeded" | "paused";

/** A page that a reply cites, or that a hosted tool found for it. */
export interface Source {
  url: string;
  title: string;
}

export const APPROVAL_STATUSES = ["pending", "approved", "denied", "expired", "withdrawn"] as const;
/** `withdrawn`: its turn ended first. */
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];
export const WAIT_STATUSES = [...APPROVAL_STATUSES, "completed"] as const;
export type WaitStatus = (typeof WAIT_STATUSES)[number];

/** With `user`, also a caller who is confined to the session's user. */
export type Settler = "user" | "operator";

interface ParkedCall {
  id: string;
  tool: string;
  input: Json;
  /** Set when `input` is only the start of its JSON text. `session.state()` always has it whole. */
  inputCut?: true;
  /** When the wait ends by itself, in ISO 8601. */
  expiresAt?: string;
  /** The session that it runs in, when a delegate or a background call waits. */
  delegate?: string;
  /** Set when the conversation goes on meanwhile. */
  background?: true;
}

export interface PendingApproval extends ParkedCall {
  /** Set when an end user cannot decide it. */
  approver?: "operator";
}

/** A call of an external tool, which waits for `completeCall`. */
export interface PendingCall extends ParkedCall {
  /** Set when an end user can complete it. */
  completer?: "user";
}

/** A tool that comes with a message. Its calls wait for the sender's `completeCall`. */
export interface FrontendTool {
  name: string;
  description?: string;
  /** A JSON Schema. */
  parameters?: unknown;
}

export interface BackgroundCall {
  id: string;
  tool: string;
  /** The session that it runs in. Cancelling that session's turn cancels the call. */
  sessionId: string;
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

export const SESSION_STATUSES = ["idle", "running", "waiting"] as const;
export type SessionStatus = (typeof SESSION_STATUSES)[number];

/** The answer to the `state` query. */
export interface SessionState {
  status: SessionStatus;
  /** Set while a person answers in the assistant's place. The workflow's own query lacks it. */
  paused?: true;
  queued: number;
  turn: { id: string; step: number; retry?: RetryNotice } | null;
  pendingApprovals: PendingApproval[];
  pendingCalls: PendingCall[];
  usage: Usage;
  lastTurn: LastTurn | null;
}

/** Why an occurrence of a schedule got no run. */
export const SKIP_REASONS = ["overlap", "missed", "closed", "queue_full"] as const;
export type SkipReason = (typeof SKIP_REASONS)[number];

/** What someone thought of a turn. */
export interface Feedback {
  score?: number;
  comment?: string;
  by?: string;
  /** ISO 8601. */
  at: string;
}
