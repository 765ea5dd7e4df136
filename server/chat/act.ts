// What a request of `useChat` does to its session: send, edit, regenerate, or answer the calls that wait for the page.
import { isDeepStrictEqual } from "node:util";
import type { Content, Session, Turn, TurnInfo } from "../../client/index.js";
import { hasCode } from "../../protocol/errors.js";
import type { Caller } from "../access.js";
import { beganNoTurn, messageIdOf, newRevisionOf, turnIdOfReply } from "./ids.js";
import { Reply } from "./reply.js";
import { type ChatRequest, invalidMessage, type SentMessage } from "./request.js";

/** The turn that a page's message stands for now. */
async function findTurn(session: Session, messageId: string): Promise<(TurnInfo & { isLast: boolean }) | undefined> {
  let isLast = true;
  for (
    let page = await session.turns({ limit: 10 });
    page[0];
    page = await session.turns({ before: page[0].sequence })
  ) {
    for (const turn of page.toReversed().filter(({ status }) => status !== "scheduled")) {
      if (messageIdOf(turn.id) === messageId) return { ...turn, isLast: isLast && !turn.takenBack };
      if (turn.kind === "message" && !turn.takenBack) isLast = false;
    }
  }
  return undefined;
}

async function send(caller: Caller, session: Session, id: string, content: Content): Promise<Turn> {
  const { pendingApprovals, pendingCalls } = await session.info();
  const asked = [...pendingApprovals.filter((one) => !one.approver), ...pendingCalls.filter((one) => one.completer)];
  // The user has gone on without answering, so the turn that waits for them would never end.
  const mode = asked.some(({ background }) => !background) ? "interrupt" : "queue";
  return session.send(content, { id, mode, ...caller.sendOptions });
}

/** A page's button for a failed reply calls `regenerate()`. Going on from the last step runs no tool twice. */
async function retry(caller: Caller, turn: Turn): Promise<Turn | undefined> {
  try {
    return await turn.retry({ secrets: caller.secrets });
  } catch (error) {
    if (hasCode(error, "TURN_NOT_RETRYABLE")) return undefined;
    throw error;
  }
}

export async function takeMessage(
  caller: Caller,
  session: Session,
  { trigger, messageId }: ChatRequest,
  id: string,
  content: Content,
): Promise<Turn> {
  const isRegenerate = trigger === "regenerate-message";
  if (!isRegenerate && messageId == null) return send(caller, session, id, content);
  if (beganNoTurn(id)) {
    throw invalidMessage("This message began no turn, so it cannot be edited or answered again. Send a new one.");
  }
  const known = await findTurn(session, id);
  // Its first request never arrived.
  if (!known) return send(caller, session, id, content);

  const turn = session.turn(known.id);
  const isSame = known.isLast && (isRegenerate || isDeepStrictEqual(known.message, content));
  const retried = isSame && known.status === "failed" ? await retry(caller, turn) : undefined;
  if (retried) return retried;
  if (isSame && !isRegenerate && !known.finishedAt) return turn;
  await caller.rewindable(session);
  const options = { id: newRevisionOf(id), ...caller.sendOptions };
  return isRegenerate ? turn.regenerate(options) : session.edit(known.id, content, options);
}

/** Gives the turn the decisions and outputs in the page's copy of its reply. Whatever else that says is not believed. */
export async function takeAnswers(caller: Caller, session: Session, { id, parts }: SentMessage): Promise<Turn> {
  const turnId = turnIdOfReply(id);
  if (!turnId) throw invalidMessage(`The message "${id}" is no reply of this chat. Send a user's message.`);
  const reply = await Reply.read(session.id, session.turn(turnId));
  const pending = new Set((await session.info()).pendingApprovals.map((approval) => approval.id));
  const asUser = caller.userId;
  for (const { state, approval, toolCallId = "", output, errorText } of parts) {
    const callId = reply.waitOf(toolCallId);
    if (state === "approval-responded" && approval && pending.has(approval.id)) {
      const { reason } = approval;
      await (approval.approved
        ? session.approve(approval.id, { asUser, reason })
        : session.deny(approval.id, reason, { asUser }));
    } else if (state === "output-available" && callId) {
      await caller.completeCall(callId, { result: output ?? null }, undefined);
    } else if (state === "output-error" && callId) {
      await caller.completeCall(callId, { error: errorText || "The tool failed in the browser." }, undefined);
    }
  }
  return reply.turn;
}
