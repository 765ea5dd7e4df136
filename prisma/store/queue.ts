// How a turn comes to wait in line: sent, scheduled, or tried again.
import { digestOf } from "../../conversation/ids.js";
import { EverloopError, type Failure } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { NO_USAGE } from "../../protocol/usage.js";
import { endTurn } from "./ending.js";
import { previewContent } from "./events.js";
import { appendMessage, findPackedMessage, hasMessagesOfOthers, withholdMessages } from "./messages.js";
import { storeContent } from "./packed-content.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { deleteStep, MODEL_CALL } from "./steps.js";
import {
  countTurns,
  deleteTurn,
  findTurn,
  insertTurns,
  isOpen,
  listOpenTurns,
  listScheduled,
  type TurnRecord,
  updateTurn,
  withSecrets,
} from "./turns.js";

export type NewTurn = Pick<TurnRecord, "id" | "mode" | "input"> &
  Partial<Pick<TurnRecord, "options" | "dueAt" | "originTurnId">> & {
    /** Sealed. They are no part of the content, so a repeated send may have others. */
    secrets?: string[];
  };

export const BLANK_TURN = {
  resent: false,
  cancelRequested: false,
  step: 0,
  firstPosition: null,
  progress: null,
  joinedTurnId: null,
  outcome: null,
  structured: false,
  error: null,
  usage: NO_USAGE,
  dueAt: null,
  finishedAt: null,
  response: null,
  replyPosition: null,
  sources: null,
  options: null,
  input: null,
  takenBack: null,
  replacedBy: null,
  originTurnId: null,
  copiedFrom: null,
  feedback: null,
} as const satisfies Partial<TurnRecord>;

const NOT_A_CONVERSATION: Failure = {
  code: "INVALID_MESSAGE",
  message: "This session only runs a background call. Send the message to the session that made the call.",
};

const QUEUE_FULL: Failure = {
  code: "QUEUE_FULL",
  message: `${LIMITS.queuedMessages} messages are waiting in this session. Check that a worker is running, and send this one again under a new id when the queue is shorter.`,
};

async function announce(tx: SessionTransaction, { id, mode, input, status }: TurnRecord): Promise<void> {
  if (status === "scheduled" || input?.content === undefined) {
    tx.advance();
  } else {
    tx.emit(id, { type: "message.received", text: await previewContent(tx, input.content), mode });
  }
}

async function storeInput(tx: Scope, { id, input }: NewTurn): Promise<TurnRecord["input"]> {
  const holder = { kind: "turn", name: id } as const;
  if (input?.content) return { ...input, content: await storeContent(tx, holder, input.content) };
  if (!input?.edit) return input;
  const messages = [];
  for (const { content, ...message } of input.edit.messages) {
    messages.push({ ...message, content: content && (await storeContent(tx, holder, content)) });
  }
  return { edit: { ...input.edit, messages } };
}

type QueueRows = [existing: TurnRecord | undefined, queued: number];

/** What `enqueue` must know, for a caller that reads it together with other rows. */
export function readQueue(tx: Scope, id: string): Promise<QueueRows> {
  return Promise.all([findTurn(tx, id), countTurns(tx, "queued")]);
}

/**
 * Stores a message or an edit once per id. With `refusal`, or when the queue is full, its row is final at once.
 * @throws EverloopError `MESSAGE_CONFLICT`
 */
export async function enqueue(
  tx: SessionTransaction,
  { secrets, ...sent }: NewTurn,
  { refusal, rows }: { refusal?: Failure; rows?: QueueRows } = {},
): Promise<TurnRecord> {
  // `checkedSchema` follows from `schema`, and messages stored by earlier versions have none.
  const options = sent.options && { ...sent.options, checkedSchema: undefined };
  const digest = digestOf(JSON.stringify(sent.input), JSON.stringify(options ?? null));
  const [existing, queued] = rows ?? (await readQueue(tx, sent.id));
  if (existing && existing.digest !== digest) {
    throw new EverloopError(
      "MESSAGE_CONFLICT",
      `The id "${sent.id}" was already used in this session for other content. Send this message under a new id.`,
    );
  }
  if (existing?.status === "queued")
    await updateTurn(tx, existing, { resent: true, ...(secrets && withSecrets(existing, secrets)) });
  if (existing) return existing;

  const isFull = queued >= LIMITS.queuedMessages;
  const turn: TurnRecord = {
    ...BLANK_TURN,
    ...sent,
    ...withSecrets(sent, secrets),
    input: await storeInput(tx, sent),
    sessionId: tx.sessionId,
    sequence: tx.session.cursor + 1,
    kind: sent.input?.edit ? "edit" : "message",
    status: sent.dueAt ? "scheduled" : "queued",
    digest,
    createdAt: new Date(),
  };
  await insertTurns(tx, [turn]);
  await announce(tx, turn);
  if (sent.dueAt) await updateWakeAt(tx);
  const error =
    refusal ?? (tx.session.background ? NOT_A_CONVERSATION : isFull && !sent.dueAt ? QUEUE_FULL : undefined);
  if (error) await endTurn(tx, turn, { error });
  return turn;
}

/** Queues the message of a session that the same transaction has created, with its cursor at 1. */
export function insertFirstTurn(scope: Scope, id: string, content: string): Promise<void> {
  const fields = { id, sessionId: scope.sessionId, sequence: 1, digest: "", createdAt: new Date(), input: { content } };
  return insertTurns(scope, [{ ...BLANK_TURN, ...fields, kind: "message", mode: "queue", status: "queued" }]);
}

/** Takes back a turn whose signal failed. Resolves to true if a workflow has taken it up all the same. */
export async function withdraw(tx: SessionTransaction, id: string, error: Failure): Promise<boolean> {
  const turn = await findTurn(tx, id);
  if (turn?.status === "queued" && !turn.resent) {
    await deleteTurn(tx, id);
    tx.emit(id, { type: "turn.failed", error });
  }
  return turn !== undefined && turn.status !== "queued";
}

export async function updateWakeAt(tx: SessionTransaction): Promise<void> {
  const [earliest] = await listScheduled(tx);
  tx.update({ wakeAt: earliest?.dueAt ?? null });
}

/** Moves the scheduled messages that are due by `time` to the end of the queue. */
export async function queueDue(tx: SessionTransaction, time: Date): Promise<void> {
  for (const { id, dueAt } of await listScheduled(tx)) {
    const turn = dueAt && dueAt <= time ? await findTurn(tx, id) : undefined;
    if (!turn) break;
    await updateTurn(tx, turn, { status: "queued", sequence: tx.session.cursor + 1 });
    await announce(tx, turn);
  }
  await updateWakeAt(tx);
}

async function findRetryObstacle(tx: SessionTransaction, turn: TurnRecord): Promise<string | undefined> {
  if (turn.takenBack !== null) return "it was taken back";
  if (turn.status !== "failed") return `it is ${turn.status}, not failed`;
  if (tx.session.background) return "it is a background call, whose result has been sent";
  if (turn.firstPosition === null) return turn.input ? undefined : "its message was not valid";
  const movedOn =
    (await listOpenTurns(tx, 1)).length > 0 ||
    !(await findPackedMessage(tx, turn.firstPosition)) ||
    (await hasMessagesOfOthers(tx, turn.id, turn.firstPosition));
  return movedOn ? "the conversation has moved on" : undefined;
}

/**
 * Queues a failed turn again. It goes on from its last finished step.
 * @throws EverloopError `TURN_NOT_RETRYABLE`
 */
export async function requeue(tx: SessionTransaction, turn: TurnRecord, secrets?: string[]): Promise<void> {
  if (turn.status === "queued" || turn.status === "running") return;
  const obstacle = await findRetryObstacle(tx, turn);
  if (obstacle) {
    const message = `The turn "${turn.id}" cannot be retried: ${obstacle}. Send the message again under a new id.`;
    throw new EverloopError("TURN_NOT_RETRYABLE", message);
  }
  await deleteStep(tx, { turnId: turn.id, step: turn.step, callIndex: MODEL_CALL });
  if (turn.firstPosition !== null) await withholdMessages(tx, turn.firstPosition, null);
  // The transcript ends with the reply that missed, and some providers want a user's message last.
  const hasMissed =
    turn.error?.code === "INVALID_OUTPUT" || (turn.error?.code === "INVALID_ARGUMENT" && turn.options?.schema);
  if (hasMissed && tx.session.loop?.turnId !== turn.id) {
    const message = {
      role: "user",
      content: "That reply does not fit the required schema. Reply again, with only the JSON.",
    } as const;
    await appendMessage(tx, { turnId: turn.id, source: "everloop", message });
  }
  const { loop } = tx.session;
  // Otherwise the standard tool loop would answer in the loop's place.
  if (loop?.status === "stopped" && loop.turnId === turn.id) tx.update({ loop: { ...loop, status: "running" } });
  const { modelCalls, recalled, recalledRefs, isPlanned } = turn.progress ?? {};
  await updateTurn(tx, turn, {
    ...withSecrets(turn, secrets),
    status: "queued",
    mode: "queue",
    sequence: tx.advance(),
    resent: true,
    error: null,
    finishedAt: null,
    progress: { modelCalls, recalled, recalledRefs, isPlanned },
  });
}

/** Stops a turn's steps from now on, also if no worker runs or the signal is lost. Its workflow closes it. */
export async function requestCancel(tx: SessionTransaction, id: string): Promise<void> {
  const turn = await findTurn(tx, id);
  if (turn?.kind !== "message" || !isOpen(turn)) return;
  await updateTurn(tx, turn, { cancelRequested: true });
  tx.advance();
}
