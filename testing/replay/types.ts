import type { Assistant } from "../../assistant/index.js";
import type { Session } from "../../client/index.js";
import type { Failure } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import type { Feedback, Outcome } from "../../protocol/state.js";
import type { Usage } from "../../protocol/usage.js";
import type { Lines, RateLimit } from "../internals.js";

/** A stored session, or an export of one: its path, its `file:` URL, its text or its lines. */
export type ReplaySource = Session | URL | Lines;

/** It fails by returning `false` or by throwing, so assertions work in it. */
export type ReplayCheck = (turn: ComparedTurn) => unknown;

export interface ReplayOptions {
  /** Only turns that the assistant of this name answered. */
  assistant?: string;
  /** Only turns from this time on. Text is ISO 8601: a day, which starts in UTC, or a time with its offset. */
  since?: Date | string;
  /** Only turns before this time. */
  until?: Date | string;
  /** Only turns with feedback, or with a score within these bounds. */
  feedback?: boolean | { minScore?: number; maxScore?: number };
  /** Only the turns with these ids. */
  turnIds?: string[];
  /** Only this many of the selected turns, the latest. */
  limit?: number;
  /** With `calls`, a reply that is worded differently is no divergence. Default: `replies`. */
  compare?: "replies" | "calls";
  /** Compares replies whose text differs: a model's name, or an assistant whose system message has your criteria. */
  judge?: string | Assistant;
  /** By name. Each is given every turn. */
  checks?: Record<string, ReplayCheck>;
  /** Whether a turn passes although it diverges. An error, a check or a reply that is judged worse still fails it. */
  allowChanges?: boolean;
  /** The result of a call that has no recorded one. Without it, or for `undefined`, the model is told an error. */
  answer?(call: { tool: string; input: Json; sessionId: string; turnId: string }): unknown;
  /** For hooks, as `ctx.secrets`. A turn's own are not kept. */
  secrets?: Record<string, string>;
  /** How many turns run at once. Default: 4. */
  concurrency?: number;
  /** As in `startEverloop`. */
  rateLimits?: Record<string, RateLimit>;
  /** As in `startEverloop`. */
  hookTimeout?: number | string;
  /** Called before the first turn, and after each. */
  onProgress?(progress: { done: number; total: number }): void;
  signal?: AbortSignal;
}

export interface ReplayedCall {
  step: number;
  tool: string;
  input: Json;
  /** Why it got no recorded result: the turn had made no such call, or the new assistant refuses it. */
  problem?: string;
}

/** How one assistant answered a turn. */
export interface TurnAnswer {
  calls: ReplayedCall[];
  outcome: Outcome | "failed";
  response: string;
  error?: Failure;
  /** Of the turn's own model calls, without delegates and summaries. */
  usage: Usage;
}

export interface Divergence {
  /** As the new assistant's steps are numbered. */
  step: number;
  /** `calls`: other calls, or none. `refused`: the same call, which would not run now. `outcome`: another ending. */
  kind: "calls" | "refused" | "outcome" | "reply";
  /** What each did at that step, in words. */
  before: string;
  after: string;
}

export interface Verdict {
  /** The new reply, beside the stored one. */
  rating: "same" | "better" | "worse";
  reason: string;
}

/** The fields of `TurnAnswer` are the new assistant's. */
export interface ComparedTurn extends TurnAnswer {
  sessionId: string;
  id: string;
  /** The text that opened the turn. */
  message: string;
  feedback?: Feedback;
  same: boolean;
  /** The first step at which the new assistant acts differently. */
  divergence?: Divergence;
  before: TurnAnswer;
  verdict?: Verdict;
  /** The assistant has memory, but what the turn recalled is not known, as in an export. It was told nothing. */
  withoutMemories?: true;
}

export interface ReplayedTurn extends ComparedTurn {
  /** Why it does not pass. Empty if it does. */
  failures: string[];
}

export interface SkippedTurn {
  sessionId: string;
  id: string;
  reason: string;
}

export interface ReplayResult {
  /** Some turn was replayed, and none has `failures`. */
  ok: boolean;
  /** By source, and then in the order of the conversation. */
  turns: ReplayedTurn[];
  /** Selected turns that could not be replayed. */
  skipped: SkippedTurn[];
  /** The sums over `turns`. `spent` is all that the replay used, with summaries and the judge. */
  usage: { before: Usage; after: Usage; spent: Usage };
}
