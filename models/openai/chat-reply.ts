import type { Source } from "../../protocol/state.js";
import { replyError } from "../classify-error.js";
import { countIn, type Fields, isRecord, recordIn, recordsIn, stringIn } from "../loose-json.js";
import type { EchoField, Quirks } from "../quirks.js";
import { checkPartCount } from "../reply-limits.js";
import type { ReplyText } from "../reply-text.js";
import type { Assembler, RawReply } from "./adapter.js";
import { ChatCalls } from "./chat-calls.js";
import { citationsIn } from "./citations.js";

const FAILED = /error|abort|insufficient_system_resource|malformed_function_call/i;
const CUT_SHORT = /length|max_(output_)?tokens|context_window/i;
const REFUSED = /content_filter|refusal|safety|recitation|prohibited|blocklist|sensitive/i;
const SPLIT_DETAIL_FIELDS: Record<string, string> = { "reasoning.text": "text", "reasoning.summary": "summary" };

export class ChatAssembler implements Assembler {
  finished = false;
  private readonly calls = new ChatCalls((characters) => this.text.count(characters));
  private readonly details: Fields[] = [];
  private readonly echoed: Partial<Record<EchoField, unknown>> = {};
  private readonly sources: Source[] = [];
  private finishReason = "";
  private refused = false;
  private usage: Fields = {};

  constructor(
    private readonly text: ReplyText,
    private readonly quirks: Quirks,
  ) {}

  add(chunk: Fields): void {
    const choice = recordsIn(chunk.choices).find(({ index }) => !index) ?? {};
    const error = chunk.error || choice.error || (chunk.object === "error" && chunk);
    if (error) throw replyError(error);
    const usage = [chunk.usage, recordIn(chunk.x_groq).usage, choice.usage].find(isRecord);
    if (usage && (usage.total_tokens || usage.prompt_tokens || usage.completion_tokens)) this.usage = usage;

    this.addDelta(recordIn(choice.delta ?? choice.message));
    const reason = stringIn(choice.finish_reason);
    if (FAILED.test(reason)) throw replyError(`The reply ended with the finish reason "${reason}".`);
    // Some servers spell the absence of a reason as a word.
    if (!reason || reason === "null") return;
    this.finished = true;
    // A closing chunk may say "stop" after the real reason.
    if (!this.finishReason || reason !== "stop") this.finishReason = reason;
  }

  private addDelta(delta: Fields): void {
    this.addReasoning(delta);
    const fragments = recordsIn(delta.tool_calls ?? [delta.function_call && { function: delta.function_call }]);
    for (const fragment of fragments) this.calls.add(fragment);
    for (const source of citationsIn(delta.annotations)) checkPartCount(this.sources.push(source));
    if (delta.content || fragments.length > 0) this.finished = false;
    if (isRecord(delta.extra_content)) this.echoed.extra_content = delta.extra_content;

    this.text.addText(stringIn(delta.content) + stringIn(delta.refusal));
    if (stringIn(delta.refusal)) this.refused = true;
    for (const { type, text, thinking } of recordsIn(delta.content)) {
      if (type !== "thinking") this.text.addText(stringIn(text));
      else
        this.text.addReasoning(
          stringIn(thinking) ||
            recordsIn(thinking)
              .map((part) => stringIn(part.text))
              .join(""),
        );
    }
  }

  private addReasoning(delta: Fields): void {
    for (const field of ["reasoning_content", "reasoning"] as const) {
      if (typeof delta[field] === "string") this.echoed[field] = stringIn(this.echoed[field]) + delta[field];
    }
    const details = recordsIn(delta.reasoning_details);
    for (const detail of details) this.addDetail(detail);
    // Servers send the same words in up to three fields.
    const inDetails = details.map(({ text, summary }) => stringIn(text ?? summary)).join("");
    this.text.addReasoning(stringIn(delta.reasoning_content) || stringIn(delta.reasoning) || inDetails);
  }

  // A signature covers the whole of a block, so the block's fragments must go back as one.
  private addDetail(detail: Fields): void {
    const last = this.details.at(-1);
    const field = SPLIT_DETAIL_FIELDS[stringIn(detail.type)];
    const sameBlock = last && last.type === detail.type && last.index === detail.index;
    if (field && sameBlock && !(last.signature && detail[field])) {
      const words = stringIn(last[field]) + stringIn(detail[field]);
      for (const [key, value] of Object.entries(detail)) last[key] ||= value;
      last[field] = words;
    } else {
      this.text.count(stringIn(detail.data).length);
      this.details.push({ ...detail });
    }
    this.echoed.reasoning_details = this.details;
  }

  private finish(): RawReply["finish"] {
    if (!this.finishReason) return undefined;
    if (this.refused || REFUSED.test(this.finishReason)) return "refusal";
    if (this.finishReason === "tool_calls" && this.calls.calls.length === 0 && !this.text.whole.text) {
      throw replyError("The reply announced tool calls, but held none.");
    }
    return CUT_SHORT.test(this.finishReason) ? "length" : "stop";
  }

  reply(): RawReply {
    const { usage } = this;
    const kept = this.quirks.echo.filter((field) => field in this.echoed);
    return {
      calls: this.calls.calls,
      finish: this.finish(),
      sources: this.sources,
      echo: kept.length > 0 ? Object.fromEntries(kept.map((field) => [field, this.echoed[field]])) : undefined,
      usage: {
        promptTokens: countIn(usage.prompt_tokens),
        completionTokens: countIn(usage.completion_tokens),
        totalTokens: countIn(usage.total_tokens),
        cacheWriteTokens: countIn(
          recordIn(usage.prompt_tokens_details).cache_write_tokens ?? usage.cache_creation_input_tokens,
        ),
        cachedTokens: countIn(
          recordIn(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens,
        ),
        reasoningTokens: countIn(recordIn(usage.completion_tokens_details).reasoning_tokens),
      },
    };
  }
}
