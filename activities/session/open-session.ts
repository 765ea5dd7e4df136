import { z } from "zod";
import { idSchema, validate } from "../../conversation/validate.js";
import { moveMark } from "../../prisma/store/retention.js";
import { readSession } from "../../prisma/store/scope.js";
import { readBetweenTurns } from "../../prisma/store/session-state.js";
import { writeSession } from "../../prisma/store/session-transaction.js";
import { findSession } from "../../prisma/store/sessions.js";
import { createOrLoadSession } from "../../prisma/store/starting.js";
import { listTurnRefs } from "../../prisma/store/turns.js";
import type { OpenedSession } from "../../protocol/decisions.js";
import type { SessionInput } from "../../protocol/signals.js";
import type { Runtime } from "../step/runtime.js";

const inputSchema = z.object({ assistant: idSchema, userId: idSchema.optional() }, 'Pass { "assistant": "name" }');

/** What a new workflow must take up. Creates the session if a plain Temporal client started it. */
export async function openSession(
  { db }: Runtime,
  { sessionId, input }: { sessionId: string; input?: SessionInput },
): Promise<OpenedSession | undefined> {
  const id = validate(idSchema, sessionId, "INVALID_SESSION_ID", "The session id");
  const session = input?.stored
    ? await readSession(db, id, findSession)
    : await createOrLoadSession(db, {
        id,
        ...validate(inputSchema, input, "INVALID_ARGUMENT", "The workflow's input"),
      });
  if (!session) return undefined;
  if (session.closed) await writeSession(db, { sessionId: id }, async (tx) => tx.update({ closed: false }));
  else if (!session.awakeSince && session.parentId === null) await moveMark(db, session, "awakeSince", db.now());
  return readSession(db, id, async (scope) => ({
    ...(await readBetweenTurns(scope, session)),
    incarnation: session.incarnation,
    running: (await listTurnRefs(scope, "running"))[0],
    queued: await listTurnRefs(scope, "queued"),
    parentId: session.parentId ?? undefined,
  }));
}
