import { listOpenCalls } from "../../prisma/store/steps.js";
import type { Wait } from "../../protocol/decisions.js";
import { LIMITS } from "../../protocol/limits.js";
import type { PendingCall } from "../../protocol/state.js";
import type { OpenCall } from "./open-call.js";

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/**
 * A workflow carries all its waits into its next run, in one payload. So a wait with more approvals than its share of
 * that holds loses their inputs, and then the newest of them. `state()` reads the database, and shows them all.
 */
export async function fitWait({ scope, step }: OpenCall, wait: Wait): Promise<Wait> {
  const bytes = bytesOf([wait.approvals, wait.calls]);
  if (bytes <= LIMITS.waitBytes / LIMITS.parallelCalls) return wait;
  const calls = await scope.read((reader) => listOpenCalls(reader, step.turnId, step.step));
  let room = LIMITS.waitBytes / calls.length;
  if (bytes <= room) return wait;
  const fitting = (pending: PendingCall[] = []): PendingCall[] =>
    pending
      .map((one) => ({ ...one, input: "", inputCut: true as const }))
      .filter((one) => {
        room -= bytesOf(one);
        return room >= 0;
      });
  return { ...wait, approvals: fitting(wait.approvals), calls: fitting(wait.calls) };
}
