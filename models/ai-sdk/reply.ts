import type { Source } from "../../protocol/state.js";
import { replyError } from "../classify-error.js";
import { countIn, type Fields, isRecord, parseJson, recordIn, recordsIn, stringIn } from "../loose-json.js";
import type { HostedCall, ModelCall, ModelReply } from "../model.js";
import { checkCallCount, checkPartCount, JsonNesting } from "../reply-limits.js";
import type { ReplyText } from "../reply-text.js";

type Counts = Required<Omit<NonNullable<ModelReply["usage"]>, "totalTokens">>;

function warningOf({ type, feature, setting, details, message }: Fields): string {
  const subject =
    type === "unsupported"
      ? `The model does not support ${feature}.`
      : feature || setting
        ? `${feature ?? setting}:`
        : "";
  return `${subject} ${stringIn(details ?? message)}`.trim();
}

/** A signature may come in another event than the rest of its block's metadata. */
function withMetadata(part: Fields, metadata: unknown): void {
  for (const [provider, values] of Object.entries(recordIn(metadata))) {
    const known = recordIn(part.providerOptions);
    part.providerOptions = { ...known, [provider]: { ...recordIn(known[provider]), ...recordIn(values) } };
  }
}

/** Puts one reply together from the parts of one stream, or of several when the provider paused. */
export class SdkAssembler {
  /** The provider stopped between two of its own tool calls, and goes on when it is sent the reply so far. */
  isPaused = false;
  /** As the prompt takes them back. Text has only its length, and a call of ours only its place. */
  private readonly parts: Fields[] = [];
  private readonly open = new Map<string, Fields>();
  private readonly inputs = new Map<unknown, { nesting: JsonNesting; startedAt: number }>();
  private readonly calls: ModelCall[] = [];
  private readonly hosted = new Map<unknown, HostedCall>();
  private readonly sources: Source[] = [];
  private readonly usage: Counts = {
    promptTokens: 0,
    completionTokens: 0,
    cachedTokens: 0,
    cacheWriteTokens: 0,
    reasoningTokens: 0,
  };
  private finish: ModelReply["finish"] | undefined;
  private needsBreak = false;

  constructor(
    private readonly text: ReplyText,
    private readonly warnings: string[],
  ) {}

  /** @throws when the part reports an error, or passes a limit */
  add(part: Fields): void {
    const type = stringIn(part.type);
    if (/^(text|reasoning)-(start|delta|end)$/.test(type)) this.addWords(type, part);
    else if (type === "tool-input-start") this.inputOf(part.id);
    else if (type === "tool-input-delta") this.addInput(part.id, stringIn(part.delta));
    else if (type === "tool-call") this.addCall(part);
    else if (type === "tool-result" && !part.preliminary) this.addResult(part);
    else if (type === "source") this.addSource(part);
    else if (type === "custom") this.keep({ type, kind: part.kind }, part);
    else if (type === "stream-start") this.start(part);
    else if (type === "finish") this.end(part);
    else if (type === "error") throw part.error instanceof Error ? part.error : replyError(part.error);
    else if (type === "file") this.warnings.push("The model made a file, which was not kept. Make files in a tool.");
    else if (type === "tool-approval-request") {
      this.warnings.push(
        "A hosted tool asked for approval, which cannot be given, so it did not run. Turn its approvals off.",
      );
    }
  }

  private start({ warnings }: Fields): void {
    this.warnings.push(...recordsIn(warnings).map(warningOf));
    this.open.clear();
    this.finish = undefined;
  }

  private keep(kept: Fields, { providerMetadata }: Fields): Fields {
    checkPartCount(this.parts.push(kept));
    withMetadata(kept, providerMetadata);
    return kept;
  }

  private addWords(event: string, part: Fields): void {
    const type = event.startsWith("text") ? "text" : "reasoning";
    const key = `${type} ${stringIn(part.id)}`;
    const block = this.open.get(key) ?? this.keep(type === "text" ? { type, length: 0 } : { type, text: "" }, {});
    withMetadata(block, part.providerMetadata);
    if (event.endsWith("end")) this.open.delete(key);
    else this.open.set(key, block);
    for (const { source } of recordsIn(part.citations)) this.addSource(recordIn(source));

    const delta = stringIn(part.delta);
    if (!delta) return;
    if (type === "reasoning") {
      this.text.addReasoning(!block.text && this.text.whole.reasoning ? `\n\n${delta}` : delta);
      block.text += delta;
      return;
    }
    // What is said before a search and after it are two paragraphs. Other blocks split sentences at their citations.
    const piece = this.needsBreak && this.text.whole.text ? `\n\n${delta}` : delta;
    this.needsBreak = false;
    block.length = countIn(block.length) + piece.length;
    this.text.addText(piece);
  }

  private inputOf(id: unknown): { nesting: JsonNesting; startedAt: number } {
    const input = this.inputs.get(id) ?? { nesting: new JsonNesting(), startedAt: performance.now() };
    checkCallCount(this.inputs.set(id, input).size);
    return input;
  }

  private addInput(id: unknown, piece: string): void {
    this.text.count(piece.length);
    this.inputOf(id).nesting.add(piece);
  }

  private addCall(part: Fields): void {
    const { toolCallId, providerMetadata } = part;
    const [toolName, json] = [stringIn(part.toolName), stringIn(part.input)];
    if (!this.inputs.has(toolCallId)) this.addInput(toolCallId, json);
    if (!part.providerExecuted) {
      const echo = isRecord(providerMetadata) ? providerMetadata : undefined;
      checkCallCount(this.calls.push({ id: stringIn(toolCallId), name: toolName, arguments: json, echo }));
      this.keep({ type: "call" }, {});
      return;
    }
    new JsonNesting().add(json);
    const input = parseJson(json) ?? {};
    this.hosted.set(toolCallId, { tool: toolName, input, result: "", isError: false, durationMs: 0 });
    this.keep({ type: "tool-call", toolCallId, toolName, input, providerExecuted: true }, part);
    this.needsBreak = true;
  }

  private addResult(part: Fields): void {
    const { toolCallId, toolName, result } = part;
    const isError = part.isError === true;
    this.text.count(JSON.stringify(result ?? "").length);
    // A call may be answered in the reply after the one that made it.
    const call = this.hosted.get(toolCallId) ?? { tool: stringIn(toolName), input: {} };
    const durationMs = Math.round(performance.now() - this.inputOf(toolCallId).startedAt);
    this.hosted.set(toolCallId, { ...call, result, isError, durationMs });
    this.keep(
      { type: "tool-result", toolCallId, toolName, output: { type: isError ? "error-json" : "json", value: result } },
      part,
    );
  }

  private addSource({ url, title }: Fields): void {
    const source = { url: stringIn(url), title: stringIn(title) };
    this.text.count(source.url.length + source.title.length);
    if (source.url) this.sources.push(source);
  }

  private end({ finishReason, usage }: Fields): void {
    const { unified, raw } = recordIn(finishReason);
    const [input, output] = [recordIn(recordIn(usage).inputTokens), recordIn(recordIn(usage).outputTokens)];
    this.usage.promptTokens += countIn(input.total);
    this.usage.cachedTokens += countIn(input.cacheRead);
    this.usage.cacheWriteTokens += countIn(input.cacheWrite);
    this.usage.completionTokens += countIn(output.total);
    this.usage.reasoningTokens += countIn(output.reasoning);
    if (unified === "error" || unified === "interrupted")
      throw replyError(`The reply ended with the finish reason "${raw ?? unified}".`);
    // Packages make this part up when a stream just ends.
    if (unified === "other" && !raw) return;
    this.isPaused = raw === "pause_turn" && this.calls.length === 0;
    this.finish = unified === "length" ? "length" : unified === "content-filter" ? "refusal" : "stop";
  }

  reply(): ModelReply {
    const { parts, calls, usage, sources, warnings, finish } = this;
    if (!finish) throw replyError("The reply was cut off: it ended with no finish reason.");
    const isPlain = parts.every(
      ({ type, providerOptions }) => (type === "text" || type === "call") && !providerOptions,
    );
    const hostedCalls = [...this.hosted.values()];
    return {
      finish: this.isPaused ? "length" : finish,
      calls,
      usage,
      echo: isPlain ? undefined : { parts },
      hostedCalls,
      sources,
      warnings,
    };
  }
}
