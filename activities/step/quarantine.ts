// When a worker dies, every call on it is cut off, and nothing says which one killed it. Tried again together, they
// would die together until the innocent ones had used up their attempts too.
import { setTimeout as delay } from "node:timers/promises";

/** One death is mostly a deploy or a lost machine. From this many, a call runs only beside calls of its own tool. */
const APART_BY_TOOL = 2;
/** From this many it runs alone. */
const ALONE = 4;

// Every wait is bounded, or keeping calls apart would itself stall the worker.
const WAIT_FOR_SUSPECTS_MS = 5 * 60_000;
const WAIT_FOR_OTHERS_MS = 10_000;
const HOLD_BACK_OTHERS_MS = 5000;
const LOOK_MS = 100;

export interface QuarantinedCall {
  tool: string;
  /** How many workers have died under it. */
  crashes: number;
}

interface Suspect {
  group: string | symbol;
  holdsBackOthers: boolean;
}

async function waitWhile(isBlocked: () => boolean, longestMs: number, signal: AbortSignal): Promise<void> {
  for (let waitedMs = 0; waitedMs < longestMs && isBlocked(); waitedMs += LOOK_MS) {
    await delay(LOOK_MS, undefined, { signal });
  }
}

/** Keeps the tool calls under which workers have died apart from this worker's other calls. */
export class Quarantine {
  private readonly suspects = new Set<Suspect>();
  private others = 0;

  run<T>(call: QuarantinedCall, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return call.crashes < APART_BY_TOOL ? this.runOther(signal, work) : this.runSuspect(call, signal, work);
  }

  private async runOther<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const isHeldBack = (): boolean => [...this.suspects].some((suspect) => suspect.holdsBackOthers);
    await waitWhile(isHeldBack, WAIT_FOR_OTHERS_MS + HOLD_BACK_OTHERS_MS, signal);
    this.others++;
    try {
      return await work();
    } finally {
      this.others--;
    }
  }

  private async runSuspect<T>(call: QuarantinedCall, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const suspect: Suspect = { group: call.crashes < ALONE ? call.tool : Symbol(), holdsBackOthers: true };
    // The less suspect go first, so that they are done before the killer strikes again.
    await waitWhile(() => true, (call.crashes - APART_BY_TOOL) * 5 * LOOK_MS, signal);
    const isTaken = (): boolean => {
      if ([...this.suspects].some(({ group }) => group !== suspect.group)) return true;
      // In the same tick as the look, or two groups could both find the worker free.
      this.suspects.add(suspect);
      return false;
    };
    let timer: NodeJS.Timeout | undefined;
    try {
      await waitWhile(isTaken, WAIT_FOR_SUSPECTS_MS, signal);
      await waitWhile(() => this.others > 0, WAIT_FOR_OTHERS_MS, signal);
      timer = setTimeout(() => {
        suspect.holdsBackOthers = false;
      }, HOLD_BACK_OTHERS_MS);
      return await work();
    } finally {
      clearTimeout(timer);
      this.suspects.delete(suspect);
    }
  }
}
