// A session and its forks share one user's memory, but each hears only the turns that are in its own conversation.
import type { SqlValue } from "../sql.js";

/** A session that was forked, or is a fork. */
export interface Branch {
  sessionId: string;
  familyId: string;
}

export function branchOf({ sessionId, familyId }: { sessionId: string; familyId?: string | null }): Branch | undefined {
  return familyId ? { sessionId, familyId } : undefined;
}

/** SQL for whether a turn ran in another session of the family. */
export function isOfRelative(
  { sessionId, familyId }: Branch,
  source = "m.source",
): [sql: string, ...values: SqlValue[]] {
  return [
    `COALESCE(${source}, '') IN (SELECT 's:' || id FROM sessions WHERE family_id = ? AND id <> ?)`,
    familyId,
    sessionId,
  ];
}

/** SQL for whether the turn that two columns name is outside the family, or in this branch's conversation. */
export function isHeard(
  branch: Branch,
  source = "m.source",
  turnId = "m.turn_id",
): [sql: string, ...values: SqlValue[]] {
  const [isRelative, ...values] = isOfRelative(branch, source);
  // `setHistory` leaves a turn's row, and removes its messages.
  const isInherited = `EXISTS (
    SELECT 1 FROM turns t JOIN messages opening ON opening.session_id = t.session_id AND opening.position = t.first_position
    WHERE t.session_id = ? AND t.id = ${turnId} AND 's:' || t.copied_from = ${source} AND t.taken_back IS NULL)`;
  return [`(NOT ${isRelative} OR ${isInherited})`, ...values, branch.sessionId];
}
