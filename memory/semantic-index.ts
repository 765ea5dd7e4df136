import pTimeout from "p-timeout";
import type { Database } from "../prisma/database.js";
import { type Entry, entriesByKey } from "../prisma/memory/entries.js";
import type { EntryFilter } from "../prisma/memory/filter.js";
import { findOwner, lockOwner, type Owner } from "../prisma/memory/owners.js";
import { readTables, writeTables } from "../prisma/memory/tables.js";
import { countEmbedded, findNearVectors, findUnembedded, saveVectors } from "../prisma/memory/vectors.js";
import type { Embedder } from "./embedder.js";
import type { Scores } from "./text-ranking.js";
import { cosine } from "./vector-math.js";

/** How long a search may wait for the provider. */
export interface Patience {
  timeoutMs: number;
  /** Does not wait for a backlog, or for a provider that has just failed. */
  hurried?: boolean;
  signal?: AbortSignal;
}

// 32 texts of the greatest length stay under OpenAI's 300,000 tokens a request.
const BATCH_SIZE = 32;
const BACKLOG_PATIENCE_MS = 5000;

function textToEmbed({ speaker, content }: Entry): string {
  return speaker ? `${speaker}: ${content}` : content;
}

/** Search by meaning. Entries are stored first and embedded afterwards, so the provider can cost no write. */
export class SemanticIndex {
  /** For each user, the pass over their backlog that is running, and the one that waits for it. */
  private readonly passes = new Map<string, { done: Promise<void>; started: boolean }>();

  constructor(
    private readonly db: Database,
    private readonly embedder: Embedder,
  ) {}

  /** Embeds the user's entries that lack a vector. Waits a few seconds at most; the work then goes on unawaited. */
  async catchUp(userId: string): Promise<void> {
    const done = this.schedulePass(userId);
    if (!this.embedder.isResting) await pTimeout(done, { milliseconds: BACKLOG_PATIENCE_MS }).catch(() => {});
  }

  /** Scores the nearest `depth` entries from 0 to 1. Resolves to none while the provider is down. */
  async rank(owner: Owner, query: string, filter: EntryFilter, depth: number, patience: Patience): Promise<Scores> {
    if (patience.hurried && this.embedder.isResting) return new Map();
    const wanted = await this.embedder.embedQuery(query, patience.timeoutMs, patience.signal);
    if (!wanted) return new Map();
    const { model, minSimilarity } = this.embedder.provider;
    const space = { model, dimensions: wanted.vector.length };

    if ((await readTables(this.db, (tables) => countEmbedded(tables, owner, space))) < owner.entries) {
      if (patience.hurried) this.schedulePass(owner.userId);
      else await this.catchUp(owner.userId);
    }
    const near = await readTables(this.db, (tables) =>
      findNearVectors(tables, owner, space, { signature: wanted.signature, filter, limit: depth }),
    );
    const cosines = near.map(({ key, vector }): [number, number] => [key, cosine(wanted.vector, vector)]);
    const matches = cosines.filter(([, value]) => value > minSimilarity);
    // Models differ in how alike they find unrelated texts. The far end of a full shortlist shows that level.
    const values = matches.map(([, value]) => value);
    const floor = matches.length === depth ? Math.min(...values) - 0.001 : minSimilarity;
    const best = Math.max(...values);
    return new Map(matches.map(([key, value]) => [key, (value - floor) / (best - floor)]));
  }

  async close(): Promise<void> {
    this.embedder.close();
    await Promise.all([...this.passes.values()].map(({ done }) => done));
  }

  private schedulePass(userId: string): Promise<void> {
    const last = this.passes.get(userId);
    if (last && !last.started) return last.done;
    const pass = { started: false, done: Promise.resolve() };
    pass.done = (last?.done ?? Promise.resolve()).then(async () => {
      pass.started = true;
      // What a database fault leaves unembedded is found again by the next pass.
      await this.embedBacklog(userId).catch(() => {});
      if (this.passes.get(userId) === pass) this.passes.delete(userId);
    });
    this.passes.set(userId, pass);
    return pass.done;
  }

  private async embedBacklog(userId: string): Promise<void> {
    const { model } = this.embedder.provider;
    for (let aboveKey: number | undefined; ; ) {
      const batch = await readTables(this.db, async (tables) => {
        const owner = await findOwner(tables, userId);
        const space = { model, dimensions: this.embedder.dimensions };
        return owner ? findUnembedded(tables, owner, space, { limit: BATCH_SIZE, aboveKey }) : [];
      });
      if (batch.length === 0) return;
      const texts = batch.map(({ entry }) => textToEmbed(entry));
      const vectors = await this.embedder.embedEntries(texts);
      if (!vectors) return;

      const keys = batch.map(({ key }) => key);
      await writeTables(this.db, async (tx) => {
        // An entry that was deleted meanwhile must not leave a vector behind.
        const owner = await lockOwner(tx, userId);
        const rows = (owner ? await entriesByKey(tx, owner, keys) : []).flatMap(({ key, entry }) => {
          const index = keys.indexOf(key);
          const vector = vectors[index];
          return vector && texts[index] === textToEmbed(entry) ? [{ key, ...vector }] : [];
        });
        await saveVectors(tx, model, rows);
      });
      if (batch.length < BATCH_SIZE) return;
      aboveKey = keys.at(-1);
    }
  }
}
