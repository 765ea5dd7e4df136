import { LRUCache } from "lru-cache";
import type { StoredMessage } from "../../conversation/message.js";

const CACHE_BYTES = 128 * 2 ** 20;

/** A stored message as the model sees it. */
export interface Entry {
  position: number;
  turnId: string | null;
  message: StoredMessage;
  tokens: number;
  clipped: boolean;
  /** What may stand in its place once it is old. */
  stub?: Pick<Entry, "message" | "tokens">;
  /** Set once it is a stub: the tokens that it had. */
  wholeTokens?: number;
}

interface Cached {
  /** Changes whenever stored messages would look different to the model. */
  stamp: string;
  /** The position after the last that was read. */
  next: number;
  entries: Entry[];
  bytes: number;
}

/** The messages since each recent session's summary, by session id. */
export type ContextCache = LRUCache<string, Cached>;

export function createContextCache(): ContextCache {
  return new LRUCache({ maxSize: CACHE_BYTES, sizeCalculation: ({ bytes }) => bytes + 200 });
}
