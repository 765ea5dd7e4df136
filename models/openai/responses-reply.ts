import type { Source } from "../../protocol/state.js";
import { replyError } from "../classify-error.js";
import { countIn, type Fields, parseJson, recordIn, recordsIn, stringIn } from "../loose-json.js";
import type { HostedCall } from "../model.js";
import { checkCallCount, checkPartCount, JsonNesting } from "../reply-limits.js";
import type { ReplyText } from "../reply-text.js";
import type { Assembler, RawReply } from "./adapter.js";
import { citationsIn } from "./citations.js";

/** One output item, with what its deltas have brought so far. */
interface Slot {
  item: Fields;
  streamed: string;
  done: boolean;
  /** The summary's paragraph that is being streamed. */
  paragraph?: unknown;
  nesting: JsonNesting;
  openedAt: number;
  durationMs: number;
}

const DELTA_ITEM_TYPES: Record<string, string> = {
  "response.output_text.delta": "message",
  "response.refusal.delta": "message",
  "response.reasoning_summary_text.delta": "reasoning",
  "response.reasoning_text.delta": "reasoning",
  "response.reasoning.delta": "reasoning",
  "response.function_call_arguments.delta": "function_call",
};

function wordsOf(parts: unknown): string[] {
  return recordsIn(parts).map((part) => stringIn(part.text ?? part.refusal));
}

function isHostedCall({ type }: Fields): boolean {
  return type !== "function_call" && stringIn(type).endsWith("_call");
}

function hostedCallOf({ item, durationMs }: Slot): HostedCall {
  const { type, name, status, error, action, queries, code, arguments: json, results, outputs, output } = item;
  const { sources, ...asked } = recordIn(action);
  return {
    tool: stringIn(name) || stringIn(type).replace(/_call$/, ""),
    input: parseJson(stringIn(json)) ?? { ...asked, queries: asked.queries ?? queries, code },
    result: error ?? results ?? outputs ?? output ?? sources ?? stringIn(status),
    isError: status === "failed" || Boolean(error),
    durationMs,
  };
}

export class ResponsesAssembler implements Assembler {
  finished = false;
  private readonly slots: Slot[] = [];
  private readonly byIndex = new Map<unknown, Slot>();
  private response: Fields = {};
  private finish: RawReply["finish"];
  private refused = false;
  private calls = 0;
  private readonly sources: Source[] = [];

  constructor(private readonly text: ReplyText) {}

  add(event: Fields): void {
    const type = stringIn(event.type);
    const response = event.object === "response" ? event : recordIn(event.response);
    if (event.error || response.error || type === "error") throw replyError(event.error || response.error || event);
    if (type === "response.failed" || response.status === "failed" || response.status === "cancelled") {
      throw replyError("The response failed, and gave no reason.");
    }
    const item = recordIn(event.item);
    const deltaOf = DELTA_ITEM_TYPES[type];
    if (type === "response.refusal.delta") this.refused = true;
    if (deltaOf) this.addDelta(this.slotFor(event, deltaOf), stringIn(event.delta), event.summary_index);
    else if (type === "response.output_text.annotation.added") this.cite([event.annotation]);
    else if (type === "response.output_item.added") this.open(event.output_index, item);
    else if (type === "response.output_item.done") this.close(this.slotFor(event, item.type), item);
    else if (type === "response.function_call_arguments.done")
      this.slotFor(event, "function_call").item.arguments = event.arguments;
    else if (response === event || /^response\.(completed|incomplete|done)$/.test(type)) this.end(response, type);
  }

  private cite(annotations: unknown): void {
    for (const source of citationsIn(annotations)) {
      this.text.count(source.url.length + source.title.length);
      this.sources.push(source);
    }
  }

  private open(index: unknown, item: Fields): Slot {
    const slot = {
      item,
      streamed: "",
      done: false,
      nesting: new JsonNesting(),
      openedAt: performance.now(),
      durationMs: 0,
    };
    if (stringIn(item.type).endsWith("_call")) checkCallCount(++this.calls);
    checkPartCount(this.slots.push(slot));
    this.byIndex.set(index, slot);
    return slot;
  }

  // Some gateways repeat the index, and others change the id from event to event.
  private slotFor(event: Fields, type: unknown): Slot {
    const id = event.item_id ?? recordIn(event.item).id;
    const indexed = this.byIndex.get(event.output_index);
    const named = indexed?.item.id === id || !id ? indexed : this.slots.findLast(({ item }) => item.id === id);
    const slot = named ?? (indexed?.done ? undefined : indexed);
    return slot && slot.item.type === type ? slot : this.open(event.output_index, { type, id });
  }

  private addDelta(slot: Slot, piece: string, paragraph?: unknown): void {
    if (!piece) return;
    const { whole } = this.text;
    if (slot.item.type === "message") this.text.addText(!slot.streamed && whole.text ? `\n\n${piece}` : piece);
    if (slot.item.type === "reasoning") {
      const opensParagraph = !slot.streamed || paragraph !== slot.paragraph;
      this.text.addReasoning(opensParagraph && whole.reasoning ? `\n\n${piece}` : piece);
    }
    if (slot.item.type === "function_call") {
      this.text.count(piece.length);
      slot.nesting.add(piece);
    }
    slot.paragraph = paragraph;
    slot.streamed += piece;
  }

  private close(slot: Slot, item: Fields): void {
    slot.item = { ...slot.item, ...item };
    slot.done = true;
    slot.durationMs = Math.round(performance.now() - slot.openedAt);
    if (isHostedCall(item)) {
      const json = JSON.stringify(item);
      this.text.count(json.length);
      for (const text of [json, stringIn(item.arguments)]) new JsonNesting().add(text);
    }
    if (item.type === "reasoning" && !slot.streamed) {
      this.addDelta(slot, wordsOf(item.summary).join("\n\n") || wordsOf(item.content).join(""));
    }
    if (item.type !== "message") return;
    if (recordsIn(item.content).some((part) => part.type === "refusal")) this.refused = true;
    for (const part of recordsIn(item.content)) this.cite(part.annotations);
    const words = wordsOf(item.content).join("");
    if (words.startsWith(slot.streamed)) this.addDelta(slot, words.slice(slot.streamed.length));
  }

  // The last event repeats the output, and is all that some servers send of it.
  private end(response: Fields, type: string): void {
    const unmatched = [...this.slots];
    for (const item of recordsIn(response.output)) {
      const sameId = unmatched.findIndex((slot) => item.id && slot.item.id === item.id);
      const index = sameId >= 0 ? sameId : unmatched.findIndex((slot) => slot.item.type === item.type);
      const slot = (index >= 0 && unmatched.splice(index, 1)[0]) || this.open(undefined, item);
      if (!slot.done) this.close(slot, item);
      slot.item.encrypted_content ??= item.encrypted_content;
    }
    const incomplete = type === "response.incomplete" || response.status === "incomplete";
    const filtered = recordIn(response.incomplete_details).reason === "content_filter";
    this.finish = this.refused || filtered ? "refusal" : incomplete ? "length" : "stop";
    this.response = response;
    this.finished = true;
  }

  /** The order of the output: reasoning whole, and of the other items only what the stored message lacks. */
  private layout(): Fields[] {
    return this.slots.flatMap(({ item, streamed }): Fields[] => {
      const { type, id, phase, summary = [], encrypted_content, content } = item;
      if (type === "function_call") return [{ type }];
      if (type === "message") return streamed ? [{ type, phase: phase ?? undefined, length: streamed.length }] : [];
      // Reasoning is refused without the item that it led to.
      if (isHostedCall(item) || type === "mcp_list_tools") return [item];
      if (type !== "reasoning") return [];
      // The provider stores nothing, so an item with no content of its own could not be looked up.
      if (encrypted_content) return [{ type, id, summary, encrypted_content }];
      return recordsIn(content).length > 0 ? [{ type, id, summary, content }] : [];
    });
  }

  reply(): RawReply {
    const usage = recordIn(this.response.usage);
    const items = this.layout();
    return {
      calls: this.slots
        .filter(({ item }) => item.type === "function_call")
        .map(({ item, streamed }) => ({
          id: stringIn(item.call_id),
          name: stringIn(item.name),
          arguments: stringIn(item.arguments) || streamed,
        })),
      finish: this.finish,
      hostedCalls: this.slots.filter(({ item }) => isHostedCall(item)).map(hostedCallOf),
      sources: this.sources,
      echo: items.some((item) => item.type === "reasoning" || item.phase || isHostedCall(item)) ? { items } : undefined,
      usage: {
        promptTokens: countIn(usage.input_tokens),
        completionTokens: countIn(usage.output_tokens),
        totalTokens: countIn(usage.total_tokens),
        cacheWriteTokens: countIn(recordIn(usage.input_tokens_details).cache_write_tokens),
        cachedTokens: countIn(recordIn(usage.input_tokens_details).cached_tokens),
        reasoningTokens: countIn(recordIn(usage.output_tokens_details).reasoning_tokens),
      },
    };
  }
}
