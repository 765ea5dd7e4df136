import type { ToolCall } from "../../conversation/message.js";
import type { ScriptedUsage } from "./replies.js";

/** Turns the parts of one reply into an API's stream events. */
export interface WireFormat {
  start(): object[];
  reasoning(text: string): object[];
  text(piece: string): object[];
  call(call: ToolCall): object[];
  finish(truncated: boolean, usage: ScriptedUsage | undefined): (object | string)[];
  /** The finished reply, for a request that asked for no stream. */
  whole(): object;
}

export interface ReplyHead {
  /** Random, so that the ids made from it are unique. */
  id: string;
  model: string;
  refusal: boolean;
}
