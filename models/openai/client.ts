import { LRUCache } from "lru-cache";
import OpenAI, { type APIError } from "openai";
import { httpError } from "../classify-error.js";
import type { ProviderOptions } from "../types.js";
import { type Endpoint, endpointOf } from "./endpoint.js";

class Client extends OpenAI {
  // The base class keeps only `body.error`, which loses Gemini's array and Mistral's flat body.
  protected override makeStatusError(
    status: number,
    body: object,
    text: string | undefined,
    headers: Headers,
  ): APIError {
    return httpError(status, body ?? text, headers);
  }
}

const clients = new LRUCache<string, OpenAI>({ max: 100 });

export function clientAt(endpoint: Endpoint): OpenAI {
  const cacheKey = JSON.stringify(endpoint);
  const cached = clients.get(cacheKey);
  if (cached) return cached;
  const { url, apiKey, keyHeader, headers, preset } = endpoint;
  const client = new Client({
    // People paste the whole address of the endpoint as often as its base.
    baseURL: url.origin + url.pathname.replace(/\/(chat\/completions|responses|embeddings)\/?$/, ""),
    defaultQuery: Object.fromEntries(url.searchParams),
    // The client insists on a key even for a server that takes none. The headers decide what is sent.
    apiKey: "unused",
    defaultHeaders: {
      authorization: null,
      ...(apiKey && { [keyHeader]: keyHeader === "authorization" ? `Bearer ${apiKey}` : apiKey }),
      ...headers,
    },
    ...(preset !== "openai" && { organization: null, project: null }),
    maxRetries: 0,
  });
  clients.set(cacheKey, client);
  return client;
}

/** The `openai` client for a provider. It never retries. */
export function clientFor(provider?: ProviderOptions): OpenAI {
  return clientAt(endpointOf(provider));
}
