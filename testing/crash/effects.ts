import { repeatedRuns } from "./invariants.js";
import type { Note } from "./notes.js";
import type { Violation } from "./report.js";

/** Whether an `atMostOnce` call was started and never returned, in which case its effect may rightly be missing. */
function wasCutShort(notes: Note[]): boolean {
  const count = (phase: Note["phase"]): number =>
    notes.filter((note) => note.phase === phase && "work" in note && note.work.kind === "run" && note.work.atMostOnce)
      .length;
  return count("during") > count("effect");
}

/** Compares what a run did to the outside world with what the run without a fault did. */
export function compareEffects(expected: string[], actual: string[], notes: Note[]): Violation[] {
  const repeated = [...new Set(repeatedRuns(notes).map(([{ work }]) => work.tool))].join(", ");
  const remedy = repeated
    ? ` A tool ran again (${repeated}): pass ctx.idempotencyKey to the service, write through ctx.commit, or set atMostOnce.`
    : "";
  return [...new Set([...expected, ...actual])].flatMap((effect): Violation[] => {
    const times = (effects: string[]): number => effects.filter((other) => other === effect).length;
    const surplus = times(actual) - times(expected);
    if (surplus === 0 || (surplus < 0 && wasCutShort(notes))) return [];
    const detail = `"${effect}" happened ${times(actual)} times, not ${times(expected)}.${surplus > 0 ? remedy : ""}`;
    return [{ invariant: "same effects", detail }];
  });
}
