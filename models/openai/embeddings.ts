import { fetchOptionsFor } from "../../conversation/proxy.js";
import type { ProviderOptions } from "../types.js";
import { clientFor } from "./client.js";

/** One vector for each text, from a provider that is reached as its chat models are. */
export async function createEmbeddings(
  provider: ProviderOptions,
  request: { model: string; input: string[]; dimensions?: number },
  signal: AbortSignal,
): Promise<number[][]> {
  // Left to itself the client asks for base64, and misreads a server that answers with numbers all the same.
  const { data } = await clientFor(provider).embeddings.create(
    { ...request, encoding_format: "float" },
    { signal, fetchOptions: await fetchOptionsFor() },
  );
  return data.toSorted((a, b) => a.index - b.index).map((item) => item.embedding);
}
