import type { SessionRecord } from "../internals.js";
import { compensationKeyOf, idempotencyKeyOf, MODEL_CALL, type StepPlace, type StepRecord } from "../internals.js";
import type { Note } from "./notes.js";

/** The step that a note is about. A compaction, a memory update and a custom loop's calls are not numbered so. */
export function placeOf(note: Note, session: SessionRecord, steps: StepRecord[]): StepPlace | undefined {
  const { activity, turnId, step, callIndex = MODEL_CALL } = note.attempt;
  const work = "work" in note ? note.work : undefined;
  if (work?.kind === "compensate")
    return steps.find(({ effect }) => effect?.of && compensationKeyOf(effect.of.key) === work.idempotencyKey);
  if (turnId === undefined || step === undefined || activity === "advanceLoop") return undefined;
  if (activity === "runTool" || !work) return { turnId, step, callIndex };
  // With `stepsPerActivity`, the activity of a model call also runs tools and later model calls.
  if (work.kind === "model") return { turnId, step: step + work.nth, callIndex };
  return steps.find((call) => idempotencyKeyOf(session, call) === work.idempotencyKey);
}

export function stepAt(place: StepPlace | undefined, steps: StepRecord[]): StepRecord | undefined {
  return steps.find(
    ({ turnId, step, callIndex }) => turnId === place?.turnId && step === place.step && callIndex === place.callIndex,
  );
}
