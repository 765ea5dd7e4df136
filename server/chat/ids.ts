// A page keeps a message's id when it edits the message or has it answered again, and each of those is a new turn.
import { randomId } from "../../conversation/ids.js";

const REVISION = /~[0-9a-f]{20}$/;
const REPLY = ":reply";
const WITHOUT_TURN = /^stored:-?\d+$/;

export function newRevisionOf(messageId: string): string {
  return `${messageId}~${randomId()}`;
}

export function messageIdOf(turnId: string): string {
  return turnId.replace(REVISION, "");
}

export function replyIdOf(turnId: string): string {
  return turnId + REPLY;
}

export function turnIdOfReply(replyId: string): string | undefined {
  return replyId.endsWith(REPLY) ? replyId.slice(0, -REPLY.length) : undefined;
}

/** For a message that began no turn: a steer, or one that `setHistory` put there. */
export function idAt(position: number): string {
  return `stored:${position}`;
}

export function beganNoTurn(messageId: string): boolean {
  return WITHOUT_TURN.test(messageId);
}
