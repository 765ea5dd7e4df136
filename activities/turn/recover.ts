// What a turn does when the provider rejects its request.
import type { ModelError } from "../../models/types.js";
import { resetDeltas } from "../../prisma/store/deltas.js";
import { stopTurn } from "../../prisma/store/ending.js";
import { unmarkRejected } from "../../prisma/store/rejected-attachments.js";
import { updateStep } from "../../prisma/store/steps.js";
import { NO_USAGE } from "../../protocol/usage.js";
import type { TurnPrompt } from "../context/build-prompt.js";
import { finishModelCall, type ModelAttempt, noteProgress } from "../step/model-attempt.js";
import type { NextMove } from "../step/next-move.js";
import { appendFeedback, commitReply } from "./commit-generation.js";
import { mayCorrect } from "./judge.js";
import { withholdOversized, withholdRejected } from "./withhold.js";

const SHRINK = 0.7;
const SMALLEST_WINDOW = 256;

export async function recover(attempt: ModelAttempt, error: ModelError, prompt: TurnPrompt): Promise<NextMove> {
  const withheld = error.kind === "overflow" && (await withholdOversized(attempt, error, prompt));
  if (withheld) return withheld;
  const window = Math.floor(Math.min(prompt.window, prompt.tokens) * SHRINK);
  if (error.kind === "overflow" && window >= SMALLEST_WINDOW) return shrink(attempt, window);
  if (error.kind === "mistake" && mayCorrect(attempt.scope)) return correct(attempt, error);
  // The same messages would be rejected in every later turn.
  if (error.kind === "filtered") return commitReply(attempt, { outcome: "refused", response: error.message }, true);
  return fail(attempt, error, prompt);
}

/** The step is asked again, and now finds that it must compact or clip first. */
function shrink(attempt: ModelAttempt, window: number): Promise<NextMove> {
  return attempt.commit(async (tx, turn, call) => {
    await updateStep(tx, call, { holder: null });
    await noteProgress(tx, turn, { window });
  });
}

function correct(attempt: ModelAttempt, error: ModelError): Promise<NextMove> {
  return attempt.commit(async (tx, turn, call) => {
    await resetDeltas(tx, call);
    const progress = { corrections: (turn.progress?.corrections ?? 0) + 1 };
    await finishModelCall(tx, turn, call, {
      usage: NO_USAGE,
      messagePosition: null,
      warnings: [error.message],
      progress,
    });
    await appendFeedback(
      tx,
      turn,
      `Your last output was rejected, and no tool ran. Correct it and try again. ${error.providerMessage ?? error.message}`,
    );
  });
}

async function fail(attempt: ModelAttempt, error: ModelError, prompt: TurnPrompt): Promise<NextMove> {
  const { code, message } = error;
  return (
    (await withholdRejected(attempt, error, prompt)) ??
    attempt.commit(async (tx, turn, call) => {
      // It failed without them too, so they were not the cause.
      await unmarkRejected(tx, call);
      await stopTurn(tx, turn, { error: { code, message } });
    })
  );
}
