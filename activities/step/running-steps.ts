// While a worker's event loop is blocked it cannot renew its lease, so other workers have Temporal schedule all its
// steps again. They are alive, though. Each goes on, and the new attempt takes its result.
import { Context } from "@temporalio/activity";
import { tryAgain } from "./durable.js";

/** How long a step that Temporal has given up on waits for its new attempt. After that, another worker has it. */
const ADOPTION_MS = 5000;

interface RunningStep {
  readonly controller: AbortController;
  result?: Promise<unknown>;
  /** The latest attempt. Only its cancellation counts. */
  owner: Context;
  /** Tells the attempt before. */
  onAdopted?: () => void;
  /** How many parts of the step no other worker can do again. */
  unrepeatable: number;
}

const stepsByFirstAttempt = new WeakMap<Context, RunningStep>();

/** Keeps the current step running through `work`, even if another worker has got its new attempt. */
export async function runUnrepeatable<T>(work: () => Promise<T>): Promise<T> {
  const step = stepsByFirstAttempt.get(Context.current()) ?? { unrepeatable: 0 };
  step.unrepeatable++;
  try {
    return await work();
  } finally {
    step.unrepeatable--;
  }
}

export class RunningSteps {
  private readonly steps = new Map<string, RunningStep>();

  constructor(stopped: AbortSignal) {
    stopped.addEventListener("abort", () => {
      for (const step of this.steps.values()) letGo(step);
    });
  }

  /** Runs `work` for the current activity, unless an earlier attempt of it still does. */
  async run<T>(input: object, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const attempt = Context.current();
    attempt.cancellationSignal.throwIfAborted();
    // A step of a workflow that was terminated may hang, which may be why it was.
    const key = JSON.stringify([attempt.info.workflowExecution?.runId, attempt.info.activityType, input]);
    const earlier = this.steps.get(key);
    const isAlive = earlier && !earlier.controller.signal.aborted;
    const step = isAlive ? earlier : this.start(key, attempt, work);
    step.owner = attempt;
    step.onAdopted?.();

    return new Promise<T>((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      const review = (): void => {
        if (!attempt.cancellationSignal.aborted) return;
        const { notFound, timedOut } = attempt.cancellationDetails ?? {};
        // It leaves, or every step would hold two slots after a stall.
        if (step.owner !== attempt) reject(tryAgain("A later attempt has taken over this step.", "SUPERSEDED"));
        else if (!notFound && !timedOut) step.controller.abort(attempt.cancellationSignal.reason);
        else timer ??= setInterval(() => step.owner === attempt && step.unrepeatable === 0 && letGo(step), ADOPTION_MS);
      };
      attempt.cancellationSignal.addEventListener("abort", review);
      step.onAdopted = review;
      (step.result as Promise<T>).then(resolve, reject).finally(() => {
        clearInterval(timer);
        attempt.cancellationSignal.removeEventListener("abort", review);
      });
    });
  }

  private start(key: string, owner: Context, work: (signal: AbortSignal) => Promise<unknown>): RunningStep {
    const step: RunningStep = { controller: new AbortController(), owner, unrepeatable: 0 };
    this.steps.set(key, step);
    stepsByFirstAttempt.set(owner, step);
    step.result = work(step.controller.signal).finally(() => this.steps.get(key) === step && this.steps.delete(key));
    return step;
  }
}

function letGo({ controller }: RunningStep): void {
  controller.abort(tryAgain("The worker let go.", "INTERRUPTED"));
}
