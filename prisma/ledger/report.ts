import type { UsageKey } from "../../protocol/usage.js";
import type { Database } from "../database.js";
import type { Dialect } from "../drivers/driver.js";
import { ledgerTable, userDigestOf } from "./entries.js";

export interface UsageTotals {
  promptTokens: number;
  completionTokens: number;
  totalTokens: number;
  /** The parts of `promptTokens` that were read from the provider's cache, and written to it. */
  cachedTokens: number;
  cacheWriteTokens: number;
  /** The part of `completionTokens` spent on reasoning. */
  reasoningTokens: number;
  /** Of the calls whose model had a price. */
  cost: number;
}

export interface ReportFilter {
  by: UsageKey[];
  since?: Date;
  until?: Date;
  tenantId?: string;
  userId?: string;
  assistant?: string;
}

const SUMS = [
  "prompt_tokens",
  "completion_tokens",
  "total_tokens",
  "cached_tokens",
  "cache_write_tokens",
  "reasoning_tokens",
  "cost",
].map((column) => `COALESCE(SUM(${column}), 0) AS ${column}`);

function expressionOf(key: UsageKey, dialect: Dialect): string {
  if (key === "tenant" || key === "user") return `${key}_id`;
  if (key !== "day" && key !== "month") return key;
  const format = key === "day" ? "YYYY-MM-DD" : "YYYY-MM";
  return dialect === "sqlite" ? `substr(at, 1, ${format.length})` : `to_char(at, '${format}')`;
}

/** Sorted by the keys, in the order of `by`. */
export function sumLedger(db: Database, filter: ReportFilter, limit: number): Promise<UsageTotals[]> {
  const { by, since, until, tenantId, userId, assistant } = filter;
  const given = Object.entries({
    "at >= ?": since,
    "at < ?": until,
    "tenant_id = ?": tenantId,
    "user_digest = ?": userId && userDigestOf(userId),
    "assistant = ?": assistant,
  }).filter(([, value]) => value !== undefined);
  const columns = [...by.map((key) => `${expressionOf(key, db.dialect)} AS "${key}"`), ...SUMS];
  const places = by.map((_key, index) => index + 1);
  const groups = by.length > 0 ? `GROUP BY ${places} ORDER BY ${places.map((place) => `${place} NULLS LAST`)}` : "";
  const where = given.map(([condition]) => condition).join(" AND ") || "TRUE";
  const sql = `SELECT ${columns} FROM everloop_ledger WHERE ${where} ${groups} LIMIT ${limit}`;
  return db.read((queries) =>
    ledgerTable.query<UsageTotals>(
      { queries },
      sql,
      given.map(([, value]) => value),
    ),
  );
}
