import { createRequire } from "node:module";
import { attachmentsOf, callsOf, type StoredMessage, textOf } from "./message.js";
import { sliceText } from "./text.js";

interface Encoding {
  countTokens(text: string, options: { disallowedSpecial: Set<string> }): number;
}

const require = createRequire(import.meta.url);
const OLDER_OPENAI_MODEL = /(^|\/)(gpt-3\.?5|gpt-4(-|$)|text-embedding)/i;
// Merging is quadratic in the length of an unbroken run, so long runs are counted in pieces.
const LONG_RUN = /\S{1000}|\s{1000}/g;
const PLAIN_TEXT = { disallowedSpecial: new Set<string>() };

/**
 * Counts tokens with the model's tokenizer. Models of other makers are counted with OpenAI's current one.
 * @example
 * const tokens = estimateTokens("How long is this?", "gpt-6-luna");
 */
export function estimateTokens(text: string, model: string = "gpt-6-luna"): number {
  // Loaded on use: a vocabulary takes a few hundred milliseconds.
  const encoding: Encoding = OLDER_OPENAI_MODEL.test(model)
    ? require("gpt-tokenizer/encoding/cl100k_base")
    : require("gpt-tokenizer/encoding/o200k_base");
  const ends = [...text.matchAll(LONG_RUN)].map((run) => run.index + run[0].length);
  let start = 0;
  let tokens = 0;
  for (const end of [...ends, text.length]) {
    tokens += encoding.countTokens(sliceText(text, start, end), PLAIN_TEXT);
    start = end;
  }
  return tokens;
}

const TOKEN_LIKE = / ?[A-Z]?[a-z]{1,7}| ?[A-Z]{1,2}|\d{1,3}| ?[!-/:-@[-`{-~]{1,2}|\s{1,8}|[^\s]/g;
const SAMPLE_LENGTH = 4096;
const SAMPLES = 8;

function countTokenLike(text: string): number {
  return text.match(TOKEN_LIKE)?.length ?? 0;
}

/** A quick token count for fitting a context window. It needs no vocabulary, and leans high. */
export function weighText(text: string): number {
  const floor = Math.ceil(text.length / 4);
  if (text.length <= SAMPLE_LENGTH * SAMPLES) return Math.max(floor, countTokenLike(text));
  const stride = Math.floor(text.length / SAMPLES);
  let sampled = 0;
  for (let i = 0; i < SAMPLES; i++) sampled += countTokenLike(text.slice(i * stride, i * stride + SAMPLE_LENGTH));
  return Math.max(floor, Math.ceil((sampled * stride) / SAMPLE_LENGTH));
}

const MESSAGE_FRAME_TOKENS = 6;
const ATTACHMENT_TOKENS = 1000;

export function weighMessage(message: StoredMessage): number {
  let tokens = MESSAGE_FRAME_TOKENS + weighText(textOf(message.content));
  for (const call of callsOf(message)) {
    tokens += MESSAGE_FRAME_TOKENS + weighText(call.function.name + call.function.arguments);
  }
  tokens += attachmentsOf(message.content).length * ATTACHMENT_TOKENS;
  if (message.replay) tokens += JSON.stringify(message.replay.data).length >> 3;
  return tokens;
}

export function weighMessages(messages: Parameters<typeof weighMessage>[0][]): number {
  return messages.reduce((sum, message) => sum + weighMessage(message), 0);
}
