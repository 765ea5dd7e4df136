// Everloop's own statements as node-postgres takes them: numbered, prepared where that pays, and with Prisma's types.
import { LRUCache } from "lru-cache";
import pg from "pg";
import { isStalePlan } from "./database-errors.js";

/** The plan for one session's rows does not depend on the values. That of a search or a list does. */
const HAS_ONE_PLAN = /^\s*INSERT |^SELECT pg_notify|\bsession_id = \?|WHERE (s\.)?id = \?/;
const PREPARED = { statements: 300, values: 80 };

const { TIMESTAMP, INT8, NUMERIC } = pg.types.builtins;
const PARSERS: Record<number, (text: string) => unknown> = {
  // Prisma's columns have no time zone, and hold UTC.
  [TIMESTAMP]: (text) => new Date(`${text.replace(" ", "T")}Z`),
  [INT8]: Number,
  [NUMERIC]: Number,
};
const types = { getTypeParser: (oid: number) => PARSERS[oid] ?? pg.types.getTypeParser(oid) } as pg.CustomTypesConfig;

function numbered(sql: string): string {
  let count = 0;
  return sql.replaceAll("?", () => `$${++count}`);
}

export class Statements {
  private readonly prepared = new Map<string, { name: string; text: string }>();
  /** So that a statement which never comes again takes no place on every connection. */
  private readonly seenOnce = new LRUCache<string, true>({ max: PREPARED.statements });
  private names = 0;

  /** A pooler may hand each transaction to a connection that has not seen the statement. */
  constructor(private readonly mayPrepare: boolean) {}

  configOf(sql: string, given: unknown[]): pg.QueryConfig {
    const values = given.map((value) => (value instanceof Date ? value.toISOString() : value));
    return { ...(this.prepared.get(sql) ?? this.meet(sql, values.length)), values, types };
  }

  /** A migration by another process leaves prepared statements that can never run again. */
  noteFailure(error: unknown): void {
    if (isStalePlan(error)) this.prepared.clear();
  }

  private meet(sql: string, values: number): { name?: string; text: string } {
    const text = numbered(sql);
    const hasRoom = values <= PREPARED.values && this.prepared.size < PREPARED.statements;
    if (!this.mayPrepare || !hasRoom || !HAS_ONE_PLAN.test(sql)) return { text };
    if (!this.seenOnce.delete(sql)) {
      this.seenOnce.set(sql, true);
      return { text };
    }
    const statement = { name: `everloop_${++this.names}`, text };
    this.prepared.set(sql, statement);
    return statement;
  }
}
