import { type Evidence, repeatedRuns, storedStepOf, toolNotes } from "./evidence.js";
import type { Violation } from "./report.js";

/** Whether a crash kept a tool from ever returning, as it does to an `atMostOnce` call. Its effect may be missing. */
function wasCutShort({ notes, sessions }: Evidence): boolean {
  const returns = toolNotes(notes, "effect").filter(({ work }) => work.kind === "run");
  const calls = sessions.flatMap(({ steps }) => steps).filter(({ callId, crashes }) => callId && crashes > 0);
  return calls.some((call) => !returns.some((note) => storedStepOf(note, sessions) === call));
}

/** Compares what a run did to the outside world with what the run without a fault did. */
export function compareEffects(expected: string[], actual: string[], evidence: Evidence): Violation[] {
  const repeated = [...new Set(repeatedRuns(evidence.notes).map(([{ work }]) => work.tool))].join(", ");
  const remedy = repeated
    ? ` A tool ran again (${repeated}): pass ctx.idempotencyKey to the service, write through ctx.commit, or set atMostOnce.`
    : "";
  return [...new Set([...expected, ...actual])].flatMap((effect): Violation[] => {
    const times = (effects: string[]): number => effects.filter((other) => other === effect).length;
    const surplus = times(actual) - times(expected);
    if (surplus === 0 || (surplus < 0 && wasCutShort(evidence))) return [];
    const detail = `"${effect}" happened ${times(actual)} times, not ${times(expected)}.${surplus > 0 ? remedy : ""}`;
    return [{ invariant: "same effects", detail }];
  });
}
