// The providers' prompt caches, by their documented rules. Entries never expire here.
import { createHash } from "node:crypto";
import { isRecord } from "../internals.js";
import type { ScriptedUsage } from "./replies.js";
import { itemsOf, type ScriptedRequest, tokensIn } from "./request.js";

/**
 * - `prefix`: any start of an earlier request hits, in steps of 128 tokens. OpenAI before GPT-5.6, and most others.
 * - `breakpoints`: only a breakpoint that an earlier request wrote hits. OpenAI from GPT-5.6 on.
 * - `anthropic`: nothing is written but at `cache_control`, and each looks 20 blocks back for an entry.
 */
export type CacheRule = "prefix" | "breakpoints" | "anthropic";

export type CacheUse = Omit<ScriptedUsage, "completionTokens">;

const LEAST_TOKENS = 1024;
const PREFIX_STEP = 128;
const MOST_WRITES = 4;
const LOOK_BACK = 20;
const BLOCK_FRAME_TOKENS = 3;
const MARKS = { prefix: "", breakpoints: "prompt_cache_breakpoint", anthropic: "cache_control" };
const WORDS = new Set(["text", "thinking", "name", "arguments", "content", "output"]);

/** The prompt up to the end of one block. */
interface Prefix {
  digest: string;
  tokens: number;
  isMarked: boolean;
  isAssistants: boolean;
}

/** Each part of each message, in the order in which the model reads them. */
function blocksOf({ api, body }: ScriptedRequest): Record<string, unknown>[] {
  const system = body.system ? [{ role: "system", content: body.system }] : [];
  const messages = api === "responses" ? itemsOf(body) : [...system, body.messages].flat();
  return messages.filter(isRecord).flatMap(({ content, output, ...rest }) => {
    const parts = [content ?? output ?? {}].flat().map((part) => (typeof part === "string" ? { text: part } : part));
    return parts.map((part, index) => ({
      ...(index === 0 && rest),
      role: rest.role ?? rest.type,
      part: { ...part, type: undefined },
    }));
  });
}

function prefixesOf(request: ScriptedRequest, rule: CacheRule): Prefix[] {
  const { model, tools, response_format, text, prompt_cache_key } = request.body;
  const hash = createHash("sha256").update(JSON.stringify([model, tools, response_format, text, prompt_cache_key]));
  let tokens = request.tools.length > 0 ? tokensIn(JSON.stringify(request.tools).length) : 0;
  return blocksOf(request).map((block) => {
    let [isMarked, characters] = [false, 0];
    const json = JSON.stringify(block, (key, value: unknown) => {
      if (key === MARKS[rule] && key && value) isMarked = true;
      if (typeof value === "string" && WORDS.has(key)) characters += value.length;
      return key === MARKS.anthropic || key === MARKS.breakpoints ? undefined : value;
    });
    tokens += tokensIn(characters) + BLOCK_FRAME_TOKENS;
    const isAssistants = !["user", "tool", "function_call_output", "system"].includes(String(block.role));
    return { digest: hash.update(json).copy().digest("hex"), tokens, isMarked, isAssistants };
  });
}

function placesOf(all: Prefix[], rule: CacheRule, { body }: ScriptedRequest): { read: Prefix[]; written: Prefix[] } {
  if (rule === "prefix") return { read: all, written: all };
  if (rule === "anthropic") {
    const written = all.filter((prefix) => prefix.isMarked || (body.cache_control && prefix === all.at(-1)));
    const ends = written.map((prefix) => all.indexOf(prefix));
    return { read: all.filter((_, index) => ends.some((end) => index <= end && end - index < LOOK_BACK)), written };
  }
  const isExplicit = isRecord(body.prompt_cache_options) && body.prompt_cache_options.mode === "explicit";
  const implicit = isExplicit ? undefined : all.findLast(({ isAssistants }) => !isAssistants);
  const read = all.filter((prefix) => prefix.isMarked || prefix === implicit);
  return { read, written: read.slice(-MOST_WRITES) };
}

export class PromptCache {
  private readonly entries = new Set<string>();

  constructor(private readonly rule: CacheRule) {}

  /** Reads and writes the cache for one request. */
  use(request: ScriptedRequest): CacheUse {
    const all = prefixesOf(request, this.rule);
    const { read, written } = placesOf(all, this.rule, request);
    const hit = read.findLast(({ digest }) => this.entries.has(digest))?.tokens ?? 0;
    const kept = written.filter(({ tokens }) => tokens >= LEAST_TOKENS);
    for (const { digest } of kept) this.entries.add(digest);
    const promptTokens = all.at(-1)?.tokens ?? 0;
    if (this.rule === "prefix") return { promptTokens, cachedTokens: hit - (hit % PREFIX_STEP) };
    return { promptTokens, cachedTokens: hit, cacheWriteTokens: Math.max((kept.at(-1)?.tokens ?? 0) - hit, 0) };
  }
}
