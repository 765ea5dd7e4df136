// While a worker's event loop is blocked it sends no heartbeats, so Temporal gives up on all its steps and schedules
// them again. They are alive, though. Each goes on, and the new attempt takes its result.
import { Context } from "@temporalio/activity";
import { tryAgain } from "./durable.js";

/** How long a step that Temporal has given up on waits for its new attempt. After that, another worker has it. */
const ADOPTION_MS = 5000;

interface RunningStep {
  readonly controller: AbortController;
  result?: Promise<unknown>;
  /** The latest attempt. Only its cancellation counts. */
  owner: Context;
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
    const key = JSON.stringify([attempt.info.activityType, input]);
    const earlier = this.steps.get(key);
    const step: RunningStep =
      earlier && !earlier.controller.signal.aborted
        ? Object.assign(earlier, { owner: attempt })
        : { controller: new AbortController(), owner: attempt, unrepeatable: 0 };
    this.steps.set(key, step);
    stepsByFirstAttempt.set(attempt, step);

    let timer: NodeJS.Timeout | undefined;
    const onCancel = (): void => {
      if (step.owner !== attempt) return;
      const { notFound, timedOut } = attempt.cancellationDetails ?? {};
      if (notFound || timedOut) {
        timer = setInterval(() => step.owner === attempt && step.unrepeatable === 0 && letGo(step), ADOPTION_MS);
      } else step.controller.abort(attempt.cancellationSignal.reason);
    };
    attempt.cancellationSignal.addEventListener("abort", onCancel);
    try {
      step.result ??= work(step.controller.signal);
      return (await step.result) as T;
    } finally {
      clearInterval(timer);
      attempt.cancellationSignal.removeEventListener("abort", onCancel);
      if (this.steps.get(key) === step) this.steps.delete(key);
    }
  }
}

function letGo({ controller }: RunningStep): void {
  controller.abort(tryAgain("The worker let go.", "INTERRUPTED"));
}
