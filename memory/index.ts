import { idSchema } from "../conversation/validate.js";
import type { Database } from "../prisma/database.js";
import { Embedder } from "./embedder.js";
import { chooseProvider, type EmbeddingOptions } from "./embedding-provider.js";
import { parse } from "./input.js";
import { recall } from "./recall.js";
import { Reranker, type RerankOptions } from "./reranker.js";
import { SemanticIndex } from "./semantic-index.js";
import type { Memory, MemoryScope, Recall, RecallOptions } from "./types.js";
import { userMemory } from "./user-memory.js";

export { type Embed, type EmbeddingOptions, embeddingOptionsSchema } from "./embedding-provider.js";
export { type Rerank, type RerankOptions, rerankOptionsSchema } from "./reranker.js";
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
  { embeddings, rerank, home }: { embeddings?: EmbeddingOptions | false; rerank?: RerankOptions; home?: string } = {},
): MemoryService {
  const provider = chooseProvider(embeddings, process.env, home);
  const semantic = provider && new SemanticIndex(db, new Embedder(provider));
  const reranker = rerank && new Reranker(rerank, home);
  const store = { db, semantic, reranker };
  return {
    forUser: (userId, scope) => userMemory(store, parse(idSchema, userId, "The user id"), scope),
    recall: (userId, query, options) => recall(store, userId, query, options),
    embedBacklog: async (userId) => semantic?.catchUp(userId),
    async close() {
      reranker?.close();
      await semantic?.close();
    },
  };
}
