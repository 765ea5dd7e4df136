import { z } from "zod";
import { functionSchema } from "../conversation/validate.js";
import type { Entry } from "../prisma/memory/entries.js";
import { excerptAt, findExcerpt } from "./excerpt.js";
import { LocalModel } from "./local-model.js";
import { ModelCalls, type Patience } from "./model-calls.js";

/** Returns one number for each text, in order. The higher, the better it answers the query. */
export type Rerank = (
  query: string,
  texts: string[],
  context: { signal: AbortSignal },
) => ArrayLike<number> | Promise<ArrayLike<number>>;

/**
 * Your own function, or a cross-encoder that runs on this machine: its name on Hugging Face, or its folder.
 * @example
 * await connect({ rerank: { local: "Xenova/ms-marco-MiniLM-L-6-v2" } });
 */
export type RerankOptions = Rerank | { local: string };

export const rerankOptionsSchema: z.ZodType<RerankOptions> = z.union(
  [functionSchema<Rerank>(), z.strictObject({ local: z.string().trim().min(1) })],
  "Give a function, or { local } with a model's name or folder",
);

export const RERANKED_MATCHES = 30;
/** A small model that sees a turn without its context ranks worse than the search. It helps as a minority vote. */
const LOCAL_SHARE = 0.3;

/** Reads the best matches beside the query, and reorders them. When it fails, the order stays. */
export class Reranker {
  private readonly local: LocalModel | undefined;
  private readonly rerank: Rerank;
  private readonly calls = new ModelCalls(
    "EVERLOOP_RERANK",
    (cause) => `Reranking failed (${cause}). Memory is searched without it until it works. Check the rerank option.`,
  );

  constructor(options: RerankOptions, home: string | undefined) {
    if (typeof options === "function") {
      this.rerank = options;
      return;
    }
    const local = new LocalModel(options.local, { name: "reranking" }, home);
    this.local = local;
    this.rerank = async (query, texts) => (await local.run(texts, query)).map((logits) => logits.at(-1) ?? Number.NaN);
  }

  /** Each score stays in its place, so that scores still fall from 1, whatever the reranker's scale. */
  async reorder<T extends { entry: Entry; score: number }>(
    query: string,
    matches: T[],
    patience: Patience,
  ): Promise<T[]> {
    const best = matches.slice(0, RERANKED_MATCHES);
    const texts = best.map(
      ({ entry: { speaker, content } }) =>
        `${speaker ? `${speaker}: ` : ""}${excerptAt(content, findExcerpt(content, query))}`,
    );
    const votes = best.length > 1 && (await this.ask(query, texts, patience));
    if (!votes) return matches;
    const [lowest, highest] = [Math.min(...votes), Math.max(...votes)];
    const share = this.local ? LOCAL_SHARE : 1;
    return best
      .map((match, index) => {
        const vote = ((votes[index] ?? 0) - lowest) / (highest - lowest || 1);
        return { match, merit: (1 - share) * match.score + share * vote };
      })
      .sort((a, b) => b.merit - a.merit)
      .map(({ match }, index) => ({ ...match, score: best[index]?.score ?? 0 }))
      .concat(matches.slice(RERANKED_MATCHES));
  }

  close(): void {
    this.calls.close();
    this.local?.close();
  }

  private async ask(query: string, texts: string[], patience: Patience): Promise<number[] | undefined> {
    if (patience.hurried && this.calls.isResting) return undefined;
    try {
      if ((await this.local?.load(patience)) === false) return undefined;
      const answer = await this.calls.make(
        (signal) => this.rerank(query, texts, { signal }),
        patience.timeoutMs,
        patience.signal,
      );
      const votes = Array.from(answer ?? []);
      if (votes.length !== texts.length || !votes.every(Number.isFinite)) {
        throw new Error("Expected one number for each text");
      }
      this.calls.noteSuccess();
      return votes;
    } catch (error) {
      if (!patience.signal?.aborted) this.calls.noteFailure(error);
      return undefined;
    }
  }
}
