// Any language model of the AI SDK, as a `Model`.
import pTimeout from "p-timeout";
import { type Attachment, mediaTypeOf, urlOf } from "../../conversation/message.js";
import { withProxy } from "../../conversation/proxy.js";
import { messageOf } from "../../protocol/errors.js";
import { httpError } from "../classify-error.js";
import { layQuirks } from "../lessons.js";
import { type Fields, isRecord, parseJson, recordIn, stringIn } from "../loose-json.js";
import type { ModelReply, ModelRequest } from "../model.js";
import { CACHE_BY_MODEL, type Quirks } from "../quirks.js";
import { ReplyText } from "../reply-text.js";
import type { Lesson, ProviderOptions, Route, Server } from "../types.js";
import { type Deadlines, deadlinesOf, Watchdog } from "../watchdog.js";
import { assistantParts, sdkPrompt } from "./prompt.js";
import { SdkAssembler } from "./reply.js";
import { sdkSettings } from "./settings.js";
import { type AiSdkModel, makerOf } from "./specification.js";

const MOST_PAUSES = 10;
const HEADERS_WAIT_MS = 2000;
const KEY_HEADER = /key|auth|token|secret/i;
// Errors that a package raises before it sends anything, as the status that a provider would have answered with.
const LOCAL_ERRORS: Record<string, Fields> = {
  AI_LoadAPIKeyError: { status: 401, code: "missing_api_key" },
  AI_LoadSettingError: { status: 400 },
  AI_InvalidArgumentError: { status: 400 },
  AI_InvalidPromptError: { status: 400 },
  AI_UnsupportedFunctionalityError: { status: 400 },
  AI_NoSuchModelError: { status: 404 },
};

/** The SDK's errors hold the whole request, so only the provider's answer is taken from them. */
function plainError(error: unknown): unknown {
  const { name, statusCode, responseBody, responseHeaders } = recordIn(error);
  // `fetch` quotes the value, and the package cannot make the headers that would show what to hide.
  if (error instanceof TypeError && /invalid header value|to a ByteString/.test(error.message)) {
    return httpError(401, "The key or another header holds a line break or a character that is not ASCII");
  }
  const local = LOCAL_ERRORS[stringIn(name)];
  if (local)
    return httpError(Number(local.status), {
      ...local,
      message: messageOf(error),
    });
  if (name !== "AI_APICallError" || !(Number(statusCode) >= 300)) return error;
  const body = parseJson(stringIn(responseBody)) ?? (stringIn(responseBody) || messageOf(error));
  return httpError(Number(statusCode), body, new Headers(recordIn(responseHeaders) as Record<string, string>));
}

/** The specification gives no way to the key, but the SDK's own packages keep their headers in `config`. */
async function serverOf(model: AiSdkModel): Promise<Server> {
  const { headers, apiKey } = recordIn(recordIn(model).config);
  const resolve = async (): Promise<unknown> => (typeof headers === "function" ? headers() : headers);
  const sent = Object.entries(
    recordIn(await pTimeout(resolve(), { milliseconds: HEADERS_WAIT_MS }).catch(() => undefined)),
  );
  const keys = [apiKey, ...sent.filter(([name]) => KEY_HEADER.test(name)).map(([, value]) => value)].map(stringIn);
  const others = sent.filter(([name]) => !/^user-agent$|version|beta/i.test(name)).map(([, value]) => stringIn(value));
  return {
    name: model.provider,
    keys: keys.filter(Boolean),
    secrets: others,
    keySetting: "the key that the provider's package was given",
  };
}

function accepts(model: AiSdkModel, attachment: Attachment): boolean {
  const [mediaType, url] = [mediaTypeOf(attachment), urlOf(attachment)];
  if (/^data:/i.test(url)) {
    return (
      makerOf(model) === "google" ? /^(image|audio|video)\/|^application\/pdf$/ : /^image\/|^application\/pdf$/
    ).test(mediaType);
  }
  // The SDK would download what the provider cannot fetch. A worker must not fetch a user's links.
  return Object.entries(recordIn(model.supportedUrls)).some(
    ([types, patterns]) =>
      mediaType.startsWith(types.replace(/\*(\/\*)?$/, "")) &&
      [patterns].flat().some((pattern) => pattern instanceof RegExp && pattern.test(url.toLowerCase())),
  );
}

async function generateWith(
  model: AiSdkModel,
  request: ModelRequest,
  quirks: Quirks,
  deadlines: Deadlines,
): Promise<ModelReply> {
  using watchdog = new Watchdog(deadlines, request.signal);
  const warnings: string[] = [];
  const text = new ReplyText(quirks.thinkTags, request.onDelta);
  const assembler = new SdkAssembler(text, warnings);
  const prompt = sdkPrompt(request, model, quirks);
  const options = {
    ...sdkSettings(request, model, warnings),
    headers: { "x-everloop-purpose": request.purpose },
    abortSignal: watchdog.signal,
  };

  async function read(sent: Fields[]): Promise<ModelReply> {
    const silenceMs = Math.max(deadlines.firstChunkMs, deadlines.idleMs);
    const { stream } = await withProxy(async () => model.doStream({ ...options, prompt: sent } as never), silenceMs);
    for await (const part of stream as AsyncIterable<unknown>) {
      watchdog.signal.throwIfAborted();
      if (!isRecord(part) || part.type === "ping") continue;
      // That part is the package's own, and says nothing of the model.
      if (part.type !== "stream-start") watchdog.heard();
      assembler.add(part);
    }
    return assembler.reply();
  }

  try {
    let reply = await watchdog.guard(() => read(prompt));
    for (let pauses = 0; assembler.isPaused && pauses < MOST_PAUSES; pauses++) {
      const content = assistantParts({ role: "assistant", content: text.whole.text, calls: [], echo: reply.echo });
      reply = await watchdog.guard(() => read([...prompt, { role: "assistant", content }]));
    }
    text.end();
    return reply;
  } catch (error) {
    throw plainError(error);
  }
}

export function aiSdkRoute(model: AiSdkModel, provider: ProviderOptions | undefined, lessons: Lesson[]): Route {
  const { modelId: name } = model;
  const maker = makerOf(model);
  const ways: Partial<Quirks> = {
    roles: "system_first",
    messageNames: false,
    thinkTags: false,
    cache:
      maker === "anthropic"
        ? "cache_control"
        : (CACHE_BY_MODEL.find(([family]) => family.test(name))?.[1] ?? "automatic"),
    ...(["anthropic", "openai", "azure"].includes(maker) && { responseFormat: "always" }),
    ...(maker === "mistral" && { callIds: "nine_characters", roles: "alternating" }),
  };
  const quirks = layQuirks([ways], lessons, provider);
  return {
    model: {
      name,
      accepts: (attachment) => accepts(model, attachment),
      generate: (request) => generateWith(model, request, quirks, deadlinesOf(provider)),
    },
    mark: `ai-sdk/${model.provider}/${name}`,
    quirks,
    // Several packages would send a file in a tool's result as base64 text.
    toolImages: false,
    server: () => serverOf(model),
  };
}
