import type { Delivery } from "../../client/index.js";
import type { SessionEvent } from "../../protocol/events.js";
import type { Database, SessionRecord } from "../internals.js";
import {
  BEFORE_ALL,
  findSession,
  type LedgerEntry,
  listEvents,
  listMessages,
  listSteps,
  listTurns,
  type MessageRecord,
  readLedger,
  readSession,
  type StepRecord,
  type TurnRecord,
} from "../internals.js";
import type { ScriptedRequest } from "../model/request.js";
import type { Heard, Note, ToolWork } from "./notes.js";
import { placeOf, stepAt } from "./places.js";

const ALL_BYTES = Number.MAX_SAFE_INTEGER;
const ALL = 1_000_000;

interface Stored {
  record: SessionRecord;
  turns: TurnRecord[];
  steps: StepRecord[];
  messages: MessageRecord[];
  events: SessionEvent[];
  ledger: LedgerEntry[];
}

export interface SessionEvidence extends Stored {
  /** The ids of the messages whose `send` resolved, in that order. */
  accepted: string[];
  /** What a reader saw while it happened. */
  liveEvents: SessionEvent[];
  /** The ids of its calls for which `completeCall` said `accepted`, once for each time. */
  completed: string[];
  /** The types that each subscriber hears of it, and the events on which it has given up. */
  subscribers: { name: string; types: string[]; failed: Delivery[] }[];
}

/** All that the invariants are judged on. */
export interface Evidence {
  sessions: SessionEvidence[];
  /** From every worker, in the order in which they happened. */
  notes: Note[];
  /** The requests that the model rejected. */
  rejected: ScriptedRequest[];
  heard: Heard[];
  /** The places that had a secret in plain text. */
  leaks: string[];
}

export function readEvidence(db: Database, id: string): Promise<Stored | undefined> {
  return readSession(db, id, async (scope) => {
    const record = await findSession(scope);
    if (!record) return undefined;
    const turns = await listTurns(scope, { after: 0, limit: ALL, maxBytes: ALL_BYTES });
    const turnIds = turns.map((turn) => turn.id);
    return {
      record,
      turns,
      steps: await listSteps(scope, turnIds),
      messages: await listMessages(scope, { after: BEFORE_ALL, limit: ALL, maxBytes: ALL_BYTES }),
      events: await listEvents(scope, { after: 0 }),
      ledger: await readLedger(db, id),
    };
  });
}

export type ToolNote = Note & { work: ToolWork };

export function groupBy<T>(items: T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item] as [T, ...T[]]);
  return [...groups.values()];
}

export function toolNotes(notes: Note[], phase: "during" | "effect"): ToolNote[] {
  return notes.filter((note): note is ToolNote => note.phase === phase && note.work.kind !== "model");
}

/** For each tool call whose `run` started more than once, those starts. */
export function repeatedRuns(notes: Note[]): [ToolNote, ...ToolNote[]][] {
  const starts = toolNotes(notes, "during").filter(({ work }) => work.kind !== "reconcile");
  return groupBy(starts, ({ work }) => work.idempotencyKey).filter(({ length }) => length > 1);
}

/** The row of the step that a note is about. */
export function storedStepOf(note: Note, sessions: SessionEvidence[]): StepRecord | undefined {
  const session = sessions.find(({ record }) => record.id === note.attempt.sessionId);
  return session && stepAt(placeOf(note, session.record, session.steps), session.steps);
}
