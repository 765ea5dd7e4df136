import { EverloopError } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import type { Database } from "../database.js";
import type { SessionRecord } from "../records.js";
import { readSession } from "./scope.js";
import { type SessionTransaction, writeSession } from "./session-transaction.js";
import { findSession, insertSession, writeEnv } from "./sessions.js";
import { findTurn } from "./turns.js";

export interface SessionStart {
  id: string;
  assistant: string;
  /** Default: the stored user, or for a new session its id. */
  userId?: string;
  templateParams?: Record<string, Json>;
  env?: Record<string, Json>;
}

/** A misspelt assistant must not use up the session's id. */
async function neverHadItsAssistant(tx: SessionTransaction): Promise<boolean> {
  const { nextPosition, lastTurnId } = tx.session;
  if (nextPosition > 0 || lastTurnId === null) return false;
  return (await findTurn(tx, lastTurnId))?.error?.code === "UNKNOWN_ASSISTANT";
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
  const { id, assistant, userId, templateParams, env } = start;
  const stored = await readSession(db, id, findSession);
  const isSame = stored?.assistant === assistant && stored.userId === (userId ?? stored.userId);
  if (stored && isSame && !templateParams && !env) return stored;

  const created =
    !stored &&
    (await db.write(async (queries) => {
      const scope = { queries, dialect: db.dialect, sessionId: id };
      const session = await insertSession(scope, {
        id,
        assistant,
        userId: userId ?? id,
        templateParams: templateParams ?? {},
      });
      if (session && env) await writeEnv(scope, env);
      return session;
    }));
  if (created) return created;

  return writeSession(db, { sessionId: id }, async (tx) => {
    if (userId !== undefined && tx.session.userId !== userId) throw conflict(id, "another user");
    if (tx.session.assistant !== assistant && !(await neverHadItsAssistant(tx))) {
      throw conflict(id, `the assistant "${tx.session.assistant}"`);
    }
    tx.update({ assistant, templateParams: { ...tx.session.templateParams, ...templateParams } });
    if (env) await writeEnv(tx, env);
    return tx.session;
  });
}
