import { delegateOf } from "../../assistant/as-tool.js";
import type { Assistant } from "../../assistant/assistant.js";
import { type Budget, isSpent } from "../../assistant/budget.js";
import type { Tool } from "../../assistant/define-tool.js";
import type { HookContext, HookEvents, HookVerdict } from "../../assistant/hooks.js";
import { addUsage } from "../../conversation/usage.js";
import { modelNameOf } from "../../models/types.js";
import type { Expense } from "../../prisma/ledger/entries.js";
import type { SessionRecord } from "../../prisma/records.js";
import { hasMadeBackgroundCalls } from "../../prisma/store/background.js";
import { namesOf } from "../../prisma/store/deployment.js";
import { readSession, type Scope } from "../../prisma/store/scope.js";
import { type SessionTransaction, writeSessionAfter } from "../../prisma/store/session-transaction.js";
import { keyOf, readEnv, requireSession } from "../../prisma/store/sessions.js";
import { findTurn, TASK, type TurnRecord } from "../../prisma/store/turns.js";
import { hasAssistant, listWorkers, type WorkerInfo } from "../../prisma/store/workers.js";
import type { TurnKey } from "../../protocol/decisions.js";
import { EverloopError } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { NO_USAGE, type Usage } from "../../protocol/usage.js";
import { retryDuringOutage, tryAgain } from "./durable.js";
import { type FrontendTools, readFrontendTools } from "./frontend-tools.js";
import { runHook } from "./run-hook.js";
import type { Runtime } from "./runtime.js";
import { Spending } from "./spending.js";
import { runUserCode, UserCodeError } from "./user-code.js";

const PASS_ON_MS = 200;

export interface StoredTurn {
  session: SessionRecord;
  turn: TurnRecord | undefined;
}

type TurnWithEnv = StoredTurn & { env: Record<string, Json> };

export async function readTurn(scope: Scope, key: Pick<TurnKey, "turnId"> & Partial<TurnKey>): Promise<TurnWithEnv> {
  const [session, turn, env] = await Promise.all([
    requireSession(scope, key.incarnation),
    findTurn(scope, key.turnId),
    readEnv(scope),
  ]);
  return { session, turn, env };
}

/** During a rolling deploy, leaves the step to a worker that has what this one lacks. */
export async function passOnIf(runtime: Runtime, what: string, has: (worker: WorkerInfo) => boolean): Promise<void> {
  const workers = await listWorkers(runtime.db, runtime.taskQueue);
  if (!workers.some((worker) => worker.id !== runtime.workerId && has(worker))) return;
  throw tryAgain(`This worker lacks ${what}, and passes the step on.`, "PASSED_ON", PASS_ON_MS);
}

export async function passOnForAssistant(runtime: Runtime, assistant: string): Promise<void> {
  const names = await runtime.db.read((queries) => namesOf({ queries }, assistant));
  await passOnIf(runtime, `the assistant "${assistant}"`, (worker) => hasAssistant(worker, names));
}

/** The workflow closes the turn as soon as it hears of the cancel, which may be after this step has begun. */
function stopIfCancelled(turn: TurnRecord): void {
  if (turn.cancelRequested) throw tryAgain("The turn was cancelled.", "SUPERSEDED");
}

/** A background call acts for the session that made it. */
function conversationIdOf({ id, background, parentId }: SessionRecord): string {
  return (background && parentId) || id;
}

/** Also those of the assistants that had the session before, or handing over would be a way around them. */
export function budgetsOf({ assistants }: Runtime, assistant: Assistant, { handover }: SessionRecord): Budget[] {
  const earlier = (handover?.earlier ?? []).flatMap((name) => assistants.get(name) ?? []);
  return [assistant, ...earlier].map(({ budget }) => budget);
}

/** One turn as an activity sees it: its rows, its assistant, and the turn that delegated to it. */
export class TurnScope {
  readonly spending: Spending;
  private broughtTools: FrontendTools | undefined;
  private chosenTools: Promise<Tool[]> | undefined;
  readonly env = { get: <T>(key: string): T | undefined => this.envValues.get(key) as T | undefined };

  private constructor(
    readonly runtime: Runtime,
    readonly signal: AbortSignal,
    public session: SessionRecord,
    public turn: TurnRecord,
    readonly assistant: Assistant,
    readonly envValues: ReadonlyMap<string, unknown>,
    readonly parent: TurnScope | undefined,
  ) {
    this.spending = new Spending(runtime, session, "turn", this.allBudgets);
  }

  /** @throws EverloopError `UNKNOWN_ASSISTANT` */
  static async load(
    runtime: Runtime,
    signal: AbortSignal,
    { session, turn, env }: TurnWithEnv & { turn: TurnRecord },
  ): Promise<TurnScope> {
    stopIfCancelled(turn);
    const parent = await TurnScope.loadParent(runtime, signal, session);
    if (turn.id === TASK && parent?.turn.takenBack != null) throw tryAgain("Its turn was taken back.", "SUPERSEDED");
    const delegates = ((await parent?.tools()) ?? []).map(delegateOf);
    const name = session.assistant;
    const assistant = delegates.find((delegate) => delegate?.names.includes(name)) ?? runtime.assistants.get(name);
    if (!assistant) {
      await passOnForAssistant(runtime, name);
      const known = [...runtime.assistants.keys()].join(", ");
      const message = `No worker has an assistant named "${name}". Add it to startEverloop({ assistants }), or use one of: ${known}.`;
      throw new EverloopError("UNKNOWN_ASSISTANT", message);
    }
    const stored = session.background ? await readSession(runtime.db, conversationIdOf(session), readEnv) : env;
    const values = new Map(Object.entries({ ...assistant.env, ...stored }));
    return new TurnScope(runtime, signal, session, turn, assistant, values, parent);
  }

  private static async loadParent(
    runtime: Runtime,
    signal: AbortSignal,
    child: SessionRecord,
  ): Promise<TurnScope | undefined> {
    const { parentId, parentTurnId } = child;
    if (parentId === null || parentTurnId === null) return undefined;
    const { turn, ...stored } = await readSession(runtime.db, parentId, (scope) =>
      readTurn(scope, { turnId: parentTurnId }),
    );
    return turn && TurnScope.load(runtime, signal, { ...stored, turn });
  }

  /** The turn's own, over those of the turn that delegated to it. */
  get secrets(): Record<string, string> {
    return { ...this.parent?.secrets, ...this.runtime.openSecrets(this.turn.options?.secrets) };
  }

  /** What hooks, tools and rules are told of where they run. */
  get context(): Omit<HookContext, "signal"> {
    const { session, turn, env, secrets } = this;
    const turnId = (session.background && session.parentTurnId) || turn.id;
    return { sessionId: conversationIdOf(session), userId: session.userId, turnId, env, secrets };
  }

  /** Whether the turns of the session at the top go on without this one. */
  get isDetached(): boolean {
    return this.parent !== undefined && (this.session.background || this.turn.id !== TASK || this.parent.isDetached);
  }

  /** The turn at the top of the chain of delegates. */
  get root(): TurnScope {
    return this.parent?.root ?? this;
  }

  get rootId(): string {
    return this.root.session.id;
  }

  read<T>(work: (scope: Scope) => Promise<T>): Promise<T> {
    return retryDuringOutage(this.signal, () => readSession(this.runtime.db, this.session.id, work));
  }

  /** `work` gets the turn as it is under the lock, and may run again. Afterwards this scope has the new rows. */
  write<T>(work: (tx: SessionTransaction, turn: TurnRecord) => Promise<T>): Promise<T> {
    return this.writeAfter(async () => {}, work);
  }

  /** Like `write`, and `work` also gets what `readRows` has read under the lock, in the same round trip. */
  async writeAfter<Rows, T>(
    readRows: (scope: Scope) => Promise<Rows>,
    work: (tx: SessionTransaction, turn: TurnRecord, rows: Rows) => Promise<T>,
  ): Promise<T> {
    const read = (scope: Scope): Promise<[TurnRecord | undefined, Rows]> =>
      Promise.all([findTurn(scope, this.turn.id), readRows(scope)]);
    const written = await retryDuringOutage(this.signal, () =>
      writeSessionAfter(this.runtime.db, keyOf(this.session), read, async (tx, [turn, rows]) => {
        if (!turn) throw tryAgain("The message was withdrawn.", "SUPERSEDED");
        stopIfCancelled(turn);
        return { result: await work(tx, turn, rows), session: tx.session, turn };
      }),
    );
    [this.session, this.turn] = [written.session, written.turn];
    return written.result;
  }

  async tools(): Promise<Tool[]> {
    const own = await this.ownTools();
    return this.assistant.frontendTools ? [...own, ...(await this.frontendTools()).tools] : own;
  }

  async frontendTools(): Promise<FrontendTools> {
    this.broughtTools ??= readFrontendTools(this.assistant, await this.ownTools(), this.turn.options?.frontendTools);
    return this.broughtTools;
  }

  private ownTools(): Promise<Tool[]> {
    const [sessionId, userId] = [conversationIdOf(this.session), this.session.userId];
    const choose = (): Promise<Tool[]> => this.assistant.toolsFor({ sessionId, userId, env: this.env });
    this.chosenTools ??= runUserCode(this, { kind: "hook", name: "tools" }, choose).catch((error) => {
      if (!(error instanceof UserCodeError)) throw error;
      const { code } = error;
      if (code === "INVALID_TOOL" || code === "MISSING_DEPENDENCY") throw new EverloopError(code, error.message);
      const message = `The tools function of "${this.assistant.name}" failed: ${error.message}. Fix it, then retry the turn.`;
      throw new EverloopError("INVALID_ASSISTANT", message);
    });
    return this.chosenTools;
  }

  /** Its own, or those of an assistant that has handed it the session. */
  async mayHaveBackgroundCalls(): Promise<boolean> {
    if (this.session.parentId !== null) return false;
    if ((await this.tools()).some((tool) => tool.background)) return true;
    return this.session.handover?.earlier !== undefined && this.read(hasMadeBackgroundCalls);
  }

  hook<Name extends keyof HookEvents>(name: Name, event: HookEvents[Name]): Promise<HookVerdict<Name>> {
    return runHook(this, name, event);
  }

  private get budgets(): Budget[] {
    return budgetsOf(this.runtime, this.assistant, this.session);
  }

  /** @throws EverloopError `INVALID_ASSISTANT` when a hand-over would escape a limit on cost, for want of a price. */
  requirePrices(): void {
    const { budgets, assistant } = this;
    if (
      !budgets.some(
        ({ costPerTurn, costPerSession, perUser, perTenant }) =>
          costPerTurn ?? costPerSession ?? perUser?.cost ?? perTenant?.cost,
      )
    )
      return;
    const unpriced = assistant.targets.map(modelNameOf).find((model) => !budgets.some(({ prices }) => prices?.[model]));
    if (!unpriced) return;
    const message = `An earlier assistant of this session limits its cost, but "${assistant.name}" has no price for "${unpriced}". Add it to budget.prices, then retry the turn.`;
    throw new EverloopError("INVALID_ASSISTANT", message);
  }

  /** With those of the assistants that delegated to it. */
  private get allBudgets(): Budget[] {
    return [...this.budgets, ...(this.parent?.allBudgets ?? [])];
  }

  /** Counts a call for the turn and its sessions, and in the ledger. */
  async spend(
    tx: SessionTransaction,
    turn: TurnRecord,
    expense: Omit<Expense, "assistant">,
    alsoChange?: Partial<TurnRecord>,
  ): Promise<void> {
    await tx.spend(turn, expense.usage, alsoChange);
    await this.spending.settle(tx, { ...expense, assistant: this.assistant.name });
  }

  /** Whether any budget up the chain of delegates is spent, counting `more` that is not stored yet. */
  isOverBudget(more: Usage = NO_USAGE): boolean {
    const [turn, session] = [addUsage(this.turn.usage, more), addUsage(this.session.usage, more)];
    const isOver = this.budgets.some((budget) => isSpent(budget, turn, session)) || this.spending.isSpentBy(more);
    return isOver || (this.parent?.isOverBudget(more) ?? false);
  }
}
