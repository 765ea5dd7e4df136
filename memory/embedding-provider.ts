import { z } from "zod";
import { functionSchema } from "../conversation/validate.js";
import { PROVIDER_NAMES, type ProviderName } from "../models/openai/providers.js";
import { habitsOf, type Pooling, type Prefixes } from "./known-models.js";
import { LocalModel } from "./local-model.js";

/** Returns one vector for each text, in order. */
export type Embed = (
  texts: string[],
  context: { signal: AbortSignal; purpose: "query" | "entry" },
) => ArrayLike<number>[] | Promise<ArrayLike<number>[]>;

export interface EmbeddingOptions {
  /**
   * A model that runs on this machine: its name on Hugging Face, or its folder. Needs `@huggingface/transformers`.
   * @example
   * await connect({ embeddings: { local: "Xenova/all-MiniLM-L6-v2" } });
   */
  local?: string;
  /** How a `local` model's tokens become one vector. Default: "mean", or "cls" for models known to want that. */
  pooling?: Pooling;
  /** Put before each text. Default: what the model is known to want, and with `embed` none. */
  prefixes?: Partial<Prefixes>;
  /** Entries are embedded again when this changes. Default: "text-embedding-3-small", or "custom" with `embed`. */
  model?: string;
  /** Any OpenAI-compatible endpoint. Default: `OPENAI_BASE_URL`, else OpenAI. */
  baseURL?: string;
  /** Default: `OPENAI_API_KEY`, but only for the server of `OPENAI_BASE_URL`, else OpenAI's. */
  apiKey?: string;
  headers?: Record<string, string>;
  /** Whose ways the server has, such as the header of the key. Default: chosen from `baseURL`. Set it for a proxy. */
  preset?: ProviderName;
  /** Asks the endpoint for shorter vectors. */
  dimensions?: number;
  /** Your own function, in place of an endpoint. */
  embed?: Embed;
  /** The cosine below which an entry is no match by meaning. Default: 0.2, or what suits a known model. */
  minSimilarity?: number;
}

export const embeddingOptionsSchema: z.ZodType<EmbeddingOptions> = z
  .strictObject({
    local: z.string().trim().min(1).optional(),
    pooling: z.enum(["mean", "cls"]).optional(),
    prefixes: z.strictObject({ query: z.string().optional(), entry: z.string().optional() }).optional(),
    model: z.string().min(1).optional(),
    baseURL: z.url({ protocol: /^https?$/ }).optional(),
    apiKey: z.string().optional(),
    headers: z.record(z.string(), z.string()).optional(),
    preset: z.enum(PROVIDER_NAMES).optional(),
    dimensions: z.int().positive().optional(),
    embed: functionSchema<Embed>().optional(),
    minSimilarity: z.number().min(0).lt(1).optional(),
  })
  .refine(({ embed, baseURL }) => !(embed && baseURL), "Give either embed or baseURL")
  .refine(
    ({ local, model, baseURL, apiKey, headers, preset, dimensions, embed }) =>
      !(local && (model ?? baseURL ?? apiKey ?? headers ?? preset ?? dimensions ?? embed)),
    "With local, give only pooling, prefixes and minSimilarity",
  )
  .refine(({ local, pooling }) => local || !pooling, "Give pooling only with local");

export interface EmbeddingProvider {
  model: string;
  /** Stored with each vector. It names all that shaped the vector, so that a change makes it again. */
  recipe: string;
  dimensions: number | undefined;
  minSimilarity: number;
  shortlist: number;
  prefixes: Prefixes;
  embed: Embed;
  local?: LocalModel;
}

const OPENAI_URL = "https://api.openai.com/v1";

function sameServer(a: string, b: string): boolean {
  return URL.canParse(a) && URL.canParse(b) && new URL(a).origin === new URL(b).origin;
}

function endpoint(model: string, baseURL: string, { apiKey, headers, preset, dimensions }: EmbeddingOptions): Embed {
  return async (input, { signal }) => {
    // Loaded on use, so that a client which never embeds starts quickly.
    const { createEmbeddings } = await import("../models/openai/embeddings.js");
    return createEmbeddings(
      { baseURL, apiKey: apiKey ?? "", headers, preset, api: "chat" },
      { model, input, dimensions },
      signal,
    );
  };
}

function settingsFor(model: string, options: EmbeddingOptions): Omit<EmbeddingProvider, "embed"> {
  const habits = habitsOf(model);
  // A function is told its purpose, and may add a prefix itself.
  const { query = "", entry = "" } = options.prefixes ?? (options.embed ? {} : habits.prefixes);
  return {
    model,
    recipe: [model, entry, options.pooling].filter(Boolean).join(" "),
    dimensions: options.dimensions,
    minSimilarity: options.minSimilarity ?? habits.minSimilarity,
    shortlist: habits.shortlist,
    prefixes: { query, entry },
  };
}

/** Without options or a variable, only OpenAI itself is known to have an embedding model. */
export function chooseProvider(
  options: EmbeddingOptions | false | undefined,
  env: NodeJS.ProcessEnv,
  home?: string,
): EmbeddingProvider | undefined {
  if (options === false) return undefined;
  const name = options ? options.local : env.EVERLOOP_LOCAL_EMBEDDINGS?.trim();
  if (name) {
    const local = new LocalModel(
      name,
      { name: "embedding", pooling: options?.pooling ?? habitsOf(name).pooling },
      home,
    );
    return { ...settingsFor(local.name, options ?? {}), embed: (texts) => local.run(texts), local };
  }
  const defaultURL = env.OPENAI_BASE_URL?.trim() || OPENAI_URL;
  const baseURL = options?.baseURL ?? defaultURL;
  // Another server must not be handed the key that is meant for the default one.
  const apiKey = (options?.apiKey ?? (sameServer(baseURL, defaultURL) ? env.OPENAI_API_KEY : undefined))?.trim();
  if (!options && !(apiKey && sameServer(baseURL, OPENAI_URL))) return undefined;
  const model = options?.model ?? (options?.embed ? "custom" : "text-embedding-3-small");
  return {
    ...settingsFor(model, options ?? {}),
    embed: options?.embed ?? endpoint(model, baseURL, { ...options, apiKey }),
  };
}
