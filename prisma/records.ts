// The rows that a database's observer is told of. They are apart from the store, which is built on the database.

import type { JournalEntry } from "../protocol/decisions.js";
import type { EventBody } from "../protocol/events.js";
import type { Json } from "../protocol/json.js";
import type { SessionStatus } from "../protocol/state.js";
import type { Usage } from "../protocol/usage.js";
import type { Session as Row } from "./generated/sqlite/client.js";

export interface LoopRecord {
  name: string;
  /** `answering`: inside `runTurn`. `waiting`: inside `ask`. `stopped`: cancelled or failed. */
  status: "running" | "answering" | "waiting" | "done" | "stopped";
  /** The turn that the loop last ran in. */
  turnId: string;
  /** How many states have been saved. */
  step: number;
  state?: Json;
  result?: Json;
  /** The text that started the loop. */
  message: string;
  journal: JournalEntry[];
}

export interface Handover {
  /** The assistants that had the session before. Their budgets still hold, and their names still load it. */
  earlier?: string[];
  /** The one that takes over at the next model call. */
  next?: string;
  /** Those to which a tool may hand it, as the last sender who said so has it. Default: all. */
  allowed?: string[];
}

/** A call of a turn that was taken back, which was not undone. */
export interface StandingEffect {
  /** Where its turn stood in the transcript. */
  position: number;
  tool: string;
  /** A preview. */
  input: Json;
  /** It broke off, and may not have taken effect. */
  isUncertain?: true;
}

type Structured = "status" | "metadata" | "templateParams" | "usage" | "memoryUsage" | "loop" | "handover" | "standing";

export interface SessionRecord extends Omit<Row, Structured> {
  status: SessionStatus;
  metadata: Record<string, Json> | null;
  standing: StandingEffect[] | null;
  templateParams: Record<string, Json>;
  usage: Usage;
  memoryUsage: Usage;
  loop: LoopRecord | null;
  handover: Handover | null;
}

export interface NewEvent {
  sessionId: string;
  cursor: number;
  turnId: string;
  /** `ends` marks a row that stands for several deltas: where each one's text ends. The last is at `cursor`. */
  body: EventBody & { ends?: number[] };
  /** For text that is a part of its turn's response: where in that it begins. */
  inResponseAt?: number;
}
