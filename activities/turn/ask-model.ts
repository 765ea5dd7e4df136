import { isDeepStrictEqual } from "node:util";
import { digestOf } from "../../conversation/ids.js";
import { callsOf, type StoredMessage } from "../../conversation/message.js";
import type { IdRule } from "../../models/call-ids.js";
import { type Generation, type GenerationRequest, ModelError, modelNameOf } from "../../models/types.js";
import { stopTurn } from "../../prisma/store/ending.js";
import { updateStep } from "../../prisma/store/steps.js";
import { promptAttachmentsOf, withAttachments } from "../context/attachments.js";
import type { OfferedTools } from "../context/offered-tools.js";
import { unwrapCalls } from "../context/wrapped-calls.js";
import type { Entry } from "../step/context-cache.js";
import { tryAgain } from "../step/durable.js";
import { type ModelAttempt, noteProgress } from "../step/model-attempt.js";
import { recordRequest, type Stages } from "./record-request.js";
import { leaveOutUnanswered, restoreUnanswered } from "./unanswered.js";

/** llama.cpp says so with a 500, and OpenRouter with a 404. */
export const NO_VISION = /(image|multi.?modal).{0,40}not supported|(not|that) support.{0,40}(image|multi.?modal)/i;

export type Prompt = Pick<
  GenerationRequest,
  "purpose" | "messages" | "tools" | "hostedTools" | "turnStarts" | "requireTool" | "outputSchema" | "onDelta"
>;

export type Answer =
  | { type: "generated"; generation: Generation }
  /** A hook stopped the call, or its output. */
  | { type: "blocked"; reply: string; generation?: Generation }
  | { type: "rejected"; error: ModelError };

/** A hook has added or removed messages either after a turn's start, which then stays, or before it. */
function turnStartsIn(changed: StoredMessage[], { messages, turnStarts }: Prompt): number[] | undefined {
  const shift = changed.length - messages.length;
  return turnStarts?.map((start) => (isDeepStrictEqual(changed[start], messages[start]) ? start : start + shift));
}

/** One model call between its hooks. If it may work later, this throws so that Temporal runs the activity again. */
export function askModel(
  attempt: ModelAttempt,
  prompt: Prompt,
  entries: Entry[] = [],
  offered?: OfferedTools,
): Promise<Answer> {
  const { messages: built } = prompt;
  return withAttachments(attempt.scope, built, (loaded) =>
    ask(attempt, { ...prompt, messages: loaded }, { entries, built, loaded }, offered),
  );
}

async function ask(
  attempt: ModelAttempt,
  prompt: Prompt,
  stages: Stages,
  offered: OfferedTools | undefined,
): Promise<Answer> {
  const { scope, call, target } = attempt;
  const { step, name: model } = call;
  const before = await scope.hook("beforeModel", { step, model, messages: prompt.messages });
  if (before.block !== undefined) return { type: "blocked", reply: before.block };

  let idRule: IdRule | undefined;
  const request: GenerationRequest = {
    ...prompt,
    messages: before.messages ?? prompt.messages,
    turnStarts: before.messages ? turnStartsIn(before.messages, prompt) : prompt.turnStarts,
    cacheKey: digestOf(scope.session.incarnation).slice(0, 32),
    target: before.params ? { ...target, params: { ...target.params, ...before.params } } : target,
    idSeed: digestOf(scope.session.incarnation, call.turnId, step),
    signal: scope.signal,
    onIdRule(rule) {
      idRule = rule;
    },
  };
  attempt.describeRequest = () => recordRequest(scope, request, stages, idRule);
  let generation: Generation;
  try {
    generation = await scope.runtime.generate(scope, request);
  } catch (error) {
    if (!(error instanceof ModelError) || scope.signal.aborted) throw error;
    const isHopeless = NO_VISION.test(error.message) && promptAttachmentsOf(prompt.messages).length > 0;
    if (error.kind !== "transient" || isHopeless) return { type: "rejected", error };
    throw await recordFailure(attempt, error);
  }
  generation.usage = scope.spending.priced(generation.usage, model);
  if (offered) generation.message = unwrapCalls(generation.message, offered);

  const after = await scope.hook("afterModel", { step, model, message: generation.message, usage: generation.usage });
  if (after.block !== undefined) return { type: "blocked", reply: after.block, generation };
  if (after.message) {
    // What the provider wants back belongs to the message as it was written.
    const sameCalls = JSON.stringify(callsOf(after.message)) === JSON.stringify(callsOf(generation.message));
    const replay =
      sameCalls && after.message.content === generation.message.content ? generation.message.replay : undefined;
    generation.message = { ...after.message, content: after.message.content ?? null, replay };
  }
  return { type: "generated", generation };
}

/** Counts the failure, moves to a fallback model when the attempts are used up, and says when to try again. */
async function recordFailure(
  attempt: ModelAttempt,
  { code, message, retryAfterMs, status }: ModelError,
): Promise<Error> {
  const { retry, targets } = attempt.scope.assistant;
  let delayMs = 0;
  await attempt.commit(async (tx, turn, call) => {
    const failures = call.failures + 1;
    const tries = failures % retry.maxAttempts;
    const target = (turn.progress?.target ?? 0) + Number(tries === 0);
    const next = targets[target];
    // Some servers answer 500 to a message that they cannot read. This failure is not counted, so one more try follows.
    if (!next && status === 500 && (await leaveOutUnanswered(tx, turn))) return updateStep(tx, call, { holder: null });
    await updateStep(tx, call, { failures, holder: null });
    if (!next) {
      await restoreUnanswered(tx, turn);
      const error = {
        code,
        message: `${message} It failed ${failures} times. Retry the turn later, or give the assistant fallbacks.`,
      };
      return stopTurn(tx, turn, { error });
    }
    const backoffMs = Math.min(retry.maxDelay, retry.initialDelay * 2 ** (tries - 1)) * (1 - Math.random() / 4);
    delayMs = tries === 0 ? 0 : (retryAfterMs ?? backoffMs);
    const notice = {
      attempt: failures + 1,
      error: { code, message },
      model: modelNameOf(next),
      retryAt: new Date(Date.now() + delayMs).toISOString(),
    };
    await noteProgress(tx, turn, { target, retry: notice });
    tx.emit(turn.id, { type: "model.retried", step: call.step, ...notice });
  });
  // If the turn has just failed, the next attempt only reports that.
  return tryAgain(message, code, delayMs);
}
