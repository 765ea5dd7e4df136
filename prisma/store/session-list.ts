// A page of sessions, read by index.
import type { Json } from "../../protocol/json.js";
import type { SessionStatus } from "../../protocol/state.js";
import type { SessionRecord } from "../records.js";
import type { Scope } from "./scope.js";
import { foldCase, labelsOf, labelTable, textTable } from "./session-index.js";
import { sessionTable } from "./sessions.js";
import { marks, type Reach } from "./table.js";

export interface SessionFilter {
  limit: number;
  order: "id" | "recent";
  /** The last session of the page before. The order `recent` needs its time. */
  after?: { id: string; updatedAt?: Date };
  userId?: string;
  tenantId?: string;
  status?: SessionStatus;
  paused?: boolean;
  search?: string;
  metadata?: Record<string, Json>;
}

type Reader = Omit<Scope, "sessionId">;
type Condition = [sql: string, ...values: unknown[]];

/** Up to this many matches are read by id and sorted. More are common enough to be met by walking in order. */
const FEW = 1000;
const TRIGRAM = 3;

async function idsWithWords(reader: Reader, words: string[]): Promise<string[] | undefined> {
  const long = words.filter((word) => [...word].length >= TRIGRAM);
  if (long.length === 0) return undefined;
  const [sql, ...values] =
    reader.dialect === "sqlite"
      ? [
          "SELECT session_id FROM everloop_session_trigrams JOIN everloop_session_texts ON number = everloop_session_trigrams.rowid WHERE everloop_session_trigrams MATCH ?",
          long.map((word) => `"${word.replaceAll('"', '""')}"`).join(" "),
        ]
      : [
          `SELECT session_id FROM everloop_session_texts WHERE trigrams_of(text) @> (${long.map(() => "trigrams_of(?)").join(" || ")})`,
          ...long,
        ];
  return (await textTable.query(reader, `${sql} LIMIT ${FEW + 1}`, values)).map(({ sessionId }) => sessionId);
}

/** A few sessions among which all matches are, if the words or one of the labels are that rare. */
async function shortlist(reader: Reader, words: string[], labels: string[]): Promise<string[] | undefined> {
  for (const label of labels) {
    const rows = await labelTable.pick(reader, ["sessionId"], { label }, `LIMIT ${FEW + 1}`);
    if (rows.length <= FEW) return rows.map(({ sessionId }) => sessionId);
  }
  const ids = await idsWithWords(reader, words);
  return ids && ids.length <= FEW ? ids : undefined;
}

function placeAfter({ order, after }: SessionFilter): Condition[] {
  if (!after) return [];
  const { id, updatedAt } = after;
  if (order === "id") return [["id > ?", id]];
  return [["updated_at <= ? AND (updated_at < ? OR id > ?)", updatedAt, updatedAt, id]];
}

/** Without delegates. */
export async function listSessions(reader: Reader, filter: SessionFilter): Promise<SessionRecord[]> {
  const { limit, order, userId, tenantId, status } = filter;
  const words = [...new Set(foldCase(filter.search ?? "").match(/\S+/g))];
  const labels = labelsOf(filter.metadata ?? {});
  const ids = await shortlist(reader, words, labels);
  if (ids?.length === 0) return [];

  const conditions: Condition[] = [["parent_id IS NULL"], ...placeAfter(filter)];
  // SQLite has no statistics. A plus keeps it from choosing a column's index when a narrower one is at hand.
  const unless = (isNarrower: unknown): string => (isNarrower && reader.dialect === "sqlite" ? "+" : "");
  if (ids) conditions.push([`id IN ${marks(ids.length)}`, ...ids]);
  if (userId) conditions.push([`${unless(ids)}user_id = ?`, userId]);
  if (tenantId) conditions.push([`${unless(ids ?? userId)}tenant_id = ?`, tenantId]);
  if (status) conditions.push([`${unless(ids ?? userId)}status = ?`, status]);
  // The condition of the indexes by status, which neither database infers from a placeholder.
  if (status && status !== "idle" && !ids && !userId) conditions.push(["status <> 'idle'"]);
  if (filter.paused !== undefined) conditions.push([filter.paused ? "paused" : "NOT paused"]);
  // These subqueries give one value, so PostgreSQL asks them row by row and does not scan their tables.
  const find = reader.dialect === "sqlite" ? "instr" : "strpos";
  if (words.length > 0) {
    const hasAll = words.map(() => `${find}(text, ?) > 0`).join(" AND ");
    conditions.push([`(SELECT ${hasAll} FROM everloop_session_texts WHERE session_id = id)`, ...words]);
  }
  for (const label of labels) {
    conditions.push(["(SELECT TRUE FROM everloop_session_labels WHERE session_id = id AND label = ?)", label]);
  }
  const sorted = order === "recent" ? `${unless(ids)}updated_at DESC, id` : "id";
  const rest = `${conditions.map(([sql]) => `AND ${sql}`).join(" ")} ORDER BY ${sorted} LIMIT ${limit}`;
  return sessionTable.select(reader, {}, rest, ...conditions.flatMap(([, ...values]) => values));
}

export async function listTenantsOf(reach: Reach, userId: string): Promise<(string | null)[]> {
  const sql = "SELECT DISTINCT tenant_id FROM sessions WHERE user_id = ? ORDER BY 1 NULLS LAST";
  return (await sessionTable.query(reach, sql, [userId])).map(({ tenantId }) => tenantId);
}
