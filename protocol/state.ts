// What callers are told about a session and its turns.
import type { Failure } from "./errors.js";
import type { Json } from "./json.js";
import type { Usage } from "./usage.js";

export const MODES = ["queue", "steer", "interrupt"] as const;
export type Mode = (typeof MODES)[number];

export type Outcome = "completed" | "cancelled" | "refused" | "truncated" | "step_limit" | "budget_exceeded";

/** A page that a reply cites, or that a hosted tool found for it. */
export interface Source {
  url: string;
  title: string;
}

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
