import { callsOf, imagesOf } from "../../conversation/message.js";
import { BEFORE_ALL, listMessages, messagesBetween } from "../../prisma/store/messages.js";
import type { Page } from "../../prisma/store/page.js";
import type { Entry } from "../step/context-cache.js";
import type { TurnScope } from "../step/turn-scope.js";
import { toEntry } from "./clip.js";

function bytesOf({ message, tokens }: Entry): number {
  return imagesOf(message.content).reduce((sum, image) => sum + image.image_url.url.length, 200 + tokens * 5);
}

/** The messages since the session's summary. A step reads from the database only what is new. */
export async function readLiveContext(scope: TurnScope, window: number): Promise<Entry[]> {
  const { id, incarnation, edition, summarizedUpTo, nextPosition } = scope.session;
  const stamp = `${incarnation} ${edition} ${summarizedUpTo} ${window}`;
  const known = scope.runtime.contexts.get(id);
  const cached = known?.stamp === stamp && known.next <= nextPosition ? known : undefined;

  const entries = [...(cached?.entries ?? [])];
  let bytes = cached?.bytes ?? 0;
  const read = (page: Page): ReturnType<typeof listMessages> => scope.read((reader) => listMessages(reader, page));
  // Every read ends after a whole step, so each result is read together with its call.
  let calls = 1;
  for await (const record of messagesBetween(
    read,
    cached ? cached.next - 1 : (summarizedUpTo ?? BEFORE_ALL),
    nextPosition,
  )) {
    calls = callsOf(record.message).length || calls;
    if (record.withheld === "all") continue;
    const entry = toEntry(record, window, calls);
    entries.push(entry);
    bytes += bytesOf(entry);
  }
  scope.runtime.contexts.set(id, { stamp, next: nextPosition, entries, bytes });
  return entries;
}
