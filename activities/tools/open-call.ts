import { digestOf } from "../../conversation/ids.js";
import type { SessionRecord } from "../../prisma/records.js";
import { blobsOf, packedPartsOf, unpackContent } from "../../prisma/store/packed-content.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import {
  errorResult,
  findStep,
  isSettled,
  type PackedResult,
  packResult,
  type StepPlace,
  type StepRecord,
  settleCall,
} from "../../prisma/store/steps.js";
import type { Json } from "../../protocol/json.js";
import { BACKGROUND_ID_PREFIX } from "../../protocol/signals.js";
import { withinHeapShare } from "../step/heap-share.js";
import type { TurnScope } from "../step/turn-scope.js";

/** The same on every attempt, and never the same for two calls, even of an erased session's successor. */
export function idempotencyKeyOf(
  { id, incarnation, background }: SessionRecord,
  { turnId, step, callIndex }: StepPlace,
): string {
  // A background call keeps the id that its receipt gave.
  return background ? id.slice(BACKGROUND_ID_PREFIX.length) : digestOf(id, incarnation, turnId, step, callIndex);
}

/** The key under which the call with this key is undone. */
export function compensationKeyOf(key: string): string {
  return digestOf(key, "compensate");
}

/** A tool call that has no result yet. Attempts may overlap, and the first to store a result wins. */
export class OpenCall {
  constructor(
    readonly scope: TurnScope,
    readonly step: StepRecord,
    /** Stands before the result. */
    private readonly note?: string,
  ) {}

  get key(): string {
    return idempotencyKeyOf(this.scope.session, this.step);
  }

  /** Runs `work` under the session's lock, unless the call has got its result meanwhile. */
  write<T>(work: (tx: SessionTransaction, step: StepRecord) => Promise<T>): Promise<T | undefined> {
    return this.scope.writeAfter(
      (scope) => findStep(scope, this.step),
      async (tx, _turn, step) => (step && !isSettled(step) ? work(tx, step) : undefined),
    );
  }

  /** Gives the call its result, as part of `tx`. */
  store(tx: SessionTransaction, step: StepRecord, result: PackedResult): Promise<void> {
    const { note } = this;
    if (!note) return settleCall(tx, step, result);
    if (step.effect?.assistant) step.effect.isNoted = true;
    const { content } = result;
    const noted =
      typeof content === "string"
        ? `${note}\n${content}`
        : [{ type: "text", text: note } as const, ...packedPartsOf(content)];
    return settleCall(tx, step, { ...result, content: noted });
  }

  async settle(result: PackedResult): Promise<undefined> {
    await this.write((tx, step) => this.store(tx, step, result));
  }

  refuse(reason: string): Promise<undefined> {
    return this.settle(errorResult(reason));
  }

  /** The result as the `afterTool` hook leaves it. */
  async screened(input: Json, given: PackedResult): Promise<PackedResult> {
    const { scope, step } = this;
    if (!scope.assistant.hooks.afterTool) return given;
    const { content, isError } = given;
    return withinHeapShare(blobsOf(content), async () => {
      const whole = await scope.read((reader) => unpackContent(reader, content));
      const { block, result } = await scope.hook("afterTool", { tool: step.name, input, result: whole, isError });
      return block === undefined ? packResult({ content: result ?? content, isError }) : errorResult(block);
    });
  }
}
