// Notices a model that makes the same calls again and again, and gets the same results.
import { parseExact } from "../../conversation/exact-json.js";
import { digestOf } from "../../conversation/ids.js";
import { callsOf, type SystemMessage, type ToolCall, textOf } from "../../conversation/message.js";
import { READ_RESULT } from "../../conversation/stub.js";
import type { TurnProgress, TurnRecord } from "../../prisma/store/turns.js";
import { LIMITS } from "../../protocol/limits.js";
import { digestOfAttachment, promptAttachmentsOf } from "../context/attachments.js";
import type { Entry } from "../step/context-cache.js";

/** Enough to see a cycle of several steps go round three times. */
const REMEMBERED_STEPS = 24;

export interface Repetition {
  /** Ends this step's request. It is not stored, so it goes once the model has moved on. */
  notes: SystemMessage[];
  warnings: string[];
  /** To store with the step, so that the count outlasts a crash and a compaction. */
  progress: TurnProgress;
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

function digestOfCall({ function: call }: ToolCall, { message, position }: Entry): string {
  const input = JSON.stringify(parseExact(call.arguments), withSortedKeys);
  // The note in a clipped result names its position, which is new each time.
  const text = textOf(message.content).replaceAll(`${READ_RESULT} with id ${position}`, "");
  return digestOf(call.name, input, text, ...promptAttachmentsOf([message]).map(digestOfAttachment));
}

/**
 * Looks at the step that `entries` end with. Any step with a new call or a new result starts the count again, so
 * polling that makes progress is left alone, also when it sleeps in between. So does a word from the user.
 */
export function checkRepetition(turn: TurnRecord, entries: Entry[]): Repetition {
  const [caller, ...results] = entries.slice(entries.findLastIndex(({ message }) => message.role !== "tool"));
  const calls = caller ? callsOf(caller.message) : [];
  if (calls.length === 0 || results.length < calls.length)
    return { notes: [], warnings: [], progress: { repetition: undefined } };

  const { steps: earlier = [], isTold = false } = turn.progress?.repetition ?? {};
  const digest = digestOf(...calls.map((call, index) => digestOfCall(call, results[index] as Entry)).sort()).slice(
    0,
    12,
  );
  const steps = [...(earlier.includes(digest) ? earlier : new Set(earlier)), digest].slice(-REMEMBERED_STEPS);
  const repeats = steps.filter((step) => step === digest).length >= LIMITS.identicalCalls;
  const progress = { repetition: { steps, isTold: repeats } };
  if (!repeats) return { notes: [], warnings: [], progress };

  const tools = [...new Set(calls.map((call) => call.function.name))].join(", ");
  const fact = `called ${tools} at least ${LIMITS.identicalCalls} times with the same arguments and the same result`;
  const content = `You are repeating yourself: you have ${fact}. Unless you are waiting for that result to change, do not make the call again. Use what you have, try another way, or tell the user what is in the way.`;
  const warnings = isTold ? [] : [`The model is repeating itself, and has been told so: it ${fact}.`];
  return { notes: [{ role: "system", content }], warnings, progress };
}
