import { type Content, textOf } from "../../conversation/message.js";
import type { SqlTransaction } from "../sql.js";

export interface ScheduledMessage {
  id: string;
  text: string;
  at: Date;
}

/** A session's messages that are not due yet, the earliest first. */
export async function listScheduledMessages(
  reader: Pick<SqlTransaction, "query">,
  sessionId: string,
): Promise<ScheduledMessage[]> {
  const rows = await reader.query<{ id: string; input: string; due_at: Date }>`
    SELECT id, input, due_at FROM turns
    WHERE session_id = ${sessionId} AND status = 'scheduled' ORDER BY due_at, sequence`;
  return rows.map(({ id, input, due_at }) => {
    const { content } = JSON.parse(input) as { content: Content };
    return { id, text: textOf(content), at: due_at };
  });
}
