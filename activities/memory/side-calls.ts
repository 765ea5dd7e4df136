import type { Assistant } from "../../assistant/assistant.js";
import { weighMessages } from "../../conversation/tokens.js";
import { type Generation, type GenerationRequest, type ModelTarget, modelNameOf } from "../../models/types.js";
import type { SessionRecord } from "../../prisma/records.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { EverloopError } from "../../protocol/errors.js";
import type { Usage } from "../../protocol/usage.js";
import type { Runtime } from "../step/runtime.js";
import { Spending } from "../step/spending.js";
import { budgetsOf } from "../step/turn-scope.js";

/** The model calls of one memory update or one title. No turn counts them, but the ledger and its limits do. */
export class SideCalls implements AsyncDisposable {
  private readonly spending: Spending;

  constructor(
    private readonly runtime: Runtime,
    private readonly session: SessionRecord,
    private readonly assistant: Assistant,
    private readonly purpose: "memory" | "title",
    private readonly target: ModelTarget,
  ) {
    this.spending = new Spending(runtime, session, purpose, budgetsOf(runtime, assistant, session));
  }

  /** @throws EverloopError `BUDGET_EXCEEDED` */
  async generate(given: Omit<GenerationRequest, "target" | "purpose">): Promise<Generation> {
    const { runtime, session, spending, target, purpose } = this;
    if (!(await spending.reserve(target, weighMessages(given.messages), given.signal))) {
      const message =
        "The user's or the tenant's budget for this period is spent, so no model was asked. Raise budget.perUser or budget.perTenant.";
      throw new EverloopError("BUDGET_EXCEEDED", message);
    }
    const generation = await runtime.generate({ session }, { ...given, target, purpose });
    return { ...generation, usage: spending.priced(generation.usage, modelNameOf(target)) };
  }

  settle(tx: SessionTransaction, usage: Usage): Promise<void> {
    const { assistant, target, purpose } = this;
    return this.spending.settle(tx, { assistant: assistant.name, model: modelNameOf(target), purpose, usage });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.spending.release();
  }
}
