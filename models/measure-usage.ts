import { textOf } from "../conversation/message.js";
import { weighMessage, weighText } from "../conversation/tokens.js";
import type { Usage } from "../protocol/usage.js";
import type { RawReply } from "./openai/adapter.js";
import type { GenerationRequest } from "./types.js";

function estimatePrompt({ messages, tools = [] }: GenerationRequest): number {
  const toolTokens = tools.length > 0 ? weighText(JSON.stringify(tools)) : 0;
  return messages.reduce((sum, message) => sum + weighMessage(message), toolTokens);
}

/** The provider's counts, with estimates for those that it left out. `words` is the text and the reasoning. */
export function measureUsage(request: GenerationRequest, { usage: sent, calls }: RawReply, words: string): Usage {
  const output = (): string => words + calls.map((call) => call.name + call.arguments).join("");
  const estimated = !sent.prompt || (!sent.completion && !sent.total && output() !== "");
  // xAI and Gemini count reasoning in the total only, though it is billed as output.
  let completionTokens = sent.prompt ? Math.max(sent.completion, sent.total - sent.prompt) : sent.completion;
  if (estimated) completionTokens ||= Math.min(weighText(output()), sent.total || Number.POSITIVE_INFINITY);
  const promptTokens =
    sent.prompt || (sent.total ? Math.max(sent.total - completionTokens, 0) : estimatePrompt(request));
  return {
    promptTokens,
    completionTokens,
    totalTokens: promptTokens + completionTokens,
    ...(sent.cached > 0 && { cachedTokens: sent.cached }),
    ...(sent.reasoning > 0 && { reasoningTokens: sent.reasoning }),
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
