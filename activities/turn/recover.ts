// What a turn does when the provider rejects its request.
import type { ModelError } from "../../models/types.js";
import { resetDeltas } from "../../prisma/store/deltas.js";
import { stopTurn } from "../../prisma/store/ending.js";
import { unmarkRejected } from "../../prisma/store/rejected-attachments.js";
import { listSteps, updateStep } from "../../prisma/store/steps.js";
import type { TurnProgress } from "../../prisma/store/turns.js";
import { NO_USAGE } from "../../protocol/usage.js";
import type { TurnPrompt } from "../context/build-prompt.js";
import { finishModelCall, type ModelAttempt, noteProgress } from "../step/model-attempt.js";
import type { NextMove } from "../step/next-move.js";
import { appendFeedback, commitReply } from "./commit-generation.js";
import { takesShortRequest } from "./culprit-search.js";
import { mayCorrect } from "./judge.js";
import { leaveOutUnanswered, restoreUnanswered } from "./unanswered.js";
import { withholdOversized, withholdRejected } from "./withhold.js";
import { mayBeAboutText, withholdRejectedTexts } from "./withhold-texts.js";

const SHRINK = 0.7;
const SMALLEST_WINDOW = 256;
const LARGE_TOKENS = 2000;
/** Words that point away from the conversation and its length. */
const ABOUT_SETTINGS =
  /\b(param(eter)?s?|schemas?|fields?|unsupported|not supported|residency|tool_choice|max_\w*tokens)\b|\btools[[.]/i;

export async function recover(attempt: ModelAttempt, error: ModelError, prompt: TurnPrompt): Promise<NextMove> {
  const withheld = error.kind === "overflow" && (await withholdOversized(attempt, error, prompt));
  if (withheld) return withheld;
  const window = Math.floor(Math.min(prompt.window, prompt.tokens) * SHRINK);
  if (error.kind === "overflow" && window >= SMALLEST_WINDOW) return askAgain(attempt, { window });
  if (error.kind === "mistake" && mayCorrect(attempt.scope)) return correct(attempt, error);
  if (error.kind === "filtered") return refuse(attempt, error, prompt);
  return (await withholdRejected(attempt, error, prompt)) ?? fail(attempt, error, prompt, window);
}

/** With a smaller window, the step finds that it must compact or clip first. */
function askAgain(attempt: ModelAttempt, progress: TurnProgress = {}): Promise<NextMove> {
  return attempt.commit(async (tx, turn, call) => {
    await updateStep(tx, call, { holder: null });
    await noteProgress(tx, turn, progress);
  });
}

async function refuse(attempt: ModelAttempt, error: ModelError, prompt: TurnPrompt): Promise<NextMove> {
  if (await attempt.scope.write(leaveOutUnanswered)) return askAgain(attempt);
  await attempt.scope.write(restoreUnanswered);
  const next = await withholdRejectedTexts(attempt, error, prompt);
  // The same messages would be rejected in every later turn.
  return next ?? commitReply(attempt, { outcome: "refused", response: error.message }, true);
}

function correct(attempt: ModelAttempt, error: ModelError): Promise<NextMove> {
  return attempt.commit(async (tx, turn, call) => {
    await resetDeltas(tx, call);
    const progress = { corrections: (turn.progress?.corrections ?? 0) + 1 };
    await finishModelCall(tx, attempt.scope, turn, call, {
      purpose: "turn",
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

/** Whether the request is large, and larger than the last that was answered. */
async function hasGrown({ scope }: ModelAttempt, { tokens, entries }: TurnPrompt): Promise<boolean> {
  if (tokens < LARGE_TOKENS || scope.turn.progress?.guessedOverflow) return false;
  const turnId = entries.findLast(({ message }) => message.role === "assistant")?.turnId;
  const steps = turnId ? await scope.read((reader) => listSteps(reader, [turnId])) : [];
  return tokens > (steps.findLast(({ usage }) => usage?.promptTokens)?.usage?.promptTokens ?? 0);
}

/** No list of a provider's wordings is complete, so a rejection that gives no reason is first tried for the usual ones. */
async function fail(attempt: ModelAttempt, error: ModelError, prompt: TurnPrompt, window: number): Promise<NextMove> {
  const { scope } = attempt;
  const { code, message, providerMessage = "" } = error;
  const isUnexplained = mayBeAboutText(error) && !ABOUT_SETTINGS.test(providerMessage);
  const mayLeaveOut = isUnexplained && !scope.turn.progress?.guessedOverflow;
  if (mayLeaveOut && (await scope.write(leaveOutUnanswered))) return askAgain(attempt);
  await scope.write(restoreUnanswered);
  // A provider that rejects everything would reject the summary too, and excerpts would replace the conversation.
  const mayOverflow = isUnexplained && error.status !== 403 && (await hasGrown(attempt, prompt));
  if (mayOverflow && (await takesShortRequest(attempt))) return askAgain(attempt, { window, guessedOverflow: true });
  const next = isUnexplained ? await withholdRejectedTexts(attempt, error, prompt) : undefined;
  if (next) return next;
  return attempt.commit(async (tx, turn, call) => {
    await updateStep(tx, call, { holder: null });
    await unmarkRejected(tx, call);
    await stopTurn(tx, turn, { error: { code, message } });
  });
}
