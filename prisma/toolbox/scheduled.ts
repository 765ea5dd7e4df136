import { type Content, textOf } from "../../conversation/message.js";
import type { SqlTransaction } from "../sql.js";

export interface ScheduledMessage {
  id: string;
  text: string;
  /** Null for a repeating one that is paused. */
  at: Date | null;
  cron?: string;
  timeZone?: string;
}

/** A session's messages that are not due yet, the earliest first, and then those that its tools have set to repeat. */
export async function listScheduledMessages(
  reader: Pick<SqlTransaction, "query">,
  sessionId: string,
): Promise<ScheduledMessage[]> {
  const rows = await reader.query<{ id: string; input: string; due_at: Date }>`
    SELECT id, input, due_at FROM turns
    WHERE session_id = ${sessionId} AND status = 'scheduled' ORDER BY due_at, sequence`;
  const repeating = await reader.query<ScheduledMessage>`
    SELECT id, text, next_at AS at, cron, time_zone AS "timeZone" FROM everloop_schedules
    WHERE session_id = ${sessionId} AND turn_id IS NOT NULL ORDER BY created_at, id`;
  const single = rows.map(({ id, input, due_at }) => {
    const { content } = JSON.parse(input) as { content: Content };
    return { id, text: textOf(content), at: due_at };
  });
  return [...single, ...repeating];
}
