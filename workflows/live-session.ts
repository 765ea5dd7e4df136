import { condition, workflowInfo } from "@temporalio/workflow";
import type { BetweenTurns, SessionKey, Submission, Wait } from "../protocol/decisions.js";
import type { ApprovalSignal, StoredMessageSignal, TurnRef } from "../protocol/signals.js";
import type { PendingApproval, PendingCall, SessionState } from "../protocol/state.js";
import { NO_USAGE } from "../protocol/usage.js";
import { Inbox, type QueuedTurn } from "./inbox.js";

/** A signal or a timer that has not been acted on yet. They are taken strictly in order. */
export type Arrival =
  | ({ type: "stored" } & StoredMessageSignal)
  | { type: "submission"; submission: Submission; bytes: number }
  | { type: "cancel"; turnId?: string }
  | { type: "approval"; decision: ApprovalSignal }
  | { type: "due"; at: number }
  | { type: "wake" }
  | { type: "close" };

/** All that one run hands to the next. Running workflows' histories hold these field names, so they stay. */
export interface Carried {
  incarnation?: string;
  parentId?: string;
  arrivals: Arrival[];
  turns: QueuedTurn[];
  standing: BetweenTurns;
  step: number;
  waits: [callIndex: number, wait: Wait][];
  closing: boolean;
}

// A short history keeps the replay after a crash short.
const ROLLOVER = { events: 1000, bytes: 4 * 2 ** 20 };
// Near the server's limits (10,000 signals, 50 MB), even a running step is left to the next run.
const OVERDUE = { events: 9000, bytes: 24 * 2 ** 20 };
const CARRIED_ARRIVALS = { count: 1000, bytes: 128 * 1024 };

export const NOTHING_CARRIED: Carried = {
  arrivals: [],
  turns: [],
  standing: { usage: NO_USAGE, lastTurn: null },
  step: 0,
  waits: [],
  closing: false,
};

function messageIdOf(arrival: Arrival): string | undefined {
  if (arrival.type === "submission") return arrival.submission.id;
  return arrival.type === "stored" ? arrival.stored.id : undefined;
}

function historyExceeds({ events, bytes }: typeof ROLLOVER): boolean {
  return workflowInfo().historyLength >= events || workflowInfo().historySize >= bytes;
}

/** The workflow's whole state. It holds keys only, so it stays small. */
export class LiveSession {
  readonly key: SessionKey;
  parentId: string | undefined;
  readonly arrivals: Arrival[];
  readonly inbox: Inbox;
  readonly betweenTurns: BetweenTurns;
  step: number;
  /** The current step's parked tool calls, by index. */
  readonly waits: Map<number, Wait>;
  readonly nudged = new Set<string>();
  closing: boolean;
  rolloverRequested = false;
  updatingMemory = false;
  /** Whether a custom loop is inside `sleep`. */
  isSleeping = false;
  private runningSteps = 0;

  constructor(sessionId: string, carried: Carried) {
    this.key = { sessionId, incarnation: carried.incarnation ?? "" };
    this.parentId = carried.parentId;
    this.arrivals = [...carried.arrivals];
    this.inbox = new Inbox([...carried.turns]);
    this.betweenTurns = { ...carried.standing };
    this.step = carried.step;
    this.waits = new Map(carried.waits);
    this.closing = carried.closing;
  }

  carry(): Carried {
    return {
      incarnation: this.key.incarnation,
      parentId: this.parentId,
      arrivals: this.arrivals,
      turns: this.inbox.turns,
      standing: { ...this.betweenTurns, ...(this.updatingMemory && { memoryOwed: true }) },
      step: this.step,
      waits: [...this.waits],
      closing: this.closing,
    };
  }

  state(): SessionState {
    const { current, queued } = this.inbox;
    const [pendingApprovals, pendingCalls] = [this.pending("approvals"), this.pending("calls")];
    const arriving = new Set(this.arrivals.map(messageIdOf).filter((id) => id !== undefined && !this.inbox.has(id)));
    const isWaiting = current ? pendingApprovals.length + pendingCalls.length > 0 : this.betweenTurns.asking;
    return {
      status: isWaiting ? "waiting" : current ? "running" : "idle",
      queued: queued + arriving.size,
      turn: current ? { id: current.id, step: this.step } : null,
      pendingApprovals,
      pendingCalls,
      usage: this.betweenTurns.usage,
      lastTurn: this.betweenTurns.lastTurn,
    };
  }

  pending(kind: "approvals" | "calls"): (PendingApproval & PendingCall)[] {
    return [...this.waits].sort(([a], [b]) => a - b).flatMap(([, wait]) => wait[kind] ?? []);
  }

  learn({ usage, lastTurn, memoryOwed, asking, wakeAt }: BetweenTurns): void {
    Object.assign(this.betweenTurns, { usage, lastTurn, memoryOwed, asking });
    this.wakeBy(wakeAt);
  }

  /** Rows that an earlier workflow left go first. One whose signal has arrived keeps that signal's place in line. */
  takeUp(queued: TurnRef[]): void {
    const signalled = new Set(this.arrivals.map(messageIdOf));
    let isLeftOver = true;
    let unplaced: Arrival[] = [];
    for (const turn of queued) {
      if (signalled.has(turn.id)) {
        const place = this.arrivals.findIndex((arrival) => messageIdOf(arrival) === turn.id);
        this.arrivals.splice(place, 0, ...unplaced);
        [isLeftOver, unplaced] = [false, []];
      } else if (isLeftOver) this.inbox.accept(turn);
      else unplaced.push({ type: "stored", stored: turn });
    }
    this.arrivals.push(...unplaced);
  }

  /** Only ever earlier: a report may be out of date, and waking too early costs nothing. */
  wakeBy(time: number | undefined): void {
    if (time !== undefined) this.betweenTurns.wakeAt = Math.min(time, this.betweenTurns.wakeAt ?? time);
  }

  /** Ends the wait for an approval or a delegate. */
  nudge(id: string): void {
    if (this.inbox.current) this.nudged.add(id);
    for (const wait of this.waits.values()) {
      wait.approvals = wait.approvals.filter((approval) => approval.id !== id);
      wait.calls &&= wait.calls.filter((call) => call.id !== id);
    }
  }

  /** Has a turn that is parked read its rows again. A step that runs does so by itself. */
  lookAgain(): void {
    for (const { id } of this.waits.values()) this.nudged.add(id);
    // The next run takes up a custom loop from its rows.
    if (this.isSleeping) this.rolloverRequested = true;
  }

  /** Runs one step's activity. The workflow rolls over only between these. */
  async perform<T>(activity: () => Promise<T>): Promise<T> {
    await condition(() => !this.shouldRollOver());
    this.runningSteps++;
    try {
      return await activity();
    } finally {
      this.runningSteps--;
    }
  }

  shouldRollOver(): boolean {
    const isDue = this.rolloverRequested || workflowInfo().continueAsNewSuggested || historyExceeds(ROLLOVER);
    return isDue && (this.runningSteps === 0 || historyExceeds(OVERDUE)) && this.canCarryArrivals();
  }

  /** A delegate's workflow ends with its task, and any other when it is closed. */
  shouldEnd(): boolean {
    const isBusy =
      this.inbox.current || this.arrivals.length > 0 || this.betweenTurns.memoryOwed || this.updatingMemory;
    return !isBusy && (this.closing || this.parentId !== undefined);
  }

  /** Inline text moves to the database first: a few large signals would not fit the next run's input. */
  private canCarryArrivals(): boolean {
    if (this.arrivals.length > CARRIED_ARRIVALS.count) return false;
    const bytes = this.arrivals.reduce((sum, arrival) => sum + (arrival.type === "submission" ? arrival.bytes : 0), 0);
    return bytes <= CARRIED_ARRIVALS.bytes;
  }
}
