import { idSchema } from "../conversation/validate.js";
import type { Database } from "../prisma/database.js";
import { Embedder } from "./embedder.js";
import { chooseProvider, type EmbeddingOptions } from "./embedding-provider.js";
import { parse } from "./input.js";
import { recall } from "./recall.js";
import { SemanticIndex } from "./semantic-index.js";
import type { Memory, MemoryScope, Recall, RecallOptions } from "./types.js";
import { userMemory } from "./user-memory.js";

export { type Embed, type EmbeddingOptions, embeddingOptionsSchema } from "./embedding-provider.js";
export type * from "./types.js";

export interface MemoryService {
  forUser(userId: string, scope?: MemoryScope): Memory;
  /** What the model should know before it answers `query`. A failing embedding provider never fails this. */
  recall(userId: string, query: string, options: RecallOptions): Promise<Recall>;
  /** Embeds the user's entries that have no vector yet. Never rejects. */
  embedBacklog(userId: string): Promise<void>;
  /** Stops embedding. Call it before the database closes. */
  close(): Promise<void>;
}

export function createMemoryService(
  db: Database,
  { embeddings, home }: { embeddings?: EmbeddingOptions | false; home?: string } = {},
): MemoryService {
  const provider = chooseProvider(embeddings, process.env, home);
  const semantic = provider && new SemanticIndex(db, new Embedder(provider));
  const store = { db, semantic };
  return {
    forUser: (userId, scope) => userMemory(store, parse(idSchema, userId, "The user id"), scope),
    recall: (userId, query, options) => recall(store, userId, query, options),
    embedBacklog: async (userId) => semantic?.catchUp(userId),
    close: async () => semantic?.close(),
  };
}
