export const FAULTS = ["kill", "freeze", "terminate", "restartTemporal", "loseTemporal"] as const;

/**
 * - `kill`: the worker gets SIGKILL.
 * - `freeze`: it gets SIGSTOP, and wakes when another worker has finished the scenario.
 * - `terminate`: it is killed, and the session's workflow is terminated.
 * - `restartTemporal`: it is killed, and so is Temporal, which then starts again.
 * - `loseTemporal`: the same, but Temporal comes back with none of its data.
 */
export type Fault = (typeof FAULTS)[number];

export type Invariant =
  | "answered once and in order"
  | "no committed step runs again"
  | "atMostOnce runs at most once"
  | "ctx.commit writes exactly once"
  | "valid transcript"
  | "streamed text is stored text"
  | "each result arrives once"
  | "subscribers hear every event"
  | "no secret in plain text"
  | "same effects"
  | "the scenario passes";

export interface Violation {
  invariant: Invariant;
  detail: string;
}

/** One run of the scenario, with one fault. */
export interface CrashCase {
  /** Absent, as is `fault`, for the first run, in which nothing goes wrong. */
  boundary?: string;
  fault?: Fault;
  /** False when the scenario took another path this time, and never came to the boundary. */
  struck: boolean;
  violations: Violation[];
  /** From the fault until another worker had finished the interrupted step. */
  recoveryMs?: number;
  /** The ordinary tools that ran again, with the same `idempotencyKey`. That is by design. */
  repeatedTools: string[];
}

export interface CrashReport {
  /** The names of all that the first run passed. */
  boundaries: string[];
  cases: CrashCase[];
  /** The report as text. */
  summary: string;
}

/** An invariant broke. The message names each boundary and what broke there. */
export class CrashTestError extends Error {
  override readonly name: string = "CrashTestError";

  constructor(readonly report: CrashReport) {
    super(report.summary);
  }
}

function describeFailure({ fault, boundary, violations }: CrashCase): string {
  const heading = fault ? `${fault} at "${boundary}"` : "Without any fault";
  return [`${heading} broke:`, ...violations.map(({ invariant, detail }) => `  - ${invariant}: ${detail}`)].join("\n");
}

export function reportOn(boundaries: string[], cases: CrashCase[]): CrashReport {
  const failed = cases.filter(({ violations }) => violations.length > 0);
  const struck = cases.filter((run) => run.struck);
  const missed = cases.filter((run) => run.fault && !run.struck && !failed.includes(run));
  const repeated = [...new Set(cases.flatMap((run) => run.repeatedTools))].sort();
  const lines = [
    `Boundaries: ${boundaries.length}. Faults: ${struck.length}. Runs that broke an invariant: ${failed.length}.`,
    ...failed.map(describeFailure),
    ...missed.map(({ fault, boundary }) => `Not tried, since the run took another path: ${fault} at "${boundary}".`),
    ...(repeated.length > 0 ? [`Ran again with the same idempotencyKey, by design: ${repeated.join(", ")}.`] : []),
  ];
  return { boundaries, cases, summary: lines.join("\n") };
}
