// The column by which sessions are listed. It says what `readState` would of a session that has no parent.
import type { NewEvent, SessionRecord } from "../records.js";
import { Computed } from "./table.js";

const CHANGES_STATUS = /^(turn|approval|call|history)\./;

/** For the update that ends a transaction, so that it costs no statement. `undefined` when it cannot have changed. */
export function statusAfter(
  session: SessionRecord,
  changes: Partial<SessionRecord>,
  events: NewEvent[],
): Computed | undefined {
  if (!("loop" in changes || "lastTurnId" in changes || events.some(({ body }) => CHANGES_STATUS.test(body.type))))
    return undefined;
  return new Computed(`CASE
    WHEN NOT EXISTS (SELECT 1 FROM turns t WHERE t.session_id = sessions.id AND t.status = 'running')
      THEN '${session.loop?.status === "waiting" ? "waiting" : "idle"}'
    WHEN EXISTS (SELECT 1 FROM approvals w WHERE w.root_id = sessions.id AND w.status = 'pending' AND NOT w.detached)
      THEN 'waiting'
    ELSE 'running' END`);
}
