// What running calls may spend, beside what the ledger has. Together they say whether another call may start.
import type { Database } from "../database.js";
import type { Reservation } from "../generated/sqlite/client.js";
import type { Scope } from "../store/scope.js";
import { type Reach, Table } from "../store/table.js";
import { ledgerTable } from "./entries.js";

export type { Reservation };

export const reservationTable = new Table<Reservation>("everloop_reservations");

export interface Amount {
  totalTokens: number;
  cost: number;
}

/** Whose spending a limit holds. */
export interface Account {
  column: "user_digest" | "tenant_id";
  id: string;
}

export type ReservationKey = Pick<Reservation, "sessionId" | "lane" | "holder">;

const SUMS = "COALESCE(SUM(total_tokens), 0) AS total_tokens, COALESCE(SUM(cost), 0) AS cost";

/** Makes others who would reserve of these accounts wait for the transaction. SQLite has one writer anyway. */
export async function lockAccounts(tx: Omit<Scope, "sessionId">, accounts: Account[]): Promise<void> {
  if (tx.dialect === "sqlite") return;
  // Always in one order, so that two cannot wait for each other.
  for (const name of [...new Set(accounts.map(({ column, id }) => `everloop ${column} ${id}`))].sort()) {
    await reservationTable.query(tx, "SELECT COUNT(pg_advisory_xact_lock(hashtextextended(?, 0)))", [name]);
  }
}

export async function sumSpent(db: Database, { column, id }: Account, since: Date, until: Date): Promise<Amount> {
  const sql = `SELECT ${SUMS} FROM everloop_ledger WHERE ${column} = ? AND at >= ? AND at < ?`;
  const [sum] = await db.read((queries) => ledgerTable.query<Amount>({ queries }, sql, [id, since, until]));
  return sum as Amount;
}

/** One statement, so that a call which settles meanwhile is counted exactly once. */
export async function readAccount(
  reach: Reach,
  { column, id }: Account,
  { since, now, except }: { since: Date; now: Date; except: ReservationKey },
): Promise<{ spent: Amount; reserved: Amount }> {
  const [spent, reserved] = await ledgerTable.query<Amount>(
    reach,
    `SELECT 1 AS part, ${SUMS} FROM everloop_ledger WHERE ${column} = ? AND at >= ?
     UNION ALL SELECT 2, ${SUMS} FROM everloop_reservations WHERE ${column} = ? AND held_until > ? AND NOT (session_id = ? AND lane = ?)
     ORDER BY 1`,
    [id, since, id, now, except.sessionId, except.lane],
  );
  return { spent: spent as Amount, reserved: reserved as Amount };
}

export function putReservation(reach: Reach, reservation: Reservation): Promise<void> {
  return reservationTable.upsert(reach, [reservation], ["sessionId", "lane"]);
}

export async function renewReservation(db: Database, key: ReservationKey, heldUntil: Date): Promise<void> {
  await db.write((queries) => reservationTable.update({ queries }, key, { heldUntil }));
}

export function dropReservation(reach: Reach, key: ReservationKey): Promise<void> {
  return reservationTable.delete(reach, key);
}
