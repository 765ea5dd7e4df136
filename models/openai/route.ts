// A model that is given by name: OpenAI, or any server with one of its two APIs.
import { createHash } from "node:crypto";
import { fetchOptionsFor } from "../../conversation/proxy.js";
import { cleanJson } from "../../conversation/text.js";
import { replyError } from "../classify-error.js";
import { layQuirks } from "../lessons.js";
import type { ModelReply, ModelRequest } from "../model.js";
import type { Quirks } from "../quirks.js";
import { ReplyText } from "../reply-text.js";
import type { Lesson, ProviderOptions, Route, Server } from "../types.js";
import { deadlinesOf } from "../watchdog.js";
import type { Adapter } from "./adapter.js";
import { chat } from "./chat.js";
import { clientAt } from "./client.js";
import { type Endpoint, endpointOf } from "./endpoint.js";
import { MODEL_QUIRKS, PRESETS } from "./providers.js";
import { readStream } from "./read-stream.js";
import { responses } from "./responses.js";

const ADAPTERS: Record<Endpoint["api"], Adapter> = { chat, responses };
// How `JSON.stringify` prints NUL and half of a surrogate pair.
const UNCLEAN = /\\u(0000|d[89a-f])/;
const NO_CLAUDE_CACHE =
  'Anthropic\'s OpenAI-compatible endpoint has no prompt cache, and is not meant for production. Pass anthropic("…") of @ai-sdk/anthropic as the model.';

/** It is stored, and a base URL may hold a secret, so it is a digest. */
function markOf({ preset, api, url }: Endpoint, model: string): string {
  const address = [api, url.origin, url.pathname.replace(/\/$/, ""), model].join(" ");
  return `${preset}/${createHash("sha256").update(address).digest("hex").slice(0, 12)}`;
}

export function serverOf({ url, apiKey, headers }: Endpoint): Server {
  return {
    name: url.host,
    keys: apiKey ? [apiKey] : [],
    secrets: [...Object.values(headers), ...url.searchParams.values()],
    keySetting: "OPENAI_API_KEY or provider.apiKey",
    keyless: !apiKey && Object.keys(headers).length === 0,
  };
}

async function generateAt(
  endpoint: Endpoint,
  request: ModelRequest,
  quirks: Quirks,
  model: string,
  provider: ProviderOptions | undefined,
): Promise<ModelReply> {
  const adapter = ADAPTERS[endpoint.api];
  const deadlines = deadlinesOf(provider, adapter.defaultIdleMs);
  const fields = { model: endpoint.deployment ?? model, ...adapter.body(request, quirks) };
  const json = JSON.stringify(fields);
  const options = {
    body: UNCLEAN.test(json) ? cleanJson(fields) : json,
    headers: { "content-type": "application/json", "x-everloop-purpose": request.purpose },
    fetchOptions: await fetchOptionsFor(Math.max(deadlines.firstChunkMs, deadlines.idleMs)),
    timeout: Math.ceil(deadlines.totalMs),
  };
  const send = (signal: AbortSignal): Promise<Response> =>
    clientAt(endpoint)
      .post(adapter.path, { ...options, signal })
      .asResponse();

  const text = new ReplyText(quirks.thinkTags, request.onDelta);
  const assembler = adapter.assembler(text, quirks);
  const { sawDone } = await readStream(send, assembler, deadlines, request.signal);
  text.end();
  const { finish, ...reply } = assembler.reply();
  if (!finish && (quirks.finishReasonRequired || !sawDone)) {
    const hint = sawDone ? " If this server never sends one, set provider.quirks.finishReasonRequired to false." : "";
    throw replyError(`The reply was cut off: it ended with no finish reason.${hint}`);
  }
  const warnings = [...adapter.warnings(request), ...(endpoint.preset === "anthropic" ? [NO_CLAUDE_CACHE] : [])];
  // On Responses, Ollama and llama.cpp call a reply "completed" that the limit has cut short.
  const isAtLimit = request.maxTokens !== undefined && reply.usage?.completionTokens === request.maxTokens;
  const isCut = endpoint.api === "responses" && finish === "stop" && !reply.calls?.length && isAtLimit;
  return { ...reply, finish: isCut ? "length" : (finish ?? "stop"), warnings };
}

export function openAiRoute(name: string, provider: ProviderOptions | undefined, lessons: Lesson[]): Route {
  const endpoint = endpointOf({ ...provider, api: provider?.api ?? lessons.find(({ api }) => api)?.api });
  const onChat = endpoint.api === "chat";
  const ofModel = MODEL_QUIRKS.filter(([family]) => family.test(name)).map(([, quirks]) => quirks);
  const laid = layQuirks([...ofModel, PRESETS[endpoint.preset].quirks], lessons, provider);
  const quirks = onChat ? laid : { ...laid, messageNames: false };
  return {
    model: { name, generate: (request) => generateAt(endpoint, request, quirks, name, provider) },
    mark: markOf(endpoint, name),
    api: endpoint.api,
    quirks,
    toolImages: !onChat,
    server: async () => serverOf(endpoint),
  };
}
