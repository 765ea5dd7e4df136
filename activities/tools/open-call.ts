import { digestOf } from "../../conversation/ids.js";
import type { SessionRecord } from "../../prisma/records.js";
import { blobsOf, unpackContent } from "../../prisma/store/packed-content.js";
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
import { withinHeapShare } from "../step/heap-share.js";
import type { TurnScope } from "../step/turn-scope.js";

/** The same on every attempt, and never the same for two calls, even of an erased session's successor. */
export function idempotencyKeyOf({ id, incarnation }: SessionRecord, { turnId, step, callIndex }: StepPlace): string {
  return digestOf(id, incarnation, turnId, step, callIndex);
}

/** A tool call that has no result yet. Attempts may overlap, and the first to store a result wins. */
export class OpenCall {
  constructor(
    readonly scope: TurnScope,
    readonly step: StepRecord,
  ) {}

  get key(): string {
    return idempotencyKeyOf(this.scope.session, this.step);
  }

  /** Runs `work` under the session's lock, unless the call has got its result meanwhile. */
  write<T>(work: (tx: SessionTransaction, step: StepRecord) => Promise<T>): Promise<T | undefined> {
    return this.scope.write(async (tx) => {
      const step = await findStep(tx, this.step);
      return step && !isSettled(step) ? work(tx, step) : undefined;
    });
  }

  async settle(result: PackedResult): Promise<undefined> {
    await this.write((tx, step) => settleCall(tx, step, result));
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
