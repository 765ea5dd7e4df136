import { textOf } from "../conversation/message.js";
import { weighMessage, weighText } from "../conversation/tokens.js";
import type { Usage } from "../protocol/usage.js";
import type { ModelReply } from "./model.js";
import type { GenerationRequest } from "./types.js";

function estimatePrompt({ messages, tools = [] }: GenerationRequest): number {
  const toolTokens = tools.length > 0 ? weighText(JSON.stringify(tools)) : 0;
  return messages.reduce((sum, message) => sum + weighMessage(message), toolTokens);
}

/** The provider's counts, with estimates for those that it left out. `words` is the text and the reasoning. */
export function measureUsage(request: GenerationRequest, { usage = {}, calls = [] }: ModelReply, words: string): Usage {
  const { promptTokens: prompt = 0, completionTokens: completion = 0, totalTokens: total = 0 } = usage;
  const { cachedTokens, cacheWriteTokens, reasoningTokens } = usage;
  const output = (): string => words + calls.map((call) => call.name + call.arguments).join("");
  const estimated = !prompt || (!completion && !total && output() !== "");
  // xAI and Gemini count reasoning in the total only, though it is billed as output.
  let completionTokens = prompt ? Math.max(completion, total - prompt) : completion;
  if (estimated) completionTokens ||= Math.min(weighText(output()), total || Number.POSITIVE_INFINITY);
  const promptTokens = prompt || (total ? Math.max(total - completionTokens, 0) : estimatePrompt(request));
  return {
    promptTokens,
    completionTokens,
    totalTokens: promptTokens + completionTokens,
    ...(cachedTokens ? { cachedTokens } : {}),
    ...(cacheWriteTokens ? { cacheWriteTokens } : {}),
    ...(reasoningTokens ? { reasoningTokens } : {}),
    ...(estimated && { estimated }),
  };
}

// Prose has about four characters to a token. Twice that means that the server did not read it all.
const IMPLAUSIBLE_CHARACTERS_PER_TOKEN = 8;
const SMALLEST_WINDOW_CHARACTERS = 8000;

/** Ollama drops the start of a request that is too long, and answers as if nothing had happened. */
export function silentOverflowWarnings({ messages }: GenerationRequest, usage: Usage): string[] {
  const characters = messages.reduce((sum, message) => sum + textOf(message.content).length, 0);
  const plausible = usage.promptTokens * IMPLAUSIBLE_CHARACTERS_PER_TOKEN >= characters;
  if (plausible || usage.estimated || characters < SMALLEST_WINDOW_CHARACTERS) return [];
  return [
    `The provider counted only ${usage.promptTokens} prompt tokens for ${characters} characters, so it may have dropped messages. Set the assistant's contextTokens to the server's context size.`,
  ];
}
