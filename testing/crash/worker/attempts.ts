import { AsyncLocalStorage } from "node:async_hooks";
import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { randomId } from "../../../conversation/ids.js";
import type { Attempt, FromWorker, Moment, ToWorker } from "../notes.js";

type Input = Omit<Attempt, "operation"> & { operation?: { type: string } } & { position?: number };
export type Reach = (moment: Moment) => Promise<void>;

const current = new AsyncLocalStorage<Reach>();
const waiting = new Map<number, () => void>();
let notes = 0;

process.on("message", (message: ToWorker) => {
  if (message.type !== "continue") return;
  waiting.get(message.number)?.();
  waiting.delete(message.number);
});

export function tell(message: FromWorker): void {
  process.send?.(message);
}

/** How the running attempt tells the kit where it is. `undefined` outside an activity. */
export function currentReach(): Reach | undefined {
  return current.getStore();
}

/** Reports the two boundaries that every activity has: before it, and after it but before Temporal knows. */
export const reportAttempts: ActivityInterceptorsFactory = ({ info }) => ({
  inbound: {
    async execute(input, next): Promise<unknown> {
      const { sessionId = "", scheduleId, turnId, step, position, index, operation } = input.args[0] as Input;
      const keys = { sessionId, scheduleId, turnId, step, callIndex: position, index, operation: operation?.type };
      const task = `${info.workflowExecution?.runId}/${info.activityId}`;
      const workflowId = info.workflowExecution?.workflowId ?? "";
      const attempt: Attempt = { id: randomId(), task, workflowId, activity: info.activityType, ...keys };
      const reach: Reach = (moment) =>
        new Promise((resolve) => {
          waiting.set(++notes, resolve);
          tell({ type: "note", number: notes, note: { ...moment, attempt, at: Date.now() } });
        });

      await reach({ phase: "before" });
      attempt.beganAt = Date.now();
      try {
        const result = await current.run(reach, () => next(input));
        await reach({ phase: "after" });
        return result;
      } catch (error) {
        await reach({ phase: "failed" });
        throw error;
      }
    },
  },
});
