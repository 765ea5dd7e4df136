import type { Origin } from "../../activities/step/runtime.js";
import type { Database } from "../../prisma/database.js";
import type { SessionRecord } from "../../prisma/records.js";
import { listEvents } from "../../prisma/store/events.js";
import { readSession } from "../../prisma/store/scope.js";
import { findSession } from "../../prisma/store/sessions.js";
import { findTurn, type TurnRecord } from "../../prisma/store/turns.js";

export interface EndedTurn extends Origin {
  turn: TurnRecord;
  startedAt: Date;
  finishedAt: Date;
}

async function readParent(db: Database, { parentId, parentTurnId }: SessionRecord): Promise<Origin | undefined> {
  if (parentId === null || parentTurnId === null) return undefined;
  const [session, turn] = await readSession(db, parentId, (scope) =>
    Promise.all([findSession(scope), findTurn(scope, parentTurnId)]),
  );
  return session && { session, turn, parent: await readParent(db, session) };
}

/** Reads a turn back whole, since the worker that ends it may have seen nothing of its start. */
export function readEndedTurn(db: Database, session: SessionRecord, turnId: string): Promise<EndedTurn | undefined> {
  return readSession(db, session.id, async (scope) => {
    const turn = await findTurn(scope, turnId);
    if (turn?.kind !== "message" || !turn.finishedAt) return undefined;
    // Not its creation: a reminder is made long before it is due, and a retried turn starts anew.
    const [first] = await listEvents(scope, { after: turn.sequence - 1, turnIds: [turnId], limit: 1 });
    const startedAt = first ? new Date(Math.min(Date.parse(first.at), turn.finishedAt.getTime())) : turn.createdAt;
    return { session, turn, parent: await readParent(db, session), startedAt, finishedAt: turn.finishedAt };
  });
}
