// Everloop's values under the names and in the shapes of OpenTelemetry's conventions for generative AI.

import type { Attributes } from "@opentelemetry/api";
import { parseExact } from "../../conversation/exact-json.js";
import { callsOf, type Message, textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import { isAiSdkModel, makerOf } from "../../models/ai-sdk/specification.js";
import { baseUrlOf } from "../../models/openai/endpoint.js";
import { type ProviderName, presetNameFor } from "../../models/openai/providers.js";
import { type Generation, type GenerationRequest, type ModelTarget, modelNameOf } from "../../models/types.js";
import type { Usage } from "../../protocol/usage.js";

/** Collectors drop a whole batch that is too large. */
const TEXT_LENGTH = 8000;
const MESSAGES = 50;
const PARAMS = ["temperature", "top_p", "max_tokens", "frequency_penalty", "presence_penalty", "seed"];
const FINISH_REASONS = { stop: "stop", tool_calls: "tool_call", length: "length", refusal: "content_filter" };
const PROVIDERS: Partial<Record<ProviderName, string>> = {
  azure: "azure.ai.openai",
  "azure-deployment": "azure.ai.openai",
  gemini: "gcp.gemini",
  mistral: "mistral_ai",
  xai: "x_ai",
  compatible: "openai",
};

const MAKERS: Record<string, string> = { ...PROVIDERS, google: "gcp.gemini", "amazon-bedrock": "aws.bedrock" };

function aboutProvider({ model, provider }: ModelTarget): Attributes {
  if (isAiSdkModel(model)) return { "gen_ai.provider.name": MAKERS[makerOf(model)] ?? makerOf(model) };
  if (typeof model !== "string") return { "gen_ai.provider.name": "custom" };
  try {
    const url = baseUrlOf(provider);
    const preset = provider?.preset ?? presetNameFor(url);
    const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
    return { "gen_ai.provider.name": PROVIDERS[preset] ?? preset, "server.address": url.hostname, "server.port": port };
  } catch {
    // The call itself reports a bad address.
    return {};
  }
}

export function aboutRequest({ target, purpose }: GenerationRequest): Attributes {
  const { params = {} } = target;
  const given = PARAMS.filter((name) => typeof params[name] === "number");
  return {
    ...aboutProvider(target),
    "gen_ai.request.model": modelNameOf(target),
    ...Object.fromEntries(given.map((name) => [`gen_ai.request.${name}`, params[name] as number])),
    "everloop.purpose": purpose,
  };
}

export function aboutUsage(usage: Usage): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage.promptTokens,
    "gen_ai.usage.output_tokens": usage.completionTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
  };
}

export function aboutReply({ usage, finish }: Generation): Attributes {
  return { ...aboutUsage(usage), "gen_ai.response.finish_reasons": [FINISH_REASONS[finish]] };
}

export function asText(value: unknown): string | undefined {
  try {
    const isText = typeof value === "string" || value instanceof Error;
    return preview(isText ? String(value) : JSON.stringify(value), TEXT_LENGTH);
  } catch {
    // A tool returned nothing, or something that JSON cannot hold.
    return undefined;
  }
}

function partsOf(message: Message): object[] {
  const text = asText(textOf(message.content));
  if (message.role === "tool") return [{ type: "tool_call_response", id: message.tool_call_id, response: text }];
  const calls = callsOf(message).map(({ id, function: { name, arguments: json } }) => ({
    type: "tool_call",
    id,
    name,
    arguments: json.length > TEXT_LENGTH ? asText(json) : parseExact(json),
  }));
  return [...(text ? [{ type: "text", content: text }] : []), ...calls];
}

/** The first message, which holds the instructions, and the newest. */
export function messagesIn(messages: Message[]): Attributes {
  const shown = messages.filter((_, index) => index === 0 || index > messages.length - MESSAGES);
  return { "gen_ai.input.messages": JSON.stringify(shown.map((one) => ({ role: one.role, parts: partsOf(one) }))) };
}

export function messagesOut(message: Message, finish: Generation["finish"]): Attributes {
  const output = { role: message.role, parts: partsOf(message), finish_reason: FINISH_REASONS[finish] };
  return { "gen_ai.output.messages": JSON.stringify([output]) };
}
