import { setImmediate as nextTurn } from "node:timers/promises";
import pTimeout from "p-timeout";
import type { Database } from "../prisma/database.js";
import { type Entry, entriesByKey } from "../prisma/memory/entries.js";
import type { EntryFilter } from "../prisma/memory/filter.js";
import { findOwner, lockOwner, type Owner } from "../prisma/memory/owners.js";
import { readTables, writeTables } from "../prisma/memory/tables.js";
import { countEmbedded, findNearVectors, findUnembedded, saveVectors } from "../prisma/memory/vectors.js";
import type { Embedder } from "./embedder.js";
import { Matches } from "./matches.js";
import type { Patience } from "./model-calls.js";
import { passagesOf } from "./passages.js";
import { similarity } from "./vector-math.js";

const BATCH_SIZE = 32;
const BACKLOG_PATIENCE_MS = 5000;

function textsToEmbed({ speaker, content }: Entry): string[] {
  return passagesOf(content).map((passage) => (speaker ? `${speaker}: ${passage}` : passage));
}

/** Models differ in how alike they find unrelated texts. The weakest of these, sorted best first, shows that level. */
function unrelatedLevel(similarities: number[]): number {
  const [best = 0, weakest = 0] = [similarities[0], similarities.at(-1)];
  // Among a few entries even the weakest may be a match, so it keeps a share.
  return weakest - (best - weakest) / similarities.length - 0.001;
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
    if (!this.embedder.calls.isResting) await pTimeout(done, { milliseconds: BACKLOG_PATIENCE_MS }).catch(() => {});
  }

  /** The nearest entries, half as many as `depth`. Resolves to none while the provider is down. */
  async match(owner: Owner, query: string, filter: EntryFilter, depth: number, patience: Patience): Promise<Matches> {
    const matches = new Matches();
    const wanted = await this.embedder.embedQuery(query, patience);
    if (!wanted) return matches;
    const { recipe, minSimilarity, shortlist } = this.embedder.provider;
    const space = { model: recipe, dimensions: wanted.vector.length };

    if ((await readTables(this.db, (tables) => countEmbedded(tables, owner, space))) < owner.entries) {
      if (patience.hurried) this.schedulePass(owner.userId);
      else await this.catchUp(owner.userId);
    }
    const limit = Math.max(depth, shortlist);
    const candidates = await readTables(this.db, (tables) =>
      findNearVectors(tables, owner, space, { signature: wanted.signature, filter, limit }),
    );
    // Signatures only estimate the order, so the far end of the shortlist is there by chance, and is left out.
    const nearest = candidates
      .map(({ site, vector }) => ({ site, value: similarity(wanted.vector, vector) }))
      .sort((a, b) => b.value - a.value)
      .slice(0, depth / 2);
    const floor = Math.max(minSimilarity, unrelatedLevel(nearest.map(({ value }) => value)));
    for (const { site, value } of nearest) {
      if (value <= floor) break;
      matches.raise(site, value - floor);
      if (site[1] !== null) matches.raiseConversation(site[1], value - floor);
    }
    return matches;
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
    const model = this.embedder.provider.recipe;
    for (let aboveKey: number | undefined; ; ) {
      const batch = await readTables(this.db, async (tables) => {
        const owner = await findOwner(tables, userId);
        const space = { model, dimensions: this.embedder.dimensions };
        return owner ? findUnembedded(tables, owner, space, { limit: BATCH_SIZE, aboveKey }) : [];
      });
      if (batch.length === 0) return;
      const passages: string[][] = [];
      for (const { entry } of batch) {
        passages.push(textsToEmbed(entry));
        // A pasted table has thousands of sentences, and a batch of those would hold the event loop for seconds.
        await nextTurn();
      }
      const vectors = await this.embedder.embedEntries(passages);
      const { dimensions } = this.embedder;
      if (!vectors || !dimensions) return;

      const keys = batch.map(({ key }) => key);
      await writeTables(this.db, async (tx) => {
        // An entry that was deleted meanwhile must not leave a vector behind.
        const owner = await lockOwner(tx, userId);
        const rows = (owner ? await entriesByKey(tx, owner, keys) : []).flatMap(({ key, entry }) => {
          const index = keys.indexOf(key);
          const vector = vectors[index];
          const embedded = batch[index]?.entry;
          return vector && embedded?.content === entry.content && embedded.speaker === entry.speaker
            ? [{ key, ...vector }]
            : [];
        });
        await saveVectors(tx, { model, dimensions }, rows);
      });
      if (batch.length < BATCH_SIZE) return;
      aboveKey = keys.at(-1);
    }
  }
}
