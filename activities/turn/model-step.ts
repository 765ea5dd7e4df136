import { randomId } from "../../conversation/ids.js";
import type { Delta } from "../../models/types.js";
import { applyHandover } from "../../prisma/store/handover.js";
import { readSession } from "../../prisma/store/scope.js";
import { yieldToRunning } from "../../prisma/store/session-state.js";
import { writeSession } from "../../prisma/store/session-transaction.js";
import { deleteStep, findStep, MODEL_CALL } from "../../prisma/store/steps.js";
import { countTurns, findTurn, type TurnRecord } from "../../prisma/store/turns.js";
import type { Decision, StepKey } from "../../protocol/decisions.js";
import { buildPrompt } from "../context/build-prompt.js";
import { isInLoop } from "../step/loop-journal.js";
import { ModelAttempt } from "../step/model-attempt.js";
import { decideNextMove } from "../step/next-move.js";
import type { Runtime } from "../step/runtime.js";
import { readTurn, type StoredTurn, TurnScope } from "../step/turn-scope.js";
import { askModel, type Prompt } from "./ask-model.js";
import { commitGeneration, commitReply } from "./commit-generation.js";
import { limitReached } from "./conclude.js";
import { endBackgroundTurn } from "./end-background-turn.js";
import { judge } from "./judge.js";
import { prepareMessages, receiveMessages } from "./receive.js";
import { recover } from "./recover.js";
import { checkRepetition } from "./repetition.js";

export interface ModelCallInput extends StepKey {
  /** The ids of waiting steers, which join the turn here. */
  steering?: string[];
}

export interface TakenStep {
  decision: Decision;
  /** Absent when the step was stored already. */
  scope?: TurnScope;
}

function isDue<Rows extends StoredTurn>(stored: Rows, step: number): stored is Rows & { turn: TurnRecord } {
  const { session, turn } = stored;
  if (turn?.status === "queued") return turn.kind === "message";
  // A workflow is ahead of the rows after a restore, and the calls of their last step may still lack results.
  return turn?.status === "running" && turn.step === step && !isInLoop(session, turn);
}

/** A step's model call. The first also opens the turn and the last closes it. A stored one is never made again. */
export async function takeModelStep(runtime: Runtime, input: ModelCallInput, signal: AbortSignal): Promise<TakenStep> {
  const [stored, running] = await readSession(runtime.db, input.sessionId, (scope) =>
    Promise.all([readTurn(scope, input), input.step === 0 ? countTurns(scope, "running") : undefined]),
  );
  if (!isDue(stored, input.step)) {
    return {
      decision: await readSession(runtime.db, input.sessionId, (scope) =>
        decideNextMove(scope, stored.session, stored.turn),
      ),
    };
  }
  if (stored.session.background) return { decision: await endBackgroundTurn(runtime, input) };
  const yielded =
    running !== 0 &&
    (await readSession(runtime.db, input.sessionId, (scope) => yieldToRunning(scope, stored.session, stored.turn)));
  if (yielded) return { decision: yielded };
  if (stored.session.handover?.next !== undefined) {
    await writeSession(runtime.db, input, async (tx) => applyHandover(tx, await findTurn(tx, input.turnId)));
    return takeModelStep(runtime, input, signal);
  }
  const scope = await TurnScope.load(runtime, signal, stored);
  if (!scope.session.paused) scope.requirePrices();
  // Before the message enters the transcript, so that a missing variable leaves nothing behind.
  const system = scope.assistant.systemMessage(scope.session.templateParams);
  const received = await prepareMessages(scope, input.steering ?? []);

  const holder = randomId();
  const place = { turnId: input.turnId, step: stored.turn.step, callIndex: MODEL_CALL };
  const begun = await scope.writeAfter(
    (reader) => findStep(reader, place),
    async (tx, turn, call) => {
      if (!isDue({ session: tx.session, turn }, Math.max(input.step, stored.turn.step))) {
        return decideNextMove(tx, tx.session, turn);
      }
      await receiveMessages(tx, scope, turn, received);
      return isInLoop(tx.session, turn)
        ? decideNextMove(tx, tx.session, turn)
        : ModelAttempt.begin(tx, scope, turn, holder, { place, call });
    },
  );
  return { scope, decision: begun instanceof ModelAttempt ? await begun.run(() => answer(begun, system)) : begun };
}

async function answer(attempt: ModelAttempt, system: string): Promise<Decision> {
  const { scope, call, holder } = attempt;
  const ending = scope.turn.progress?.ending;
  if (ending) return commitReply(attempt, ending, ending.outcome === "refused");
  if (scope.session.paused) return commitReply(attempt, { outcome: "paused", response: "" });
  const limit = limitReached(scope);
  if (limit) return commitReply(attempt, { outcome: limit, response: "" });

  const prompt = await buildPrompt(scope, system);
  // Before a compaction too, which without a budget would put excerpts in the place of a summary.
  if (!(await attempt.reserve(prompt.tokens)))
    return commitReply(attempt, { outcome: "budget_exceeded", response: "" });
  if (prompt.foldable.length > 0) {
    await attempt.commit((tx, _turn, held) => deleteStep(tx, held));
    return { type: "compact" };
  }

  const stream = scope.runtime.deltas.open({ sessionId: call.sessionId, turnId: call.turnId, step: call.step, holder });
  let reasoning = "";
  const onDelta = (delta: Delta): void => {
    if (delta.type === "reasoning") reasoning += delta.text;
    attempt.noteStreamed(delta.text);
    stream.push(delta);
  };
  const repetition = checkRepetition(scope.turn, prompt.entries);
  const { tools, hostedTools, turnStarts } = prompt;
  const request: Prompt = {
    purpose: "turn",
    messages: [...prompt.messages, ...repetition.notes],
    tools,
    hostedTools,
    turnStarts,
    outputSchema: scope.turn.options?.schema,
    onDelta,
  };
  const answer = await askModel(attempt, request, prompt.entries, prompt.offered).finally(stream.close);

  if (answer.type === "rejected") return recover(attempt, answer.error, prompt);
  if (answer.type === "generated") {
    answer.generation.warnings.push(...repetition.warnings);
    const verdict = await judge(attempt, answer.generation, prompt.offered);
    return commitGeneration(attempt, answer.generation, reasoning, verdict, repetition.progress);
  }
  const end = { outcome: "refused", response: answer.reply } as const;
  if (!answer.generation) return commitReply(attempt, end);
  return commitGeneration(attempt, { ...answer.generation, message: { role: "assistant", content: "" } }, "", {
    calls: [],
    end,
  });
}
