import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { findStep, type StepPlace, type StepRecord, updateStep } from "../../prisma/store/steps.js";
import { tryAgain } from "./durable.js";
import type { TurnScope } from "./turn-scope.js";

export const superseded = (): Error => tryAgain("Another attempt has taken over this call.", "SUPERSEDED");

/** How often the step's attempts have died without a word, counting one that still holds it. */
export function crashesOf(step: StepRecord): number {
  return step.crashes + Number(step.holder !== null);
}

/** Makes `holder` the attempt that runs a step. */
export function takeStep(
  tx: SessionTransaction,
  step: StepRecord,
  holder: string,
  more: Partial<StepRecord> = {},
): Promise<void> {
  const startedAt = step.startedAt ?? new Date();
  const counts = { attempts: step.attempts + 1, crashes: crashesOf(step) };
  return updateStep(tx, step, { ...more, ...counts, status: "open", holder, startedAt });
}

/** Lets go of a step, so that stopping a worker counts as neither a failure nor a crash. */
export async function releaseStep(scope: TurnScope, place: StepPlace, holder: string): Promise<void> {
  await scope
    .write(async (tx) => {
      const step = await findStep(tx, place);
      if (step?.holder === holder) await updateStep(tx, step, { holder: null });
    })
    // The error that led here is the one to report.
    .catch(() => {});
}
