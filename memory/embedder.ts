import { cleanText, cutToBytes, sliceText } from "../conversation/text.js";
import { inBatches } from "../prisma/memory/tables.js";
import type { PackedVector } from "../prisma/memory/vectors.js";
import { LIMITS } from "../protocol/limits.js";
import type { EmbeddingProvider } from "./embedding-provider.js";
import { ModelCalls, type Patience, statusOf } from "./model-calls.js";
import { packVectors } from "./vector-math.js";

// 32 texts of the greatest length stay under OpenAI's 300,000 tokens a request.
const TEXTS_PER_REQUEST = 32;
const MIN_TEXT_LENGTH = 200;
const BATCH_TIMEOUT_MS = 60_000;

/** Turns texts into vectors, and takes the provider's failures so that no caller has to. */
export class Embedder {
  /** Of the provider's latest answer. */
  dimensions: number | undefined;
  readonly calls: ModelCalls;

  constructor(readonly provider: EmbeddingProvider) {
    this.dimensions = provider.dimensions;
    this.calls = new ModelCalls(
      "EVERLOOP_EMBEDDINGS",
      (cause) =>
        `The embedding model "${provider.model}" failed (${cause}). Memory is searched by words alone until it answers again. Check the embeddings option, or set it to false.`,
    );
  }

  /** Resolves to `undefined` when the provider fails or is too slow. */
  async embedQuery(query: string, patience: Patience): Promise<PackedVector | undefined> {
    const { timeoutMs, hurried, signal } = patience;
    if (hurried && this.calls.isResting) return undefined;
    try {
      // A model that is still loading has not failed, so the next search asks again.
      if ((await this.provider.local?.load(patience)) === false) return undefined;
      return packVectors(await this.request([query], "query", timeoutMs, signal));
    } catch (error) {
      // One user's overlong message says nothing about the provider, so it must not put it to rest for all.
      const isRefused = [400, 413, 422].includes(Number(statusOf(error))) && query.length > MIN_TEXT_LENGTH;
      if (!signal?.aborted && !isRefused) this.calls.noteFailure(error);
      return undefined;
    }
  }

  /** Takes the passages of each entry. Resolves to `undefined` when the provider is down. */
  async embedEntries(entries: string[][]): Promise<PackedVector[] | undefined> {
    try {
      if ((await this.provider.local?.load()) === false) return undefined;
      const vectors: number[][] = [];
      for (const texts of inBatches(entries.flat(), TEXTS_PER_REQUEST)) {
        vectors.push(...(await this.embedAroundRejections(texts)));
      }
      return entries.map((passages) => packVectors(vectors.splice(0, passages.length)));
    } catch (error) {
      this.calls.noteFailure(error);
      return undefined;
    }
  }

  close(): void {
    this.calls.close();
    this.provider.local?.close();
  }

  /** One text that the provider refuses, or a batch too large for it, must not hold up the rest for ever. */
  private async embedAroundRejections(texts: string[]): Promise<number[][]> {
    try {
      return await this.request(texts, "entry", BATCH_TIMEOUT_MS);
    } catch (error) {
      if (statusOf(error) === 429) throw error;
      // Tells a refused text from an outage, in which this throws too.
      await this.request(["hello"], "entry", BATCH_TIMEOUT_MS);
    }
    if (texts.length > 1) {
      const half = texts.length >> 1;
      const first = await this.embedAroundRejections(texts.slice(0, half));
      return [...first, ...(await this.embedAroundRejections(texts.slice(half)))];
    }
    const text = cutToBytes(texts[0] ?? "", LIMITS.embeddedBytes);
    if (text.length > MIN_TEXT_LENGTH) return this.embedAroundRejections([sliceText(text, 0, text.length >> 1)]);
    // Refused a second time, it gets a vector that matches nothing, and is found by its words alone.
    return this.request([text], "entry", BATCH_TIMEOUT_MS).catch(async () => {
      await this.request(["hello"], "entry", BATCH_TIMEOUT_MS);
      return [new Array(this.dimensions).fill(0)];
    });
  }

  private async request(
    texts: string[],
    purpose: "query" | "entry",
    timeoutMs: number,
    caller?: AbortSignal,
  ): Promise<number[][]> {
    const input = texts.map((text) =>
      cleanText(cutToBytes(this.provider.prefixes[purpose] + text, LIMITS.embeddedBytes)),
    );
    const answer = await this.calls.make(
      (signal) => this.provider.embed(input, { signal, purpose }),
      timeoutMs,
      caller,
    );
    const vectors = Array.isArray(answer) ? answer.map((vector) => Array.from(vector)) : [];
    const dimensions = vectors[0]?.length;
    const isSound = (vector: number[]): boolean => vector.length === dimensions && vector.every(Number.isFinite);
    if (!dimensions || vectors.length !== texts.length || !vectors.every(isSound)) {
      throw new Error("Expected one array of numbers for each text, all of one length");
    }
    this.dimensions = dimensions;
    this.calls.noteSuccess();
    return vectors;
  }
}
