import { callsOf, type StoredMessage, type ToolCall } from "../../conversation/message.js";
import { BEFORE_ALL, messagesBetween } from "../../prisma/store/messages.js";
import type { Entry } from "../step/context-cache.js";
import type { TurnScope } from "../step/turn-scope.js";
import { promptAttachmentsOf } from "./attachments.js";
import { toEntry } from "./clip.js";
import { StubbedEntries, type StubRules, withStub } from "./stubs.js";

/** Reading stops once it has both of these. So much must be compacted anyway, and the rest is read after that. */
const ENOUGH = { bytes: 16 * 2 ** 20, windows: 3 };

function bytesOf({ message, tokens }: Entry): number {
  return promptAttachmentsOf([message]).reduce((sum, { blob }) => sum + (blob?.bytes?.length ?? 0), 200 + tokens * 5);
}

function bytesOfAll(entries: Entry[]): number {
  return entries.reduce((sum, entry) => sum + bytesOf(entry), 0);
}

/**
 * The messages since the session's summary, in whole steps, or the oldest of them if they fill several windows.
 * With `stubs`, old results have given way. A step reads from the database only what is new.
 */
export async function readLiveContext(scope: TurnScope, window: number, stubs?: StubRules): Promise<Entry[]> {
  const { id, incarnation, edition, summarizedUpTo, nextPosition } = scope.session;
  const stamp = JSON.stringify([incarnation, edition, summarizedUpTo, window, scope.turn.progress?.target ?? 0, stubs]);
  const known = scope.runtime.contexts.get(id);
  const cached = known?.stamp === stamp && known.next <= nextPosition ? known : undefined;

  const live = new StubbedEntries(cached?.entries ?? [], stubs?.room ?? Infinity);
  // The turn's opening message is never compacted away.
  const openingIn = (entries: Entry[]): number =>
    entries.find(({ position }) => position === scope.turn.firstPosition)?.tokens ?? 0;
  let openingTokens = openingIn(live.entries);
  let bytes = cached?.bytes ?? 0;
  let next = cached?.next ?? (summarizedUpTo ?? BEFORE_ALL) + 1;
  let step: Entry[] = [];
  let [calls, results] = [[] as ToolCall[], 0];
  for await (const record of messagesBetween((work) => scope.read(work), next - 1, nextPosition)) {
    const { message } = record;
    if (message.role === "tool") {
      results++;
    } else {
      if (bytes > ENOUGH.bytes && live.tokens - openingTokens > window * ENOUGH.windows) break;
      [calls, results] = [callsOf(message as StoredMessage), 0];
    }
    if (record.withheld !== "all") {
      const entry = await toEntry(scope, record, window, calls.length || 1);
      const call = message.role === "tool" ? calls.find(({ id }) => id === message.tool_call_id) : undefined;
      step.push(stubs && call ? withStub(entry, call.function.name, stubs) : entry);
    }
    // An attempt that Temporal gave up on can get here while tools run. What it caches must not lack their results.
    if (results < calls.length) continue;
    bytes = live.addStep(step) ? bytesOfAll(live.entries) : bytes + bytesOfAll(step);
    openingTokens += openingIn(step);
    [step, next] = [[], record.position + 1];
  }
  scope.runtime.contexts.set(id, { stamp, next, entries: live.entries, bytes });
  return live.entries;
}
