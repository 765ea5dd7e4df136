import { cleanText } from "../conversation/text.js";
import { checkReplyLength } from "./reply-limits.js";
import type { Delta } from "./types.js";

const OPEN = "<think>";
const CLOSE = "</think>";

function endsInHighSurrogate(text: string): boolean {
  return (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
}

function startOfPartialClose(text: string): number {
  const start = text.lastIndexOf("<");
  return start >= 0 && CLOSE.startsWith(text.slice(start)) ? start : text.length;
}

/** Collects a reply's text and reasoning, and passes them on clean, however they were split into chunks. */
export class ReplyText {
  readonly whole = { text: "", reasoning: "" };
  private readonly halfCharacter = { text: "", reasoning: "" };
  private place: "start" | "thinking" | "after_thinking" | "answer";
  private undecided = "";
  private leadingSpace = "";
  private characters = 0;

  constructor(
    thinkTags: boolean,
    private readonly onDelta: (delta: Delta) => void,
  ) {
    this.place = thinkTags ? "start" : "answer";
  }

  /** Counts what else the reply holds, such as arguments. @throws ModelError past the limit of a reply */
  count(characters: number): void {
    this.characters += characters;
    checkReplyLength(this.characters);
  }

  addReasoning(piece: string): void {
    this.count(piece.length);
    this.emit("reasoning", piece);
  }

  addText(piece: string): void {
    this.count(piece.length);
    let rest = this.undecided + piece;
    this.undecided = "";
    if (this.place === "start") {
      const start = rest.trimStart();
      // Kept apart, or a model that writes nothing but white space would have it all read again at every piece.
      this.leadingSpace += rest.slice(0, rest.length - start.length);
      if (start.startsWith(OPEN)) [this.place, rest] = ["thinking", start.slice(OPEN.length)];
      else if (OPEN.startsWith(start)) this.undecided = start;
      else [this.place, rest] = ["answer", this.leadingSpace + start];
    }
    if (this.place === "thinking") {
      const close = rest.indexOf(CLOSE);
      const end = close < 0 ? startOfPartialClose(rest) : close;
      this.emit("reasoning", rest.slice(0, end));
      if (close < 0) this.undecided = rest.slice(end);
      else [this.place, rest] = ["after_thinking", rest.slice(close + CLOSE.length)];
    }
    if (this.place === "after_thinking") {
      rest = rest.trimStart();
      if (rest) this.place = "answer";
    }
    if (this.place === "answer") this.emit("text", rest);
  }

  end(): void {
    this.emit(
      this.place === "thinking" ? "reasoning" : "text",
      this.place === "start" ? this.leadingSpace + this.undecided : this.undecided,
    );
    this.publish("reasoning", this.halfCharacter.reasoning);
    this.publish("text", this.halfCharacter.text);
  }

  private emit(type: Delta["type"], piece: string): void {
    const text = this.halfCharacter[type] + piece;
    const end = endsInHighSurrogate(text) ? text.length - 1 : text.length;
    this.halfCharacter[type] = text.slice(end);
    this.publish(type, text.slice(0, end));
  }

  private publish(type: Delta["type"], piece: string): void {
    if (!piece) return;
    const text = cleanText(piece);
    this.whole[type] += text;
    this.onDelta({ type, text });
  }
}
