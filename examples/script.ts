import type { Reply, ScriptedRequest } from "everloop/testing";

export type Responder = (request: ScriptedRequest) => Reply;

/** A reply, or a function that makes one from the turn's tool results so far. */
type Step = Reply | ((...toolResults: string[]) => Reply);

/** For each message, what the scripted model does at each step of the turn. */
export type Replies = Record<string, Step[]>;

export function replying(replies: Replies): Responder {
  return ({ userText, step, toolResults }) => {
    const reply = replies[userText]?.[step] ?? "The script has no reply to this.";
    return typeof reply === "function" ? reply(...toolResults) : reply;
  };
}
