import { cleanText, sliceText } from "../../conversation/text.js";
import { NOW_SQL } from "../clock.js";
import type { Queries } from "../drivers/driver.js";
import { runStatement } from "../drivers/statements.js";
import { inBatches, marks, type Tables } from "./tables.js";

export interface OwedTurn {
  userId: string;
  sessionId: string;
  turnId: string;
  userText: string;
  replyText: string;
  at: Date;
}

/** One worker's right to settle a turn. Every write under it checks that it still stands. */
export interface Claim extends Pick<OwedTurn, "sessionId" | "turnId"> {
  holder: string;
}

type Row = Omit<OwedTurn, "at"> & { at: number; claims: number };

export const MAX_TEXT_LENGTH = 16_000;
const COLUMNS = `user_id AS "userId", session_id AS "sessionId", turn_id AS "turnId", user_text AS "userText",
  reply_text AS "replyText", at, claims`;
const OLDEST_FIRST = "at, session_id, turn_id";
const IS_CLAIMED = "session_id = ? AND turn_id = ? AND holder = ?";

/** People say what they want before or after what they paste, so a long text loses its middle. */
function keptOf(text: string): string {
  if (text.length <= MAX_TEXT_LENGTH) return cleanText(text);
  const half = MAX_TEXT_LENGTH / 2;
  return cleanText(`${sliceText(text, 0, half)} … ${sliceText(text, text.length - half)}`);
}

/** Call in the transaction that stores the reply, so that no crash can come between the two. */
export async function recordOwedMemory(tx: Queries, turn: OwedTurn): Promise<void> {
  await runStatement(
    tx,
    `INSERT INTO owed_memories (session_id, turn_id, user_id, at, searchable, claims, held_until, user_text, reply_text)
     VALUES (?, ?, ?, ?, FALSE, 0, 0, ?, ?) ON CONFLICT DO NOTHING`,
    [
      turn.sessionId,
      turn.turnId,
      turn.userId,
      BigInt(turn.at.getTime()),
      keptOf(turn.userText),
      keptOf(turn.replyText),
    ],
  );
}

export async function hasOwedMemory(queries: Queries, sessionId: string): Promise<boolean> {
  const rows = await runStatement(queries, "SELECT 1 AS owed FROM owed_memories WHERE session_id = ? LIMIT 1", [
    sessionId,
  ]);
  return rows.length > 0;
}

/** The user's turn that is being settled, or else their oldest. */
export async function nextOwed(
  tables: Tables,
  userId: string,
): Promise<(OwedTurn & { claims: number; isHeld: boolean }) | undefined> {
  const [row] = await tables.query<Row & { heldMs: number }>(
    `SELECT ${COLUMNS}, held_until - ${NOW_SQL[tables.dialect]} AS "heldMs"
     FROM owed_memories WHERE user_id = ? ORDER BY held_until DESC, ${OLDEST_FIRST} LIMIT 1`,
    userId,
  );
  return row && { ...row, at: new Date(row.at), isHeld: row.heldMs > 0 };
}

/** The user's oldest turns that are not yet searchable. The caller makes them so in the same transaction. */
export async function takeUnsearchable(tx: Tables, userId: string): Promise<OwedTurn[]> {
  const rows = await tx.query<Row>(
    `SELECT ${COLUMNS} FROM owed_memories WHERE user_id = ? AND NOT searchable ORDER BY ${OLDEST_FIRST} LIMIT 20`,
    userId,
  );
  for (const { sessionId, turnId } of rows) {
    await tx.execute`UPDATE owed_memories SET searchable = TRUE WHERE session_id = ${sessionId} AND turn_id = ${turnId}`;
  }
  return rows.map((row) => ({ ...row, at: new Date(row.at) }));
}

export async function claimOwed(tx: Tables, { sessionId, turnId, holder }: Claim, forMs: number): Promise<void> {
  await tx.execute(
    `UPDATE owed_memories SET holder = ?, held_until = ${NOW_SQL[tx.dialect]} + ${forMs}, claims = claims + 1
     WHERE session_id = ? AND turn_id = ?`,
    [holder, sessionId, turnId],
  );
}

async function changeClaimed(tx: Tables, change: string, { sessionId, turnId, holder }: Claim): Promise<boolean> {
  return (await tx.execute(`${change} WHERE ${IS_CLAIMED}`, [sessionId, turnId, holder])) > 0;
}

/** Resolves to whether the claim still stands. */
export function renewClaim(tx: Tables, claim: Claim, forMs: number): Promise<boolean> {
  return changeClaimed(tx, `UPDATE owed_memories SET held_until = ${NOW_SQL[tx.dialect]} + ${forMs}`, claim);
}

/** Hands the turn back, as if it had not been claimed. */
export function releaseClaim(tx: Tables, claim: Claim): Promise<boolean> {
  return changeClaimed(tx, "UPDATE owed_memories SET holder = NULL, held_until = 0, claims = claims - 1", claim);
}

/** Resolves to whether the claim still stood. If not, the turn was cleared, erased or taken over. */
export function finishClaim(tx: Tables, claim: Claim): Promise<boolean> {
  return changeClaimed(tx, "DELETE FROM owed_memories", claim);
}

export async function dropOwed(tx: Tables, { sessionId, turnId }: OwedTurn): Promise<void> {
  await tx.execute`DELETE FROM owed_memories WHERE session_id = ${sessionId} AND turn_id = ${turnId}`;
}

export async function dropOwedTurns(tx: Tables, sessionId: string, turnIds: string[]): Promise<void> {
  for (const batch of inBatches(turnIds)) {
    await tx.execute(`DELETE FROM owed_memories WHERE session_id = ? AND turn_id IN (${marks(batch)})`, [
      sessionId,
      ...batch,
    ]);
  }
}
