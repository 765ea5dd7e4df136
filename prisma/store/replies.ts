// A model's reply is stored once, as its message. Its turn points to that, and its events point to the turn.
import { inBatches } from "../memory/tables.js";
import type { Scope } from "./scope.js";
import { marks, Table } from "./table.js";

const replyTable = new Table<{ id: string; response: string | null }>("turns");
const MESSAGE = "FROM messages m WHERE m.session_id = turns.session_id AND m.position = turns.reply_position";

export const REPLY_SIZE = `COALESCE(octet_length(response), (SELECT octet_length(m.content) ${MESSAGE}), 0)`;

/** SQL for the text that a turn points to. */
export function replyOn({ dialect }: Scope): string {
  return `(SELECT ${dialect === "sqlite" ? "m.content ->> '$'" : "m.content::json #>> '{}'"} ${MESSAGE})`;
}

/** By the turn's id. */
export async function readResponses(scope: Scope, turnIds: string[]): Promise<Map<string, string | null>> {
  const responses = new Map<string, string | null>();
  for (const ids of inBatches(turnIds)) {
    const sql = `SELECT id, COALESCE(response, ${replyOn(scope)}) AS response FROM turns WHERE session_id = ? AND id IN ${marks(ids.length)}`;
    for (const { id, response } of await replyTable.query(scope, sql, [scope.sessionId, ...ids]))
      responses.set(id, response);
  }
  return responses;
}

/** Call it before messages leave the transcript. `test` is SQL that their positions pass, such as ">= ?". */
export async function keepResponses(tx: Scope, test: string, values: number[]): Promise<void> {
  const sql = `UPDATE turns SET response = ${replyOn(tx)}, reply_position = NULL WHERE session_id = ?
    AND id IN (SELECT turn_id FROM messages WHERE session_id = ? AND position ${test}) AND reply_position ${test}`;
  await replyTable.query(tx, sql, [tx.sessionId, tx.sessionId, ...values, ...values]);
}
