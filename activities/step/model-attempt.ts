import { weighText } from "../../conversation/tokens.js";
import { type ModelTarget, modelNameOf } from "../../models/types.js";
import { resetDeltas } from "../../prisma/store/deltas.js";
import { type Copy, findNewCopies, type RequestRecord, storeCopies } from "../../prisma/store/requests.js";
import { type SessionTransaction, writeSession } from "../../prisma/store/session-transaction.js";
import { keyOf } from "../../prisma/store/sessions.js";
import {
  findStep,
  insertSteps,
  MODEL_CALL,
  newStep,
  type StepPlace,
  type StepRecord,
  updateStep,
} from "../../prisma/store/steps.js";
import { type TurnProgress, type TurnRecord, updateTurn } from "../../prisma/store/turns.js";
import { EverloopError } from "../../protocol/errors.js";
import type { Purpose, Usage } from "../../protocol/usage.js";
import { crashesOf, releaseStep, takeStep } from "./attempts.js";
import { tryAgain } from "./durable.js";
import { decideNextMove, type NextMove } from "./next-move.js";
import type { TurnScope } from "./turn-scope.js";

// High, because a model call is rarely what kills a worker.
const CRASH_LIMIT = 25;

export type Commit = (tx: SessionTransaction, turn: TurnRecord, call: StepRecord) => Promise<void>;

export interface RecordedRequest {
  record: RequestRecord;
  copies: Copy[];
}

/** The model that a turn uses now: the assistant's own, or a fallback. */
export function targetOf({ assistant }: TurnScope, turn: TurnRecord): ModelTarget {
  return assistant.targets[turn.progress?.target ?? 0] ?? assistant.targets[0];
}

export function noteProgress(tx: SessionTransaction, turn: TurnRecord, progress: TurnProgress): Promise<void> {
  return updateTurn(tx, turn, { progress: { ...turn.progress, ...progress } });
}

/** One try at a step's model call. Only the latest may write, so the stream and the stored text cannot differ. */
export class ModelAttempt {
  private holding = true;
  private promptTokens = 0;
  private streamedTokens = 0;
  /** Set once a request is on its way. It is stored when the attempt ends, which costs no commit of its own. */
  describeRequest: (() => RecordedRequest) | undefined;

  private constructor(
    readonly scope: TurnScope,
    readonly call: StepRecord,
    readonly holder: string,
  ) {}

  static async begin(
    tx: SessionTransaction,
    scope: TurnScope,
    turn: TurnRecord,
    holder: string,
    known?: { place: StepPlace; call: StepRecord | undefined },
  ): Promise<ModelAttempt> {
    const place = { sessionId: tx.sessionId, turnId: turn.id, step: turn.step, callIndex: MODEL_CALL };
    const name = modelNameOf(targetOf(scope, turn));
    let call = known?.place.step === turn.step ? known.call : await findStep(tx, place);
    if (!call) {
      call = newStep({ ...place, name, holder, attempts: 1, startedAt: new Date(), streamFrom: tx.session.cursor });
      await insertSteps(tx, [call]);
    } else if (call.holder !== holder) {
      if (crashesOf(call) >= CRASH_LIMIT) {
        const message = `Workers died ${CRASH_LIMIT} times during this model call. Look for a crashing hook or too little memory, then retry the turn.`;
        throw new EverloopError("INTERNAL", message);
      }
      await resetDeltas(tx, call);
      await takeStep(tx, call, holder, { name, streamFrom: tx.session.cursor });
      if (turn.progress?.retry) await noteProgress(tx, turn, { retry: undefined });
    }
    return new ModelAttempt(scope, call, holder);
  }

  get target(): ModelTarget {
    return targetOf(this.scope, this.scope.turn);
  }

  /** Runs `work`, and lets go of the step if that did not commit. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } finally {
      if (this.holding) await this.chargeUnfinished();
      // The error that led here is the one to report.
      if (this.holding) await this.keepUnansweredRequest().catch(() => {});
      await this.scope.spending.release();
      if (this.holding) await releaseStep(this.scope, this.call, this.holder);
    }
  }

  /** Resolves to false when the user's or the tenant's budget is spent. */
  reserve(promptTokens: number): Promise<boolean> {
    this.promptTokens = promptTokens;
    return this.scope.spending.reserve(this.target, promptTokens, this.scope.signal);
  }

  /** Counts the calls that looked for what a provider rejects. */
  spendOnProbes(tx: SessionTransaction, turn: TurnRecord, usage: Usage): Promise<void> {
    return this.scope.spend(tx, turn, { model: this.call.name, purpose: "turn", usage });
  }

  noteStreamed(text: string): void {
    if (this.scope.spending.isHeld) this.streamedTokens += weighText(text);
  }

  /** A provider reports no usage for a call that is cancelled. Whoever stopped each reply just in time would have no limit. */
  private async chargeUnfinished(): Promise<void> {
    const { scope, promptTokens, streamedTokens: completionTokens } = this;
    if (completionTokens === 0) return;
    const model = this.call.name;
    const usage = scope.spending.priced(
      { promptTokens, completionTokens, totalTokens: promptTokens + completionTokens },
      model,
    );
    const expense = { assistant: scope.assistant.name, model, purpose: "turn", usage } as const;
    // The error that led here is the one to report.
    await writeSession(scope.runtime.db, keyOf(scope.session), (tx) => scope.spending.settle(tx, expense)).catch(
      () => {},
    );
  }

  /** Not through the scope, which refuses to write once the turn is cancelled. */
  private async keepUnansweredRequest(): Promise<void> {
    const sent = this.describeRequest?.();
    if (!sent) return;
    await writeSession(this.scope.runtime.db, keyOf(this.scope.session), async (tx) => {
      const call = await findStep(tx, this.call);
      if (call?.attempts !== this.call.attempts || call.status === "done") return;
      await storeCopies(tx, await findNewCopies(tx, sent.copies));
      await updateStep(tx, call, { request: sent.record });
    });
  }

  /** Ends the attempt. `work` runs only if it still holds the step, and must let go of it. */
  async commit(work: Commit): Promise<NextMove> {
    const sent = this.describeRequest?.();
    const { next } = await this.scope.writeAfter(
      (scope) => Promise.all([findStep(scope, this.call), findNewCopies(scope, sent?.copies ?? [])]),
      async (tx, turn, [call, copies]) => {
        if (call?.holder === this.holder) {
          await storeCopies(tx, copies);
          call.request = sent?.record ?? call.request;
          await work(tx, turn, call);
          if (sent && call.status !== "done") await updateStep(tx, call, { request: sent.record });
        } else if (turn.status === "running" && turn.step === this.call.step) {
          throw tryAgain("A later attempt has taken over this step.", "SUPERSEDED");
        }
        // Not awaited, so that its reads share the commit's round trip.
        const next = decideNextMove(tx, tx.session, turn);
        next.catch(() => {});
        return { next };
      },
    );
    this.holding = false;
    return next;
  }
}

export interface FinishedCall {
  purpose: Purpose;
  usage: Usage;
  messagePosition: number | null;
  warnings: string[];
  progress?: TurnProgress;
}

/** Counts a finished model call, and moves the turn on to its next step. */
export async function finishModelCall(
  tx: SessionTransaction,
  scope: TurnScope,
  turn: TurnRecord,
  call: StepRecord,
  { purpose, usage, messagePosition, warnings, progress }: FinishedCall,
): Promise<void> {
  const finishedAt = new Date();
  const durationMs = finishedAt.getTime() - (call.startedAt ?? finishedAt).getTime();
  await updateStep(tx, call, {
    status: "done",
    holder: null,
    usage,
    messagePosition,
    finishedAt,
    request: call.request,
  });
  const modelCalls = (turn.progress?.modelCalls ?? 0) + 1;
  await scope.spend(
    tx,
    turn,
    { model: call.name, purpose, usage },
    { step: turn.step + 1, progress: { ...turn.progress, ...progress, modelCalls } },
  );
  for (const message of warnings) tx.emit(turn.id, { type: "warning.raised", message });
  tx.emit(turn.id, { type: "model.finished", step: call.step, model: call.name, usage, durationMs });
}
