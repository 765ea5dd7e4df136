// A session's finished conversation, read out whole or written in whole: for export, import and fork.
import { withoutReplay } from "../conversation/message.js";
import { idSchema, validate } from "../conversation/validate.js";
import type { Database } from "../prisma/database.js";
import type { SessionRecord } from "../prisma/records.js";
import { findLastPosition, insertMessages } from "../prisma/store/messages.js";
import { BLANK_TURN } from "../prisma/store/queue.js";
import type { Scope } from "../prisma/store/scope.js";
import { insertSession, readEnv, writeEnv } from "../prisma/store/sessions.js";
import { insertSteps, listSteps, newStep } from "../prisma/store/steps.js";
import { insertTurns, isOpen, listTurns, type TurnRecord } from "../prisma/store/turns.js";
import { EverloopError } from "../protocol/errors.js";
import { type Archive, FORMAT, sessionLine, stepLine, turnLine } from "./archive-format.js";
import { readTranscript } from "./history.js";
import { requireTurn, type SessionLink } from "./session-link.js";

const ROWS_AT_ONCE = 500;

function inBatches<T>(items: T[]): T[][] {
  return Array.from({ length: Math.ceil(items.length / ROWS_AT_ONCE) }, (_, index) =>
    items.slice(index * ROWS_AT_ONCE, (index + 1) * ROWS_AT_ONCE),
  );
}

async function listAllTurns(scope: Scope): Promise<TurnRecord[]> {
  const turns: TurnRecord[] = [];
  for (;;) {
    const page = await listTurns(scope, { after: turns.at(-1)?.sequence ?? 0, limit: ROWS_AT_ONCE });
    turns.push(...page);
    if (page.length < ROWS_AT_ONCE) return turns;
  }
}

async function positionAfter(scope: Scope, turnId: string): Promise<number> {
  const own = await requireTurn(scope, turnId);
  const turn = own.joinedTurnId ? await requireTurn(scope, own.joinedTurnId) : own;
  const last = isOpen(turn) ? undefined : await findLastPosition(scope, turn.id);
  if (last !== undefined) return last + 1;
  throw new EverloopError(
    "TURN_NOT_FOUND",
    `The turn "${turnId}" has not ended, or is not in the history. Name one that is.`,
  );
}

/** Everything before the running turn, or up to and including `afterTurn`. */
export async function readArchive(link: SessionLink, afterTurn?: string): Promise<Archive> {
  return link.read(async (scope, session) => {
    const all = await listAllTurns(scope);
    const unfinished = all.flatMap((turn) => (isOpen(turn) ? (turn.firstPosition ?? []) : []));
    const end = Math.min(
      session.nextPosition,
      ...unfinished,
      afterTurn === undefined ? Infinity : await positionAfter(scope, afterTurn),
    );
    const turns = all.filter(({ firstPosition }) => firstPosition !== null && firstPosition < end);
    const steps = [];
    for (const batch of inBatches(turns))
      steps.push(
        ...(await listSteps(
          scope,
          batch.map(({ id }) => id),
        )),
      );
    const records = (await readTranscript(link)).filter(({ position }) => position < end);

    const summary = (session.summarizedUpTo ?? end) < end ? {} : { summary: null, summarizedUpTo: null };
    const loop = end === session.nextPosition ? session.loop : null;
    return {
      session: sessionLine.parse({
        ...session,
        ...summary,
        loop,
        type: "session",
        format: FORMAT,
        env: await readEnv(scope),
      }),
      messages: records.map(({ message, ...record }) => ({
        type: "message",
        ...record,
        message: withoutReplay(message),
        replay: message.replay,
      })),
      turns: turns.map((turn) => turnLine.parse({ ...turn, type: "turn" })),
      steps: steps.map((step) => stepLine.parse({ ...step, type: "step", position: step.callIndex })),
    };
  });
}

/** @throws EverloopError `SESSION_CONFLICT` when the id is taken. */
export function writeArchive(db: Database, { session, messages, turns, steps }: Archive): Promise<SessionRecord> {
  const { type: _type, format: _format, env, ...fields } = session;
  const sessionId = validate(idSchema, session.id, "INVALID_SESSION_ID", "The session id");
  return db.write(async (queries) => {
    const scope = { queries, dialect: db.dialect, sessionId };
    const created = await insertSession(scope, {
      ...fields,
      cursor: turns.reduce((last, turn) => Math.max(last, turn.sequence), 0),
      // Past every position that a turn or a step names, also those of messages that an edit removed.
      nextPosition: [
        ...messages.map((row) => row.position),
        ...turns.map((row) => row.firstPosition),
        ...steps.map((row) => row.messagePosition ?? 0),
      ].reduce((next, position) => Math.max(next, position + 1), 0),
      lastTurnId: turns.findLast((turn) => turn.status !== "joined")?.id ?? null,
    });
    if (!created)
      throw new EverloopError(
        "SESSION_CONFLICT",
        `The session "${sessionId}" already exists. Choose another id, or erase it first.`,
      );
    await writeEnv(scope, env);
    for (const batch of inBatches(messages)) {
      await insertMessages(
        scope,
        batch.map(({ type: _kind, replay, message, ...row }) => ({ ...row, message: { ...message, replay } })),
      );
    }
    for (const batch of inBatches(turns)) {
      await insertTurns(
        scope,
        batch.map(({ type: _kind, ...row }) => ({ ...BLANK_TURN, ...row, sessionId, kind: "message" })),
      );
    }
    for (const batch of inBatches(steps)) {
      await insertSteps(
        scope,
        batch.map(({ type: _kind, position, ...row }) => newStep({ ...row, sessionId, callIndex: position })),
      );
    }
    return created;
  });
}
