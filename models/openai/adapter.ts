import type { JsonSchema } from "../../protocol/json.js";
import type { Fields } from "../loose-json.js";
import type { Quirks } from "../quirks.js";
import type { ReplyText } from "../reply-text.js";
import type { OutgoingMessage, RawCall } from "../transcript.js";
import type { ToolSpec } from "../types.js";

/** A request that is ready for either API. */
export interface Prompt {
  model: string;
  messages: OutgoingMessage[];
  tools: ToolSpec[];
  requireTool: boolean;
  format?: { name: string; schema: JsonSchema; strict: boolean };
  maxTokens?: number;
  /** The assistant's other `params`. */
  params: Fields;
}

/** 0 stands for a count that was not sent. */
export interface RawUsage {
  prompt: number;
  completion: number;
  total: number;
  cached: number;
  reasoning: number;
}

export interface RawReply {
  calls: RawCall[];
  /** Absent when the stream never said how it ended. */
  finish?: "stop" | "length" | "refusal";
  usage: RawUsage;
  /** Goes back with the message, to this provider only. */
  echo?: Fields;
}

/** Puts one reply together from its events. Text and reasoning go to the `ReplyText` as they come. */
export interface Assembler {
  /** Takes a stream event, or the whole body from a server that did not stream. Throws if it reports an error. */
  add(event: Fields): void;
  /** The reply is whole, though usage may still follow. */
  readonly finished: boolean;
  reply(): RawReply;
}

export interface Adapter {
  path: string;
  defaultIdleMs: number;
  body(prompt: Prompt, quirks: Quirks): Fields;
  assembler(text: ReplyText, quirks: Quirks): Assembler;
}
