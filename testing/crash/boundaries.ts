import type { Database } from "../../prisma/database.js";
import { readSession } from "../../prisma/store/scope.js";
import { findSession, rootIdOf } from "../../prisma/store/sessions.js";
import { findStep } from "../../prisma/store/steps.js";
import type { Attempt, Note } from "./notes.js";

const PHASES: Partial<Record<Note["phase"], string>> = {
  before: "before it",
  during: "during it",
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

/** Counts from 1, in the order in which each value first comes. */
function ordinalIn(seen: string[], value: string): number {
  return seen.indexOf(value) + 1 || seen.push(value);
}

/** Names the boundaries of one run with none of its random ids, so that the next run finds the same names. */
export class BoundaryNames {
  private readonly seen = new Map<string, string[]>();
  private readonly steps = new Map<string, Promise<string | undefined>>();
  private readonly passed = new Map<string, number>();

  constructor(
    private readonly db: Database,
    private readonly runId: string,
  ) {}

  /** `undefined` for what is no boundary of this run. */
  async of({ attempt, phase }: Note): Promise<string | undefined> {
    if (!this.steps.has(attempt.id)) this.steps.set(attempt.id, this.stepOf(attempt));
    const step = await this.steps.get(attempt.id);
    if (!step || !PHASES[phase]) return undefined;
    const name = `${step}: ${PHASES[phase]}`;
    const times = (this.passed.get(name) ?? 0) + 1;
    this.passed.set(name, times);
    return times === 1 ? name : `${name} (${times})`;
  }

  private ordinal(group: string, value: string): number {
    this.seen.set(group, this.seen.get(group) ?? []);
    return ordinalIn(this.seen.get(group) as string[], value);
  }

  private stepOf(attempt: Attempt): Promise<string | undefined> {
    const { sessionId, turnId, step = 0, position = 0, activity } = attempt;
    return readSession(this.db, sessionId, async (scope) => {
      const session = await findSession(scope);
      if (!session || !(await rootIdOf(scope, session)).includes(this.runId)) return undefined;
      const nth = this.ordinal(`assistant ${session.assistant}`, sessionId);
      const parts = [nth === 1 ? session.assistant : `${session.assistant} ${nth}`];
      if (turnId !== undefined) parts.push(`turn ${this.ordinal(`session ${sessionId}`, turnId)}`);

      if (activity === "callModel") parts.push(`step ${step}`, "model call");
      else if (activity === "advanceLoop") parts.push(`loop step ${step}.${attempt.index}`, `${attempt.operation}`);
      else if (activity === "runTool" && turnId !== undefined) {
        parts.push(`step ${step}.${position}`, `tool ${(await findStep(scope, { turnId, step, position }))?.name}`);
      } else parts.push(ACTIVITIES[activity] ?? activity);
      return parts.join(", ");
    });
  }
}
