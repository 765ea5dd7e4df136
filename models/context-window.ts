// How many tokens a request may hold: from a rejection, the assistant, the server, or else the model's name.
import { learnedOf } from "./learned.js";
import { baseUrlOf } from "./openai/endpoint.js";
import { presetNameFor } from "./openai/providers.js";
import { askForWindow } from "./openai/server-facts.js";
import { type ModelError, type ModelTarget, modelNameOf } from "./types.js";

// Input tokens, at the low end of each family. The first match is used.
const WINDOWS: [model: RegExp, tokens: number][] = [
  [/gpt-4\.1/, 1_000_000],
  [/gpt-[5-9].*chat|gpt-4o|gpt-4-turbo|gpt-4\.5|gpt-oss|\bo1-(mini|preview)/, 128_000],
  // Newer ones take more, at twice the price for the whole request.
  [/gpt-[5-9]/, 272_000],
  [/gpt-4/, 8192],
  [/gpt-3\.?5/, 16_000],
  [/(^|\/)o[134]\b|claude/, 200_000],
  [/gemini|deepseek-?v[4-9]|deepseek-(flash|pro)/, 1_000_000],
  [/qwen-?(3\.[5-9]|[4-9]|3-(max|coder|next|vl))|grok-?[4-9]|kimi-?k(2\.[5-9]|[3-9])/, 256_000],
  [/deepseek|grok|kimi|glm-?[4-9]|llama-?(3\.[1-9]|4)|gemma-?[3-9]|minimax|nova-|command-[ar]/, 128_000],
  [/qwen-?(3|plus|turbo|flash)|qwq|mistral-(large|medium|small|nemo)|(devs|codes|minis|magis)tral/, 128_000],
  [/llama-?3|gemma-?2/, 8192],
];

/** The table has these exactly, wherever they are served, so asking would gain nothing. */
const ONE_WINDOW = /(^|\/)(gpt-4o|gpt-4\.1|gpt-4-turbo|o[134]\b)/i;

const UNKNOWN_MODEL = 32_000;
// A deployment on Azure has any name, and no current model of OpenAI has less.
const UNKNOWN_DEPLOYMENT = 128_000;
// Ollama's default on small machines. Past it, Ollama drops messages and says nothing.
const LOCAL_OLLAMA = 4096;
// An account's limits are raised, and a server is restarted with other settings.
const CEILING_MS = 3_600_000;
const TOLD_MS = 300_000;
const SMALLEST_LIMIT = 256;
const STATED_LIMIT =
  /(?:\bLimit:?|context (?:length|size|window) (?:is|of)(?: only)?|context size \(|context length \(|tokens >) ?(\d{3,8})\b/i;

function guessWindow(target: ModelTarget): number {
  const { model, provider } = target;
  const name = modelNameOf(target).toLowerCase();
  const listed = WINDOWS.find(([family]) => family.test(name))?.[1];
  if (typeof model !== "string")
    return ("generate" in model ? model.contextTokens : undefined) ?? listed ?? UNKNOWN_MODEL;
  const url = baseUrlOf(provider);
  const preset = provider?.preset ?? presetNameFor(url);
  if (preset === "ollama" && url.hostname !== "ollama.com" && !name.endsWith("cloud")) return LOCAL_OLLAMA;
  return listed ?? (preset.startsWith("azure") ? UNKNOWN_DEPLOYMENT : UNKNOWN_MODEL);
}

/** `configured` is the assistant's `contextTokens`. */
export function contextWindowOf(target: ModelTarget, configured?: number): number {
  const { toldWindow, ceiling } = learnedOf(target);
  const window = configured ?? toldWindow?.known ?? guessWindow(target);
  return ceiling && ceiling.until > Date.now() ? Math.min(window, ceiling.tokens) : window;
}

/** Asks the server for its window, at most once in five minutes. `contextWindowOf` then uses the answer. */
export async function learnContextWindow(target: ModelTarget): Promise<void> {
  if (typeof target.model !== "string" || ONE_WINDOW.test(target.model)) return;
  const learned = learnedOf(target);
  if ((learned.toldWindow?.until ?? 0) < Date.now()) {
    const tokens = askForWindow(target.model, target.provider);
    learned.toldWindow = { known: learned.toldWindow?.known, tokens, until: Date.now() + TOLD_MS };
  }
  const told = learned.toldWindow;
  if (told) told.known = (await told.tokens) ?? told.known;
}

/** Remembers the limit that an overflow names, so that later turns stay below it. */
export function noteStatedLimit(target: ModelTarget, { kind, providerMessage = "" }: ModelError): void {
  const tokens = Number(kind === "overflow" && STATED_LIMIT.exec(providerMessage)?.[1]);
  if (tokens >= SMALLEST_LIMIT) learnedOf(target).ceiling = { tokens, until: Date.now() + CEILING_MS };
}
