import { ToolError } from "../../assistant/define-tool.js";
import { redactorFor } from "../../conversation/secrets.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { type StepRecord, updateStep } from "../../prisma/store/steps.js";
import { LIMITS } from "../../protocol/limits.js";
import { toJson } from "../../protocol/to-json.js";
import { superseded } from "../step/attempts.js";
import type { OpenCall } from "./open-call.js";
import { rethrowCarried } from "./user-sql.js";

const TOO_LARGE = `A checkpoint holds at most ${LIMITS.checkpointBytes / 2 ** 20} MB as JSON. Save a position, and write the data through ctx.commit.`;
const TOO_MANY = `${LIMITS.unsavedCheckpoints} checkpoints are waiting to be saved. Await ctx.checkpoint.`;
const HOLDS_SECRET = "A checkpoint is stored unsealed, so it must not hold one of ctx.secrets. Read it there again.";

/** Hands over what the tool has asked for so far, as a function that stores it. */
type TakeEffects = () => (tx: SessionTransaction) => Promise<unknown>;

/** Saves one attempt's checkpoints in order, each together with what the tool has asked for since the one before. */
export class Checkpoints {
  /** What an earlier attempt saved last. */
  readonly inherited: unknown;
  /** How many the call has made, over all its attempts. */
  private count: number;
  private unsaved = 0;
  /** Once one has failed so do all later ones, which would skip the writes that were lost with it. */
  private saving: Promise<void> = Promise.resolve();
  private isOver = false;

  constructor(
    private readonly call: OpenCall,
    private readonly holder: string,
    private readonly step: StepRecord,
  ) {
    const { checkpoint } = step;
    this.inherited = checkpoint ? JSON.parse(checkpoint.json) : undefined;
    this.count = checkpoint?.number ?? 0;
  }

  get number(): number {
    return this.count;
  }

  save(value: unknown, takeEffects: TakeEffects): Promise<void> {
    const saved = this.isOver ? Promise.reject(new Error("This attempt has ended")) : this.append(value, takeEffects);
    // The tool need not await it: `finish` reports the failure.
    saved.catch(() => {});
    return saved;
  }

  /** Waits for those that are being saved. Rejects if one could not be. */
  saved(): Promise<void> {
    return this.saving;
  }

  /** Takes no more, and waits for those that are being saved. Rejects if one could not be. */
  finish(): Promise<void> {
    this.isOver = true;
    return this.saving;
  }

  /** Whether a later attempt has saved one. It may have stored the writes that this attempt still holds. */
  isOvertaken({ checkpoint }: StepRecord): boolean {
    return (checkpoint?.number ?? 0) !== this.count;
  }

  private append(value: unknown, takeEffects: TakeEffects): Promise<void> {
    const json = JSON.stringify(toJson(value));
    if (Buffer.byteLength(json) > LIMITS.checkpointBytes) throw new ToolError(TOO_LARGE);
    if (redactorFor({ secrets: this.call.scope.secrets })(json) !== json) throw new ToolError(HOLDS_SECRET);
    if (this.unsaved >= LIMITS.unsavedCheckpoints) throw new ToolError(TOO_MANY);
    const checkpoint = { number: ++this.count, json };
    const apply = takeEffects();
    this.unsaved++;
    this.saving = this.saving.then(async () => {
      const isSaved = await this.call
        .write(async (tx, step) => {
          if (step.holder !== this.holder) return false;
          // A transaction whose answer was lost in an outage runs again.
          if (step.checkpoint?.number === checkpoint.number) return true;
          await apply(tx);
          await updateStep(tx, step, { checkpoint });
          return true;
        })
        .catch(rethrowCarried);
      if (!isSaved) throw superseded();
      this.unsaved--;
      // `reconcile` may follow in the same attempt.
      this.step.checkpoint = checkpoint;
    });
    return this.saving;
  }
}
