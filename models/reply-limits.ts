// A model that never stops, or a broken server, is cut off while it streams.
import { LIMITS } from "../protocol/limits.js";
import { ModelError } from "./types.js";

/** The model is told, and may write a smaller reply. */
function mistake(cause: string): ModelError {
  return new ModelError(
    "mistake",
    "TOO_LARGE",
    `${cause} Simplify the task, or use a stronger model.`,
    undefined,
    cause,
  );
}

export function replyTooLarge(limit: string): ModelError {
  const message = `The model's reply passed the limit of ${limit}, and was stopped. Set params.max_tokens, or ask for less.`;
  return new ModelError("fatal", "TOO_LARGE", message);
}

export function checkReplyLength(characters: number): void {
  if (characters > LIMITS.replyCharacters) throw replyTooLarge(`${LIMITS.replyCharacters} characters`);
}

export function checkCallCount(calls: number): void {
  if (calls > LIMITS.replyCalls) throw mistake(`The reply held more than ${LIMITS.replyCalls} tool calls.`);
}

/** A call may come with its reasoning, its text and its result. */
export function checkPartCount(parts: number): void {
  if (parts > LIMITS.replyParts) throw mistake(`The reply held more than ${LIMITS.replyParts} parts.`);
}

/** Follows JSON text piece by piece, without parsing it, and refuses it when it nests too deeply. */
export class JsonNesting {
  private depth = 0;
  private inString = false;
  private escaped = false;
  /** The last thing that was written closed the outermost bracket. */
  isClosed = false;

  add(piece: string): void {
    for (let index = 0; index < piece.length; index++) {
      const character = piece.charAt(index);
      if (character > " ") this.isClosed = false;
      if (this.escaped) this.escaped = false;
      else if (character === '"') this.inString = !this.inString;
      else if (this.inString) this.escaped = character === "\\";
      else if (character === "}" || character === "]") this.isClosed = --this.depth === 0;
      else if ((character === "{" || character === "[") && ++this.depth > LIMITS.replyNesting) {
        throw mistake(`The JSON in the reply was nested more than ${LIMITS.replyNesting} levels deep.`);
      }
    }
  }
}
