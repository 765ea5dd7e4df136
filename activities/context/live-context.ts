import { callsOf, type StoredMessage } from "../../conversation/message.js";
import { BEFORE_ALL, messagesBetween } from "../../prisma/store/messages.js";
import type { Entry } from "../step/context-cache.js";
import type { TurnScope } from "../step/turn-scope.js";
import { promptAttachmentsOf } from "./attachments.js";
import { toEntry } from "./clip.js";

/** Reading stops once it has both of these. So much must be compacted anyway, and the rest is read after that. */
const ENOUGH = { bytes: 16 * 2 ** 20, windows: 3 };

function bytesOf({ message, tokens }: Entry): number {
  return promptAttachmentsOf([message]).reduce((sum, { blob }) => sum + (blob?.bytes?.length ?? 0), 200 + tokens * 5);
}

/**
 * The messages since the session's summary, in whole steps, or the oldest of them if they fill several windows.
 * A step reads from the database only what is new.
 */
export async function readLiveContext(scope: TurnScope, window: number): Promise<Entry[]> {
  const { id, incarnation, edition, summarizedUpTo, nextPosition } = scope.session;
  const stamp = `${incarnation} ${edition} ${summarizedUpTo} ${window} ${scope.turn.progress?.target ?? 0}`;
  const known = scope.runtime.contexts.get(id);
  const cached = known?.stamp === stamp && known.next <= nextPosition ? known : undefined;

  const entries = [...(cached?.entries ?? [])];
  // The turn's opening message is never compacted away.
  const foldable = ({ position, tokens }: Entry): number => (position === scope.turn.firstPosition ? 0 : tokens);
  let tokens = entries.reduce((sum, entry) => sum + foldable(entry), 0);
  let bytes = cached?.bytes ?? 0;
  let next = cached?.next ?? (summarizedUpTo ?? BEFORE_ALL) + 1;
  let step: Entry[] = [];
  let [calls, results] = [0, 0];
  for await (const record of messagesBetween((work) => scope.read(work), next - 1, nextPosition)) {
    if (record.message.role === "tool") {
      results++;
    } else {
      if (bytes > ENOUGH.bytes && tokens > window * ENOUGH.windows) break;
      [calls, results] = [callsOf(record.message as StoredMessage).length, 0];
    }
    if (record.withheld !== "all") step.push(await toEntry(scope, record, window, calls || 1));
    // An attempt that Temporal gave up on can get here while tools run. What it caches must not lack their results.
    if (results < calls) continue;
    for (const entry of step) [bytes, tokens] = [bytes + bytesOf(entry), tokens + foldable(entry)];
    entries.push(...step);
    [step, next] = [[], record.position + 1];
  }
  scope.runtime.contexts.set(id, { stamp, next, entries, bytes });
  return entries;
}
