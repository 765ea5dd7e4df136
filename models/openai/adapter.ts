import type { Fields } from "../loose-json.js";
import type { ModelReply, ModelRequest } from "../model.js";
import type { Quirks } from "../quirks.js";
import type { ReplyText } from "../reply-text.js";

/** Its `finish` is absent when the stream never said how it ended. */
export type RawReply = Partial<ModelReply>;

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
  /** All but the model. */
  body(request: ModelRequest, quirks: Quirks): Fields;
  /** What of the request this API cannot carry. */
  warnings(request: ModelRequest): string[];
  assembler(text: ReplyText, quirks: Quirks): Assembler;
}
