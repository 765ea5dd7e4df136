// What a server tells about a model when asked. None of it costs tokens.
import { fetchOptionsFor } from "../../conversation/proxy.js";
import { countIn, type Fields, recordIn, recordsIn, stringIn } from "../loose-json.js";
import type { ProviderOptions } from "../types.js";
import { clientAt } from "./client.js";
import { type Endpoint, endpointOf } from "./endpoint.js";
import type { ProviderName } from "./providers.js";

const WAIT_MS = 5000;
const SILENT_ON_WINDOWS: ProviderName[] = [
  "openai",
  "azure",
  "azure-deployment",
  "anthropic",
  "gemini",
  "deepseek",
  "xai",
];

async function get(endpoint: Endpoint, path: string): Promise<Fields> {
  const options = { signal: AbortSignal.timeout(WAIT_MS), fetchOptions: await fetchOptionsFor(WAIT_MS) };
  return recordIn(await clientAt(endpoint).get(path, options));
}

export async function listModels(endpoint: Endpoint): Promise<Fields[]> {
  return recordsIn((await get(endpoint, "/models")).data);
}

/** A path of the server's own API, which stands beside its /v1. */
function besideV1({ url }: Endpoint, path: string): string {
  return url.origin + url.pathname.replace(/\/(v1\/?)?$/, "") + path;
}

/** Ollama knows the size only of a model that it has loaded. */
async function askOllama(endpoint: Endpoint, model: string): Promise<number> {
  const loaded = recordsIn((await get(endpoint, besideV1(endpoint, "/api/ps"))).models);
  return countIn(loaded.find(({ name }) => name === model || name === `${model}:latest`)?.context_length);
}

async function askOthers(endpoint: Endpoint, model: string): Promise<number> {
  const models = await listModels(endpoint);
  const entry = models.find(({ id }) => id === model || id === `${model}:latest`);
  if (stringIn((entry ?? models[0])?.owned_by) === "llamacpp") {
    // Its list has the size that the model was trained for, not the one that it runs with.
    const props = await get(endpoint, besideV1(endpoint, "/props"));
    return countIn(recordIn(props.default_generation_settings).n_ctx);
  }
  if (entry?.owned_by === "library") return askOllama(endpoint, model);
  // vLLM; OpenRouter and Together; Groq; Mistral.
  return countIn(entry?.max_model_len ?? entry?.context_length ?? entry?.context_window ?? entry?.max_context_length);
}

/** `undefined` when the server does not tell. */
export async function askForWindow(model: string, provider: ProviderOptions | undefined): Promise<number | undefined> {
  try {
    const endpoint = endpointOf(provider);
    if (SILENT_ON_WINDOWS.includes(endpoint.preset)) return undefined;
    return (await (endpoint.preset === "ollama" ? askOllama : askOthers)(endpoint, model)) || undefined;
  } catch {
    // The model call itself reports a server that is down or a bad setting.
    return undefined;
  }
}
