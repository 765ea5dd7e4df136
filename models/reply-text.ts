import { cleanText } from "../conversation/text.js";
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

  constructor(
    thinkTags: boolean,
    private readonly onDelta: (delta: Delta) => void,
  ) {
    this.place = thinkTags ? "start" : "answer";
  }

  addReasoning(piece: string): void {
    this.emit("reasoning", piece);
  }

  addText(piece: string): void {
    let rest = this.undecided + piece;
    this.undecided = "";
    if (this.place === "start") {
      const start = rest.trimStart();
      if (start.startsWith(OPEN)) [this.place, rest] = ["thinking", start.slice(OPEN.length)];
      else if (OPEN.startsWith(start)) this.undecided = rest;
      else this.place = "answer";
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
    this.emit(this.place === "thinking" ? "reasoning" : "text", this.undecided);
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
