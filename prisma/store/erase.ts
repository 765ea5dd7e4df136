import { hasCode } from "../../protocol/errors.js";
import type { Database } from "../database.js";
import { unnameSession } from "../ledger/entries.js";
import { reservationTable } from "../ledger/reservations.js";
import { eraseSessionMemory } from "../memory/erase.js";
import { eraseLines } from "../outbox/lines.js";
import { eraseSessionTasks } from "../toolbox/tasks.js";
import { releaseBlobs } from "./blobs.js";
import { changeTable } from "./changes.js";
import { eventTable } from "./events.js";
import { fileTable } from "./file-versions.js";
import { formerTable } from "./former-messages.js";
import { messageTable } from "./messages.js";
import { rejectionTable } from "./rejected-attachments.js";
import { deleteSchedules } from "./schedules.js";
import { labelTable, textTable } from "./session-index.js";
import { writeSession } from "./session-transaction.js";
import { envTable, sessionTable } from "./sessions.js";
import { stepTable } from "./steps.js";
import { turnTable } from "./turns.js";
import { waitTable } from "./waits.js";

const SESSION_TABLES = [
  eventTable,
  waitTable,
  stepTable,
  messageTable,
  turnTable,
  envTable,
  rejectionTable,
  fileTable,
  textTable,
  labelTable,
  reservationTable,
  changeTable,
  formerTable,
];

/** Removes every row of a session and all that was derived from it. */
export async function eraseSession(db: Database, sessionId: string): Promise<void> {
  try {
    await writeSession(db, { sessionId }, async (tx) => {
      const { queries, dialect } = tx;
      await eraseSessionMemory(queries, dialect, sessionId);
      await eraseSessionTasks(queries, sessionId);
      await eraseLines(tx, sessionId);
      await deleteSchedules(tx, { sessionId });
      for (const table of SESSION_TABLES) await table.delete(tx, { sessionId });
      await unnameSession(tx, tx.session);
      await releaseBlobs(tx);
      await sessionTable.delete(tx, { id: sessionId });
      await db.changes.announce(queries, [{ sessionId, cursor: 0 }]);
    });
  } catch (error) {
    if (!hasCode(error, "SESSION_ERASED")) throw error;
  }
  db.changes.committed({ sessionId, cursor: 0 });
}
