import { baseUrlOf } from "./openai/endpoint.js";
import { presetNameFor } from "./openai/providers.js";
import type { ModelTarget } from "./types.js";

// Input tokens, at the low end of each family. The first match is used.
const WINDOWS: [model: RegExp, tokens: number][] = [
  [/gpt-4\.1/, 1_000_000],
  [/gpt-[5-9].*chat|gpt-4o|gpt-4-turbo|gpt-4\.5|gpt-oss|\bo1-(mini|preview)/, 128_000],
  [/gpt-[5-9]/, 272_000],
  [/gpt-4/, 8192],
  [/gpt-3\.?5/, 16_000],
  [/(^|\/)o[134]\b|claude/, 200_000],
  [/gemini/, 1_000_000],
  [/deepseek|grok|kimi|glm-?[4-9]|llama-?(3\.[1-9]|4)|mistral-(large|medium)|(devs|codes|minis)tral/, 128_000],
  [/llama-?3|gemma-?2/, 8192],
];

const UNKNOWN_MODEL = 32_000;
// Ollama's default on small machines. Past it, Ollama drops messages and says nothing.
const LOCAL_OLLAMA = 4096;

/** How many tokens a request may hold, when the assistant does not set `contextTokens`. */
export function contextWindowOf({ model, provider }: ModelTarget): number {
  const url = baseUrlOf(provider);
  const name = model.toLowerCase();
  const onOllama = (provider?.preset ?? presetNameFor(url)) === "ollama";
  if (onOllama && url.hostname !== "ollama.com" && !name.endsWith("cloud")) return LOCAL_OLLAMA;
  return WINDOWS.find(([family]) => family.test(name))?.[1] ?? UNKNOWN_MODEL;
}
