import { replyError } from "../classify-error.js";
import { countIn, type Fields, recordIn, recordsIn, stringIn } from "../loose-json.js";
import type { ReplyText } from "../reply-text.js";
import type { Assembler, RawReply } from "./adapter.js";

/** One output item, with what its deltas have brought so far. */
interface Slot {
  item: Fields;
  streamed: string;
  done: boolean;
  /** The summary's paragraph that is being streamed. */
  paragraph?: unknown;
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

export class ResponsesAssembler implements Assembler {
  finished = false;
  private readonly slots: Slot[] = [];
  private readonly byIndex = new Map<unknown, Slot>();
  private response: Fields = {};
  private finish: RawReply["finish"];
  private refused = false;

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
    else if (type === "response.output_item.added") this.open(event.output_index, item);
    else if (type === "response.output_item.done") this.close(this.slotFor(event, item.type), item);
    else if (type === "response.function_call_arguments.done")
      this.slotFor(event, "function_call").item.arguments = event.arguments;
    else if (response === event || /^response\.(completed|incomplete|done)$/.test(type)) this.end(response, type);
  }

  private open(index: unknown, item: Fields): Slot {
    const slot = { item, streamed: "", done: false };
    this.slots.push(slot);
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
    slot.paragraph = paragraph;
    slot.streamed += piece;
  }

  private close(slot: Slot, item: Fields): void {
    slot.item = { ...slot.item, ...item };
    slot.done = true;
    if (item.type === "reasoning" && !slot.streamed) {
      this.addDelta(slot, wordsOf(item.summary).join("\n\n") || wordsOf(item.content).join(""));
    }
    if (item.type !== "message") return;
    if (recordsIn(item.content).some((part) => part.type === "refusal")) this.refused = true;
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
      echo: items.some((item) => item.type === "reasoning" || item.phase) ? { items } : undefined,
      usage: {
        prompt: countIn(usage.input_tokens),
        completion: countIn(usage.output_tokens),
        total: countIn(usage.total_tokens),
        cached: countIn(recordIn(usage.input_tokens_details).cached_tokens),
        reasoning: countIn(recordIn(usage.output_tokens_details).reasoning_tokens),
      },
    };
  }
}
