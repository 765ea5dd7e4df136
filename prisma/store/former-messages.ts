// The messages of turns that were taken back. They are apart from the transcript, so no query of it can meet one.
import type { FormerMessage as Row } from "../generated/sqlite/client.js";
import { holdTable } from "./blobs.js";
import { findPackedMessage, fromRow, messageTable, type PackedRecord, WHOLE_SIZE } from "./messages.js";
import { keepResponses } from "./replies.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { Table } from "./table.js";
import type { TurnRecord } from "./turns.js";

export const formerTable = new Table<Row>("everloop_former_messages");

const COLUMNS =
  "session_id, position, turn_id, role, source, withheld, tool_call_id, name, created_at, blob_bytes, tool_calls, replay, content";

/** Moves the transcript from `end` on out of the way. `cursor` is the rewind's. */
export async function takeBackMessages(tx: SessionTransaction, end: number, cursor: number): Promise<void> {
  const { sessionId } = tx;
  const where = { sessionId, position: { above: end - 1 } };
  const rows = "FROM messages WHERE session_id = ? AND position >= ?";
  const count = await messageTable.count(tx, where);
  const copy = `INSERT INTO everloop_former_messages (taken_back, ${COLUMNS}) SELECT ${cursor}, ${COLUMNS} ${rows}`;
  await formerTable.query(tx, copy, [sessionId, end]);
  const rename = `UPDATE everloop_blob_holds SET kind = 'former', name = '${cursor} ' || name
    WHERE session_id = ? AND kind = 'message' AND name IN (SELECT CAST(position AS TEXT) ${rows})`;
  await holdTable.query(tx, rename, [sessionId, sessionId, end]);
  await keepResponses(tx, ">= ?", [end]);
  await messageTable.delete(tx, where);
  // The model sees positions, so they are used again. But not one that an edit emptied: old rows still point there.
  if (count === tx.session.nextPosition - end) tx.update({ nextPosition: end });
}

export function listFormerPlaces(scope: Scope): Promise<Pick<Row, "takenBack" | "position">[]> {
  return formerTable.pick(
    scope,
    ["takenBack", "position"],
    { sessionId: scope.sessionId },
    "ORDER BY taken_back, position",
  );
}

type Viewer = Pick<TurnRecord, "takenBack">;

/** The message that stood at a position when the turn ran. */
export async function findMessageFor(
  scope: Scope,
  { takenBack }: Viewer,
  position: number,
): Promise<PackedRecord | undefined> {
  if (takenBack === null) return findPackedMessage(scope, position);
  const where = { sessionId: scope.sessionId, position, takenBack: { above: takenBack - 1 } };
  const [former] = await formerTable.select(scope, where, "ORDER BY taken_back LIMIT 1");
  return former ? fromRow(former) : findPackedMessage(scope, position);
}

/** The bytes of a turn's messages. */
export function measureTurn(scope: Scope, { id, takenBack }: Viewer & Pick<TurnRecord, "id">): Promise<number> {
  return (takenBack === null ? messageTable : formerTable).sum(scope, WHOLE_SIZE, {
    sessionId: scope.sessionId,
    turnId: id,
  });
}
