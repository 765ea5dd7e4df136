import type OpenAI from "openai";
import { z } from "zod";
import { functionSchema } from "../conversation/validate.js";

/** Returns one vector for each text, in order. */
export type Embed = (
  texts: string[],
  context: { signal: AbortSignal; purpose: "query" | "entry" },
) => ArrayLike<number>[] | Promise<ArrayLike<number>[]>;

export interface EmbeddingOptions {
  /** Entries are embedded again when this changes. Default: "text-embedding-3-small", or "custom" with `embed`. */
  model?: string;
  /** Any OpenAI-compatible endpoint. Default: `OPENAI_BASE_URL`, else OpenAI. */
  baseURL?: string;
  /** Default: `OPENAI_API_KEY`, but only for the server of `OPENAI_BASE_URL`, else OpenAI's. */
  apiKey?: string;
  headers?: Record<string, string>;
  /** Asks the endpoint for shorter vectors. */
  dimensions?: number;
  /** Your own function, in place of an endpoint. */
  embed?: Embed;
  /** The cosine below which an entry is no match by meaning. Default: 0.2. */
  minSimilarity?: number;
}

export const embeddingOptionsSchema: z.ZodType<EmbeddingOptions> = z
  .strictObject({
    model: z.string().min(1).optional(),
    baseURL: z.url({ protocol: /^https?$/ }).optional(),
    apiKey: z.string().optional(),
    headers: z.record(z.string(), z.string()).optional(),
    dimensions: z.int().positive().optional(),
    embed: functionSchema<Embed>().optional(),
    minSimilarity: z.number().min(0).lt(1).optional(),
  })
  .refine(({ embed, baseURL }) => !(embed && baseURL), "Give either embed or baseURL");

export interface EmbeddingProvider {
  model: string;
  dimensions: number | undefined;
  minSimilarity: number;
  embed: Embed;
}

const OPENAI_URL = "https://api.openai.com/v1";

function sameServer(a: string, b: string): boolean {
  return URL.canParse(a) && URL.canParse(b) && new URL(a).origin === new URL(b).origin;
}

function endpoint(model: string, baseURL: string, { apiKey, headers, dimensions }: EmbeddingOptions): Embed {
  let client: OpenAI | undefined;
  return async (input, { signal }) => {
    // `fetch` would refuse it with an error that quotes it.
    if (apiKey && /[^ -~]/.test(apiKey)) throw new Error("The API key holds a character that a header cannot");
    // Loaded on use, so that a client which never embeds starts quickly.
    client ??= new (await import("openai")).default({
      baseURL,
      // The client insists on a key even for a server that takes none. The headers decide what is sent.
      apiKey: "unused",
      defaultHeaders: { authorization: apiKey ? `Bearer ${apiKey}` : null, ...headers },
      ...(!sameServer(baseURL, OPENAI_URL) && { organization: null, project: null }),
      maxRetries: 0,
    });
    // Left to itself the client asks for base64, and misreads a server that answers with numbers all the same.
    const { data } = await client.embeddings.create({ model, input, dimensions, encoding_format: "float" }, { signal });
    return data.toSorted((a, b) => a.index - b.index).map((item) => item.embedding);
  };
}

/** Without options, only OpenAI itself is known to have an embedding model. */
export function chooseProvider(
  options: EmbeddingOptions | false | undefined,
  env: NodeJS.ProcessEnv,
): EmbeddingProvider | undefined {
  if (options === false) return undefined;
  const defaultURL = env.OPENAI_BASE_URL?.trim() || OPENAI_URL;
  const baseURL = (options?.baseURL ?? defaultURL).replace(/\/embeddings\/?$/, "");
  // Another server must not be handed the key that is meant for the default one.
  const apiKey = (options?.apiKey ?? (sameServer(baseURL, defaultURL) ? env.OPENAI_API_KEY : undefined))?.trim();
  if (!options && !(apiKey && sameServer(baseURL, OPENAI_URL))) return undefined;
  const model = options?.model ?? (options?.embed ? "custom" : "text-embedding-3-small");
  return {
    model,
    dimensions: options?.dimensions,
    minSimilarity: options?.minSimilarity ?? 0.2,
    embed: options?.embed ?? endpoint(model, baseURL, { ...options, apiKey }),
  };
}
