import { EverloopError } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import type { Database } from "../database.js";
import { inBatches } from "../memory/tables.js";
import type { SessionRecord } from "../records.js";
import { forgetChanges } from "./changes.js";
import { namesOf } from "./deployment.js";
import { readSession } from "./scope.js";
import { changesOf, type Details, updateDetails } from "./session-details.js";
import { type SessionTransaction, writeSession } from "./session-transaction.js";
import { findSession, insertSession, writeEnv } from "./sessions.js";
import { findTurn } from "./turns.js";
import { waitTable } from "./waits.js";
import { hasAssistant, listWorkers, type WorkerInfo } from "./workers.js";

export interface SessionStart extends Details {
  id: string;
  assistant: string;
  /** Default: the stored user, or for a new session its id. */
  userId?: string;
  tenantId?: string;
  idChosenByUser?: boolean;
  /** Those that the caller knows of. The workers' are in the database. */
  formerNames?: string[];
  templateParams?: Record<string, Json>;
  env?: Record<string, Json>;
}

/** An assistant that was misspelt, or has been removed, must not strand its session. */
async function lacksItsAssistant(tx: SessionTransaction, start: SessionStart, workers: WorkerInfo[]): Promise<boolean> {
  const { assistant, nextPosition, lastTurnId } = tx.session;
  // Where a conversation goes on is for the application to decide, not for its end user.
  const mustStay = start.idChosenByUser || workers.some((worker) => hasAssistant(worker, [assistant]));
  if (lastTurnId === null || (nextPosition > 0 && mustStay)) return false;
  return (await findTurn(tx, lastTurnId))?.error?.code === "UNKNOWN_ASSISTANT";
}

/** Where an end user picked the id, a caller who names no user may mean a new session for the user of that id. */
function isOfUser(session: SessionRecord, userId: string | undefined): boolean {
  return session.userId === (userId ?? (session.idChosenByUser ? session.id : session.userId));
}

/** The name under which the session goes on, or `undefined` if it belongs to another assistant. */
async function settleAssistant(
  tx: SessionTransaction,
  start: SessionStart,
  workers: WorkerInfo[],
): Promise<string | undefined> {
  const { assistant, formerNames = [] } = start;
  const stored = tx.session.assistant;
  if (formerNames.includes(stored) || (await namesOf(tx, stored)).includes(assistant)) return assistant;
  if (tx.session.handover?.earlier?.includes(assistant)) return stored;
  // The caller has not heard of the new name yet.
  if ((await namesOf(tx, assistant)).includes(stored)) return stored;
  return (await lacksItsAssistant(tx, start, workers)) ? assistant : undefined;
}

function conflict(id: string, other: string): EverloopError {
  return new EverloopError(
    "SESSION_CONFLICT",
    `The session "${id}" already exists with ${other}. Load it with getSession, or choose another id.`,
  );
}

/**
 * Creates a session or loads it. Given template parameters and env values replace the stored ones, key by key.
 * @throws EverloopError `SESSION_CONFLICT`
 */
export async function createOrLoadSession(db: Database, start: SessionStart): Promise<SessionRecord> {
  const { id, assistant, userId, tenantId, idChosenByUser = false, templateParams, env } = start;
  const stored = await readSession(db, id, findSession);
  const isSame = stored?.assistant === assistant && isOfUser(stored, userId);
  const details = changesOf(start, stored);
  const hasNews =
    (tenantId && tenantId !== stored?.tenantId) || templateParams || env || Object.keys(details).length > 0;
  if (stored && isSame && !hasNews) return stored;

  const created =
    !stored &&
    (await db.write(async (queries) => {
      const scope = { queries, dialect: db.dialect, sessionId: id };
      const session = await insertSession(scope, {
        id,
        assistant,
        userId: userId ?? id,
        tenantId: tenantId ?? null,
        idChosenByUser,
        ...details,
        templateParams: templateParams ?? {},
      });
      if (session && env) await writeEnv(scope, env);
      return session;
    }));
  if (created) return created;

  const workers = stored?.assistant === assistant ? [] : await listWorkers(db);
  return writeSession(db, { sessionId: id }, async (tx) => {
    if (!isOfUser(tx.session, userId)) {
      throw conflict(
        id,
        userId === undefined ? "a user who chose that id, and whom userId does not name" : "another user",
      );
    }
    if (tenantId && tenantId !== (tx.session.tenantId ?? tenantId)) throw conflict(id, "another tenant");
    if (tenantId && tx.session.tenantId === null) {
      tx.update({ tenantId });
      await waitTable.update(tx, { sessionId: id }, { tenantId });
    }
    const name = await settleAssistant(tx, start, workers);
    if (name === undefined) throw conflict(id, `the assistant "${tx.session.assistant}"`);
    tx.update({ assistant: name, templateParams: { ...tx.session.templateParams, ...templateParams } });
    await updateDetails(tx, start);
    if (env) {
      await writeEnv(tx, env);
      for (const keys of inBatches(Object.keys(env))) await forgetChanges(tx, "env", keys);
    }
    return tx.session;
  });
}
