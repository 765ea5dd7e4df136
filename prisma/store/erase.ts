import { hasCode } from "../../protocol/errors.js";
import type { Database } from "../database.js";
import { eraseSessionMemory } from "../memory/erase.js";
import { eraseSessionTasks } from "../toolbox/tasks.js";
import { writeSession } from "./session-transaction.js";

/** Removes every row of a session and all that was derived from it. */
export async function eraseSession(db: Database, sessionId: string): Promise<void> {
  try {
    await writeSession(db, { sessionId }, async ({ queries, dialect }) => {
      const where = { sessionId };
      await eraseSessionMemory(queries, dialect, sessionId);
      await eraseSessionTasks(queries, sessionId);
      await queries.event.deleteMany({ where });
      await queries.approval.deleteMany({ where });
      await queries.step.deleteMany({ where });
      await queries.message.deleteMany({ where });
      await queries.turn.deleteMany({ where });
      await queries.sessionEnv.deleteMany({ where });
      await queries.session.deleteMany({ where: { id: sessionId } });
      await db.changes.announce(queries, sessionId);
    });
  } catch (error) {
    if (!hasCode(error, "SESSION_ERASED")) throw error;
  }
  db.changes.committed(sessionId, 0);
}
