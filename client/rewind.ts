// Taking turns back, alone or together with the message that follows.

import { z } from "zod";
import { digestOf } from "../conversation/ids.js";
import { validate } from "../conversation/validate.js";
import { unlearnTurns } from "../memory/unlearn.js";
import { canBeUndone, listActedCalls, readActedInput } from "../prisma/store/acted-calls.js";
import { isBackgroundResult, resultId } from "../prisma/store/background.js";
import { allowHandovers } from "../prisma/store/handover.js";
import { findLastPosition, findPackedMessage } from "../prisma/store/messages.js";
import { type PackedContent, packedPartsOf } from "../prisma/store/packed-content.js";
import { enqueue, type NewTurn, queueDue } from "../prisma/store/queue.js";
import type { Scope } from "../prisma/store/scope.js";
import type { SessionTransaction } from "../prisma/store/session-transaction.js";
import { listSteps } from "../prisma/store/steps.js";
import { findRewind, takeBack, undoingIdOf } from "../prisma/store/take-back.js";
import { findTurn, listOpenTurns, type TurnRecord, turnTable, updateTurn } from "../prisma/store/turns.js";
import { EverloopError } from "../protocol/errors.js";
import type { Json } from "../protocol/json.js";
import { type SendOptions, sendOptionsSchema } from "./message-input.js";
import { secretsSchema } from "./secret-box.js";
import { requireHost, requireTurn, type SessionLink } from "./session-link.js";
import type { WaitOptions, Watch } from "./watch.js";

export interface RewindOptions extends WaitOptions {
  /** For the tools' `compensate`, as `ctx.secrets`. */
  secrets?: Record<string, string>;
}

export interface RegenerateOptions extends Pick<SendOptions, "secrets" | "handOffTo"> {
  /** The new turn's. Default: one that follows from the old turn's, so that a repeat gives the same turn. */
  id?: string;
}

export interface RewindResult {
  /** The calls that had side effects, the newest first. One that is not `compensated` still stands. */
  acted: { tool: string; input: Json; compensated: boolean; error?: string }[];
}

export interface RewindPreview {
  turnIds: string[];
  /** `undoable`: its tool had a `compensate` when it ran. */
  acted: { tool: string; input: Json; undoable: boolean }[];
}

export const rewindSchema: z.ZodType<RewindOptions> = z.strictObject({
  secrets: secretsSchema.optional(),
  signal: z.instanceof(AbortSignal).optional(),
});
const regenerateSchema = sendOptionsSchema.pick({ id: true, secrets: true, handOffTo: true });

function takenBackAlready({ id }: TurnRecord): EverloopError {
  return new EverloopError(
    "TURN_TAKEN_BACK",
    `The turn "${id}" has been taken back. Name one that is in the conversation.`,
  );
}

async function refuseIfNoTarget(scope: Scope, parentId: string | null, turn: TurnRecord): Promise<void> {
  const refuse = (fault: string): never => {
    throw new EverloopError("INVALID_ARGUMENT", `The turn "${turn.id}" cannot be taken back: ${fault}.`);
  };
  if (turn.takenBack !== null) throw takenBackAlready(turn);
  if (parentId !== null) refuse(`its session works for another. Rewind the session "${parentId}"`);
  if (turn.status === "scheduled") refuse("it is not due yet. Cancel it");
  if (turn.kind === "edit" && (await findLastPosition(scope, turn.id)) === undefined)
    refuse("it is an edit of the history. Name a message or a person's reply");
  if (turn.firstPosition !== null && !(await findPackedMessage(scope, turn.firstPosition)))
    refuse("setHistory has removed its message. Name a turn that is in the history");
}

async function rewindTo(
  tx: SessionTransaction,
  target: TurnRecord,
  secrets: string[] | undefined,
): Promise<string | undefined> {
  await refuseIfNoTarget(tx, tx.session.parentId, target);
  const { turns, turnIds } = await takeBack(tx, target, secrets);
  await unlearnTurns(tx, [...turnIds]);
  return turns.find(({ status }) => status === "running")?.id;
}

/** `change` resolves to the running turn that it stopped. The rows decide, so the sweep makes up for a lost signal. */
async function commit(
  session: SessionLink,
  change: (tx: SessionTransaction) => Promise<string | undefined>,
): Promise<void> {
  await session.link.temporal();
  const { stopped, open, closed } = await session.write(async (tx) => ({
    stopped: await change(tx),
    open: await listOpenTurns(tx),
    closed: tx.session.closed,
  }));
  const { workflow } = session;
  const tell = async (): Promise<void> => {
    if (stopped) await workflow.signal("cancel", { turnId: stopped });
    for (const stored of open) await workflow.signal("message", { stored: { ...stored, mode: "queue" } });
    if (open.length === 0 && !closed) await workflow.signal("wake");
  };
  await tell().catch(() => {});
}

/** Resolves to the id of the edit that undoes the calls, whether or not one was needed. */
export async function rewind(session: SessionLink, turnId: string, { secrets }: RewindOptions): Promise<string> {
  let cursor = 0;
  await commit(session, async (tx) => {
    const target = await requireHost(tx, turnId);
    const stopped =
      target.takenBack === null ? await rewindTo(tx, target, session.link.secretBox.seal(secrets)) : undefined;
    cursor = (await requireTurn(tx, target.id)).takenBack as number;
    return stopped;
  });
  return undoingIdOf(session.key.incarnation, cursor);
}

export async function untilUndone(watch: Watch, undoingId: string): Promise<RewindResult> {
  if (!(await watch.read((scope) => findTurn(scope, undoingId)))) return { acted: [] };
  const { error } = await watch.untilFinal(undoingId);
  if (error)
    throw new EverloopError(error.code, `${error.message} Then retry the turn "${undoingId}", which undoes the calls.`);
  const rows = await watch.read((scope) => listSteps(scope, [undoingId]));
  return {
    acted: rows.map(({ name, status, effect }) => ({
      tool: name,
      input: effect?.input ?? null,
      compensated: status === "done",
      ...(effect?.error !== undefined && { error: effect.error }),
    })),
  };
}

export function previewRewind(session: SessionLink, turnId: string): Promise<RewindPreview> {
  return session.read(async (scope, { parentId, nextPosition }) => {
    const target = await requireHost(scope, turnId);
    await refuseIfNoTarget(scope, parentId, target);
    const turnIds = (await findRewind(scope, target, nextPosition)).turns.map(({ id }) => id);
    const acted: RewindPreview["acted"] = [];
    for (const call of (await listActedCalls(scope, turnIds)).calls) {
      const undoable = canBeUndone(call) && call.step.effect?.assistant !== undefined;
      acted.push({ tool: call.step.name, input: await readActedInput(scope, call), undoable });
    }
    return { turnIds, acted };
  });
}

/** A repeat finds the new turn, and takes nothing more back. */
async function replace(tx: SessionTransaction, target: TurnRecord, next: NewTurn): Promise<string | undefined> {
  const isRepeat = (await findTurn(tx, next.id)) !== undefined;
  if (isRepeat && target.takenBack === null) {
    throw new EverloopError(
      "MESSAGE_CONFLICT",
      `The id "${next.id}" is used in this session. Give the new turn another.`,
    );
  }
  const stopped = isRepeat ? undefined : await rewindTo(tx, target, next.secrets);
  await enqueue(tx, next);
  if (!isRepeat) await updateTurn(tx, target, { replacedBy: next.id });
  if (next.dueAt) await queueDue(tx, tx.now);
  return stopped;
}

/** `given` has no `id` unless its sender chose one. Resolves to the new turn's. */
export async function edit(
  session: SessionLink,
  turnId: string,
  given: Omit<NewTurn, "id"> & { id: string | undefined },
  handOffTo: string[] | "any" | undefined,
): Promise<string> {
  const id = given.id ?? `edited-${digestOf(turnId, JSON.stringify([given.input, given.options])).slice(0, 20)}`;
  await commit(session, async (tx) => {
    const target = await requireTurn(tx, turnId);
    if (target.joinedTurnId !== null) {
      const message = `The message "${turnId}" joined the turn "${target.joinedTurnId}". Edit that one.`;
      throw new EverloopError("INVALID_ARGUMENT", message);
    }
    allowHandovers(tx, handOffTo);
    return replace(tx, target, { ...given, id, mode: "queue" });
  });
  return id;
}

/** The turn's message together with the steers that joined it, since the new reply must heed those too. */
async function readSaid(scope: Scope, turn: TurnRecord): Promise<PackedContent | undefined> {
  if (turn.firstPosition === null) return turn.input?.content;
  const where = { sessionId: scope.sessionId, status: "joined", joinedTurnId: turn.id, dueAt: null } as const;
  const contents: PackedContent[] = [];
  for (const { firstPosition } of [
    turn,
    ...(await turnTable.pick(scope, ["firstPosition"], where, "ORDER BY first_position")),
  ]) {
    const record = await findPackedMessage(scope, firstPosition as number);
    const isBlockedSteer = contents.length > 0 && record?.withheld === "all";
    if (record?.message.content && !isBlockedSteer) contents.push(record.message.content);
  }
  if (contents.length <= 1) return contents[0];
  return contents.every((content) => typeof content === "string")
    ? contents.join("\n\n")
    : contents.flatMap(packedPartsOf);
}

/** Resolves to the new turn's id. */
export async function regenerate(session: SessionLink, turnId: string, options: RegenerateOptions): Promise<string> {
  const { secrets, handOffTo, ...chosen } = validate(
    regenerateSchema,
    options,
    "INVALID_ARGUMENT",
    "An option of regenerate",
  );
  let id = "";
  await commit(session, async (tx) => {
    const target = await requireHost(tx, turnId);
    const suffix = digestOf(tx.session.incarnation, target.id).slice(0, 20);
    id = chosen.id ?? (isBackgroundResult(target) ? resultId(suffix) : `again-${suffix}`);
    if (target.takenBack !== null && (await findTurn(tx, id))) return undefined;
    await refuseIfNoTarget(tx, tx.session.parentId, target);
    const content = await readSaid(tx, target);
    if (content === undefined) {
      throw new EverloopError("INVALID_ARGUMENT", `The turn "${target.id}" has no message to answer again. Use edit.`);
    }
    allowHandovers(tx, handOffTo);
    const isScreened = target.firstPosition !== null || undefined;
    return replace(tx, target, {
      id,
      mode: "queue",
      input: { content },
      options: { ...target.options, secrets: undefined, isScreened },
      secrets: session.link.secretBox.seal(secrets),
      // A reminder or a result stays Everloop's own message.
      dueAt: target.dueAt && tx.now,
      originTurnId: target.originTurnId,
    });
  });
  return id;
}
