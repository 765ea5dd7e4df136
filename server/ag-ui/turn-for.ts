// What a run does to its session: send a message, take up an earlier one, edit it or answer it again.
import type { Session, Turn, TurnInfo } from "../../client/index.js";
import { digestOf } from "../../conversation/ids.js";
import { textOf } from "../../conversation/message.js";
import { hasCode } from "../../protocol/errors.js";
import type { Caller } from "../access.js";
import { contentOf, historyOf, type RunInput, type ThreadMessage } from "./input.js";
import { isForFrontEnd } from "./run.js";

/** A front end keeps a message's id through edits, so this follows them to the turn that now stands for it. */
async function findTurn(session: Session, messageId: string): Promise<TurnInfo | undefined> {
  const info = await session
    .turn(messageId)
    .info()
    .catch((error) => {
      if (!hasCode(error, "TURN_NOT_FOUND")) throw error;
      return undefined;
    });
  return info?.replacedBy ? findTurn(session, info.replacedBy) : info;
}

/** The turn of the thread's last user message. */
export async function turnFor(
  session: Session,
  input: RunInput,
  message: ThreadMessage,
  caller: Caller,
): Promise<Turn> {
  const { secrets, sendOptions } = caller;
  const content = contentOf(message);
  const context = input.context?.map(({ description, value }) => `${description}: ${value}`).join("\n");
  const options = { context, frontendTools: input.tools, ...sendOptions };
  const { regenerate, replaces } = input.forwardedProps ?? {};
  const known = await findTurn(session, message.id);
  if (known) {
    const turn = session.turn(known.id);
    // From the run's id, so that a run which is sent twice takes nothing back twice.
    const id = `run-${digestOf(message.id, input.runId).slice(0, 20)}`;
    const isSame = textOf(known.message) === textOf(content);
    // Not sent again, because the front end's context may have changed since, which would be a conflict.
    if (input.resume?.length || (isSame && (!regenerate || known.id === id)))
      return known.status === "failed" ? turn.retry({ secrets }) : turn;
    await caller.rewindable(session);
    return isSame ? turn.regenerate({ id, ...sendOptions }) : session.edit(known.id, content, { id, ...options });
  }
  if (replaces) {
    const replaced = (await findTurn(session, replaces))?.id ?? replaces;
    return (await caller.rewindable(session)).edit(replaced, content, { id: message.id, ...options });
  }

  const before = input.messages.slice(0, input.messages.indexOf(message));
  const { cursor, pendingCalls } = await session.info();
  const earlier = before.length > 0 && cursor === 0 ? historyOf(before) : [];
  if (earlier.length > 0) await session.setHistory(earlier);
  // The front end has gone on without answering its call, so the turn that waits for it would never end.
  const mode = pendingCalls.some(isForFrontEnd) ? "interrupt" : "queue";
  return session.send(content, { id: message.id, mode, ...options });
}
