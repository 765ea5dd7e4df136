// The parts of a reply that a page holds, and the chunks of the UI message stream that bring them up to date.
import { isDeepStrictEqual } from "node:util";
import type { SentPart } from "./request.js";
import { isText, isTool, type Part, type TextPart, type ToolPart } from "./ui-message.js";

export type Chunk = { type: string } & Record<string, unknown>;
/** Returns false when the page holds something that no chunk can take back. */
type Update = Generator<Chunk, boolean>;

export class Page {
  private readonly parts: SentPart[];
  /** The part that this stream may still add text to. */
  private open: number | undefined;
  private isInStep = false;

  constructor(
    held: SentPart[],
    /** Only `ai` 7.1 and later know `reset-step`. The others throw on it, and a request does not tell them apart. */
    private readonly knowsResetStep: boolean,
  ) {
    this.parts = [...held];
  }

  /** Until `isFinal`, the page may be ahead: a model call that starts again often repeats what it had said. */
  *update(wanted: Part[], isFinal: boolean): Update {
    if (yield* this.extend(wanted, isFinal)) return true;
    if (!this.knowsResetStep) return false;
    this.parts.length = this.lastStepAt + 1;
    this.open = undefined;
    yield { type: "reset-step" };
    return yield* this.extend(wanted, isFinal);
  }

  *close(): Generator<Chunk> {
    yield* this.closeText();
    if (this.isInStep) yield { type: "finish-step" };
    this.isInStep = false;
  }

  private get lastStepAt(): number {
    return this.parts.findLastIndex(({ type }) => type === "step-start");
  }

  private *extend(wanted: Part[], isFinal: boolean): Update {
    for (const [index, part] of wanted.entries()) {
      const held = this.parts[index];
      if (held === part) continue;
      if (held && held.type !== part.type) return false;
      if (!held) yield* this.closeText();
      const mayGrow = !isFinal && index === wanted.length - 1;
      if (isText(part)) {
        if (!(yield* this.text(index, part, mayGrow))) return false;
      } else if (isTool(part)) {
        if (!(yield* this.call(index, part))) return false;
      } else {
        if (!held) yield* this.plain(part);
        this.parts[index] = part;
      }
    }
    return !isFinal || this.parts.slice(wanted.length).every(({ type }) => type === "step-start");
  }

  private *plain(part: Part): Generator<Chunk> {
    if (part.type !== "step-start") return yield { ...part };
    yield* this.close();
    this.isInStep = true;
    yield { type: "start-step" };
  }

  private *closeText(): Generator<Chunk> {
    if (this.open !== undefined) yield { type: `${this.parts[this.open]?.type}-end`, id: String(this.open) };
    this.open = undefined;
  }

  private *text(index: number, part: TextPart, mayGrow: boolean): Update {
    const id = String(index);
    if (!this.parts[index]) {
      this.open = index;
      yield { type: `${part.type}-start`, id };
    }
    const held = this.parts[index]?.text ?? "";
    if (!part.text.startsWith(held)) return mayGrow && held.startsWith(part.text);
    if (part.text.length > held.length) {
      if (this.open !== index) return false;
      yield { type: `${part.type}-delta`, id, delta: part.text.slice(held.length) };
    }
    this.parts[index] = part;
    return true;
  }

  private *call(index: number, part: ToolPart): Update {
    const { toolCallId, state, input, providerExecuted, approval, output, errorText } = part;
    const held = this.parts[index];
    if (held && held.toolCallId !== toolCallId) return false;
    const has = (...fields: (keyof SentPart & keyof ToolPart)[]): boolean =>
      fields.every((field) => isDeepStrictEqual(held?.[field], part[field]));

    if (!has("state", "providerExecuted", "input", "output", "errorText")) {
      if (!has("input") || state === "input-available") {
        // For a call of an earlier step, the SDK would add a second part.
        if (index < this.lastStepAt && !providerExecuted) return false;
        const toolName = part.type.slice("tool-".length);
        if (index > this.lastStepAt)
          yield { type: "tool-input-available", toolCallId, toolName, input, providerExecuted };
      }
      if (approval && (state === "approval-requested" || (state === "output-denied" && !held?.approval))) {
        yield { type: "tool-approval-request", toolCallId, approvalId: approval.id };
      }
      if (state === "output-available") yield { type: "tool-output-available", toolCallId, output, providerExecuted };
      if (state === "output-error") yield { type: "tool-output-error", toolCallId, errorText, providerExecuted };
      if (state === "output-denied") yield { type: "tool-output-denied", toolCallId };
    }
    this.parts[index] = part;
    return true;
  }
}
