import { LRUCache } from "lru-cache";
import { callsOf, imagesOf } from "../../conversation/message.js";
import { BEFORE_ALL, listMessages, messagesBetween } from "../../prisma/store/messages.js";
import type { Page } from "../../prisma/store/turns.js";
import type { TurnScope } from "../turn-scope.js";
import { type Entry, toEntry } from "./clip.js";

const CACHE_BYTES = 128 * 2 ** 20;

interface Cached {
  /** Changes whenever stored messages would look different to the model. */
  stamp: string;
  /** The position after the last that was read. */
  next: number;
  entries: Entry[];
  bytes: number;
}

function bytesOf({ message, tokens }: Entry): number {
  return imagesOf(message.content).reduce((sum, image) => sum + image.image_url.url.length, 200 + tokens * 5);
}

/** The messages since each recent session's summary. A step reads from the database only what is new. */
export class LiveContexts {
  private readonly cache = new LRUCache<string, Cached>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ bytes }) => bytes + 200,
  });

  async read(scope: TurnScope, window: number): Promise<Entry[]> {
    const { id, incarnation, edition, summarizedUpTo, nextPosition } = scope.session;
    const stamp = `${incarnation} ${edition} ${summarizedUpTo} ${window}`;
    const known = this.cache.get(id);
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
    this.cache.set(id, { stamp, next: nextPosition, entries, bytes });
    return entries;
  }
}
