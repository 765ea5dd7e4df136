import type { Database, Scope, SessionRecord } from "../internals.js";
import { findSession, listSteps, MODEL_CALL, readSession, rootIdOf, TASK } from "../internals.js";
import type { Note } from "./notes.js";
import { placeOf, stepAt } from "./places.js";

const PHASES: Partial<Record<Note["phase"], string>> = {
  before: "before it",
  during: "during it",
  checkpointed: "after a checkpoint",
  effect: "after its effect",
  committing: "inside its commit",
  after: "after its commit",
};

const ACTIVITIES: Record<string, string> = {
  compact: "compaction",
  editHistory: "history edit",
  updateMemory: "memory update",
  openSession: "opening",
  admit: "storing a message",
  admitDue: "queueing a reminder",
  closeTurn: "closing the turn",
  recordDecision: "storing a decision",
};

async function ownerOf(scope: Scope, session: SessionRecord, activity: string): Promise<string> {
  if (session.background) return `background ${(await listSteps(scope, [TASK]))[0]?.name}`;
  // A model call first makes the hand-over that a tool has asked for.
  return (activity === "callModel" && session.handover?.next) || session.assistant;
}

/** A background call asks no model. The activity that would, finds the call at first and then sends its result. */
function backgroundStepOf({ attempt: { activity, step } }: Note): string {
  if (activity === "callModel") return step === 0 ? "starting" : "sending its result";
  return activity === "runTool" ? "the call" : (ACTIVITIES[activity] ?? activity);
}

/** Names the boundaries of one run with none of its random ids, so that the next run finds the same names. */
export class BoundaryNames {
  private readonly seen = new Map<string, string[]>();
  private readonly passed = new Map<string, number>();

  constructor(
    private readonly db: Database,
    private readonly runId: string,
  ) {}

  /** `undefined` for what is no boundary of this run. */
  async of(note: Note): Promise<string | undefined> {
    const step = PHASES[note.phase] && (await this.stepOf(note));
    if (!step) return undefined;
    const name = `${step}: ${PHASES[note.phase]}`;
    const times = (this.passed.get(name) ?? 0) + 1;
    this.passed.set(name, times);
    return times === 1 ? name : `${name} (${times})`;
  }

  /** Counts from 1, in the order in which each value of a group first comes. */
  private ordinal(group: string, value: string): number {
    const seen = this.seen.get(group) ?? [];
    this.seen.set(group, seen);
    return seen.indexOf(value) + 1 || seen.push(value);
  }

  private async stepOf(note: Note): Promise<string | undefined> {
    const { sessionId, scheduleId, turnId, step, index, operation, activity } = note.attempt;
    if (scheduleId !== undefined) return scheduleId.includes(this.runId) ? "schedule, starting a run" : undefined;
    return readSession(this.db, sessionId, async (scope) => {
      const session = await findSession(scope);
      if (!session || !(await rootIdOf(scope, session)).includes(this.runId)) return undefined;
      const owner = await ownerOf(scope, session, activity);
      const nth = this.ordinal(`assistant ${owner}`, sessionId);
      const parts = [nth === 1 ? owner : `${owner} ${nth}`];
      if (session.background) return [...parts, backgroundStepOf(note)].join(", ");
      if (turnId !== undefined) parts.push(`turn ${this.ordinal(`session ${sessionId}`, turnId)}`);

      const steps = await listSteps(scope, turnId === undefined ? [] : [turnId]);
      const place = placeOf(note, session, steps);
      if (place && activity === "editHistory")
        parts.push(`undoing ${place.step}`, `tool ${stepAt(place, steps)?.name}`);
      else if (place?.callIndex === MODEL_CALL) parts.push(`step ${place.step}`, "model call");
      else if (place) parts.push(`step ${place.step}.${place.callIndex}`, `tool ${stepAt(place, steps)?.name}`);
      else if (operation) parts.push(`loop step ${step}.${index}`, operation);
      else parts.push(ACTIVITIES[activity] ?? activity);
      return parts.join(", ");
    });
  }
}
