import type { Dialect } from "../drivers/driver.js";
import type { SqlValue } from "../sql.js";
import { type Branch, isHeard, isOfRelative } from "./branches.js";

export type Kind = "fact" | "turn";

/** Where an entry came from: a session, a conversation that was added, or neither. */
export interface Origin {
  sessionId?: string;
  turnId?: string;
  conversationId?: string;
}

export interface EntryFilter extends Omit<Origin, "turnId"> {
  kind?: Kind;
  metadata?: Record<string, string | number | boolean | null>;
  after?: Date;
  before?: Date;
  /** Leaves out outdated turns, and those that this session's model still sees. */
  recallFor?: { sessionId: string; liveSince: Date | undefined };
  /** Leaves out what its original and its forks have said since they parted. */
  heardBy?: Branch;
}

/** SQL about the row `m` of `memories`. */
export interface Condition {
  sql: string;
  values: SqlValue[];
}

export function sourceOf({ sessionId, conversationId }: Origin): string | null {
  if (conversationId !== undefined) return `c:${conversationId}`;
  return sessionId === undefined ? null : `s:${sessionId}`;
}

export function originOf(source: string | null, turnId: string | null): Origin {
  if (source === null) return {};
  if (source.startsWith("c:")) return { conversationId: source.slice(2) };
  return { sessionId: source.slice(2), ...(turnId !== null && { turnId }) };
}

export function conditionOf(dialect: Dialect, filter: EntryFilter): Condition {
  const { kind, sessionId, conversationId, after, before, metadata = {}, recallFor, heardBy } = filter;
  const parts: string[] = [];
  const values: SqlValue[] = [];
  const demand = (sql: string, ...given: SqlValue[]): void => {
    parts.push(sql);
    values.push(...given);
  };

  if (kind) demand("m.kind = ?", kind);
  if (sessionId !== undefined) demand("m.source = ?", sourceOf({ sessionId }));
  if (conversationId !== undefined) demand("m.source = ?", sourceOf({ conversationId }));
  if (after) demand(`m.at >= ${after.getTime()}`);
  if (before) demand(`m.at < ${before.getTime()}`);
  for (const [key, value] of Object.entries(metadata)) {
    const json = JSON.stringify(value);
    if (dialect === "postgresql") demand("m.metadata::jsonb -> ?::text = ?::text::jsonb", key, json);
    else {
      const equal = "j.key = ? AND j.type = json_type(?) AND j.atom IS json_extract(?, '$')";
      demand(`EXISTS (SELECT 1 FROM json_each(m.metadata) j WHERE ${equal})`, key, json, json);
    }
  }
  if (recallFor) demand("NOT m.outdated");
  if (recallFor?.liveSince) {
    const isLive = `m.kind <> 'fact' AND m.at >= ${recallFor.liveSince.getTime()}`;
    const [isInherited, ...family] = heardBy ? isOfRelative(heardBy) : ["FALSE"];
    demand(`NOT (${isLive} AND (m.source = ? OR ${isInherited}))`, sourceOf(recallFor), ...family);
  }
  if (heardBy) demand(...isHeard(heardBy));
  return { sql: parts.join(" AND ") || "TRUE", values };
}
