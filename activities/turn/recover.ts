// What a turn does when the provider rejects its request.
import { imagesOf } from "../../conversation/message.js";
import type { ModelError } from "../../models/types.js";
import { resetDeltas } from "../../prisma/store/deltas.js";
import { stopTurn } from "../../prisma/store/ending.js";
import { BEFORE_ALL, withholdMessages } from "../../prisma/store/messages.js";
import { updateStep } from "../../prisma/store/steps.js";
import { NO_USAGE } from "../../protocol/usage.js";
import type { TurnPrompt } from "../context/build-prompt.js";
import { finishModelCall, type ModelAttempt, noteProgress } from "../step/model-attempt.js";
import type { NextMove } from "../step/next-move.js";
import { appendFeedback, commitReply } from "./commit-generation.js";
import { mayCorrect } from "./judge.js";

const SHRINK = 0.7;
const SMALLEST_WINDOW = 256;

export function recover(attempt: ModelAttempt, error: ModelError, prompt: TurnPrompt): Promise<NextMove> {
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

function fail(attempt: ModelAttempt, { code, message }: ModelError, { entries }: TurnPrompt): Promise<NextMove> {
  return attempt.commit(async (tx, turn) => {
    // A broken or expired image would fail every later turn too.
    const newest = entries.findLast((entry) => imagesOf(entry.message.content).length > 0);
    const first = turn.firstPosition ?? BEFORE_ALL;
    if (code === "PROVIDER_BAD_REQUEST" && newest && (newest.position >= first || /image/i.test(message))) {
      await withholdMessages(tx, newest.position >= first ? first : BEFORE_ALL, "images");
    }
    await stopTurn(tx, turn, { error: { code, message } });
  });
}
