import type { Entry, Metadata } from "../prisma/memory/entries.js";
import type { Version } from "../prisma/memory/versions.js";

/** A fact, or one speaker's turn in a conversation. */
export type MemoryEntry = Entry;
export type MemoryVersion = Version;
export type MemoryMetadata = Metadata;

export interface MemoryMatch extends MemoryEntry {
  /** From 0 to 1, relative to the best match of this search. */
  score: number;
}

/** A `Date`, ISO 8601 text, or milliseconds since 1970. */
export type Time = Date | string | number;

/** An entry must meet every part that is given. */
export interface MemoryFilter {
  kind?: "fact" | "turn";
  /** Each of these keys has exactly this value. */
  metadata?: Record<string, string | number | boolean | null>;
  /** At this time or later. */
  after?: Time;
  before?: Time;
  sessionId?: string;
  conversationId?: string;
}

export interface MemorySearchOptions {
  /** Default: 10. */
  limit?: number;
  filter?: MemoryFilter;
  /** What "yesterday" and "last week" in the query count back from. Default: the present. */
  now?: Time;
  /** Where the user's days begin, such as "Asia/Tokyo". Default: in a tool the session's `timeZone`, else UTC. */
  timeZone?: string;
}

export interface ConversationTurn {
  /** Unique among the user's entries. Default: derived from the turn and its place. */
  id?: string;
  speaker: string;
  text: string;
  /** Default: now. */
  at?: Time;
  metadata?: MemoryMetadata;
}

/** One user's long-term memory. Nothing here can reach another user's. */
export interface Memory {
  /**
   * Stores a fact.
   * @example
   * await memory.add("Ada prefers window seats.", { metadata: { topic: "travel" } });
   */
  add(content: string, options?: { metadata?: MemoryMetadata }): Promise<MemoryEntry>;
  /** Makes a conversation searchable. Calling it again appends the new turns and corrects those that changed. */
  addConversation(id: string, turns: ConversationTurn[]): Promise<void>;
  /**
   * The best matches among facts and turns first.
   * @example
   * const [best] = await memory.search("the book I finished last week", { timeZone: "Asia/Tokyo" });
   */
  search(query: string, options?: MemorySearchOptions): Promise<MemoryMatch[]>;
  get(id: string): Promise<MemoryEntry | undefined>;
  /** The most recently written first. `limit` defaults to 100; `after` is the last id of the page before. */
  list(options?: { limit?: number; after?: string; filter?: MemoryFilter }): Promise<MemoryEntry[]>;
  /**
   * Replaces the content, the metadata or both. Old content stays in the entry's history.
   * @throws EverloopError `MEMORY_NOT_FOUND`
   */
  update(id: string, changes: { content?: string; metadata?: MemoryMetadata }): Promise<MemoryEntry>;
  /** Everything that the entry has said, the oldest first. A retired fact has only this. */
  history(id: string): Promise<MemoryVersion[]>;
  /** Removes an entry and its history. Resolves to whether there was one. */
  delete(id: string): Promise<boolean>;
  /** Removes everything, also what finished turns were about to add. */
  clear(): Promise<void>;
}

/** The turn on whose behalf a `Memory` writes. Erasing its session removes those writes. */
export interface MemoryScope {
  sessionId: string;
  turnId: string;
  /** Set when the session was forked, or is a fork. */
  familyId?: string | null;
  /** Under one key, adding the same fact again changes nothing. */
  idempotencyKey?: string;
  /** The session's `timeZone`, whatever it was set to. */
  timeZone?: unknown;
}

export interface RecallOptions extends Pick<MemoryScope, "sessionId" | "familyId"> {
  budgetTokens: number;
  signal?: AbortSignal;
  /** The time of the session's oldest message that the model still sees. Later turns are not recalled. */
  liveSince?: Date | undefined;
  /** The session's `timeZone`, whatever it was set to. */
  timeZone?: unknown;
}

export interface Recall {
  /** One message of quoted data, or "" when there is nothing to recall. */
  text: string;
  memories: { id: string; content: string }[];
  /** Enough for `restate` to write `text` again, for as long as the entries exist. */
  refs?: string;
}
