// A tool's own SQL. Its errors are the tool's, whatever their code, unless the database fails Everloop's SQL too.
import pLimit, { type LimitFunction } from "p-limit";
import type { Database } from "../../prisma/database.js";
import { looksLikeOutage } from "../../prisma/drivers/database-errors.js";
import { lendTransaction, type SqlTransaction, userSqlOn, withinTransaction } from "../../prisma/sql.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { TurnScope } from "../step/turn-scope.js";
import { runUserCode, TimedOut, type UserCode, UserCodeError } from "../step/user-code.js";

export type Write = (tx: SqlTransaction) => unknown;

/** Each try begins with a statement of Everloop's. When that works this often and the tool's does not, it is no outage. */
const TRIES = 5;
/** Below the size of PostgreSQL's pool, so that slow queries leave connections for steps, and for other users' queries. */
const QUERIES_AT_ONCE = { worker: 4, user: 2 };

const queryLines = new WeakMap<Database, { all: LimitFunction; byUser: Map<string, LimitFunction> }>();

async function inLine<T>(db: Database, userId: string, query: () => Promise<T>): Promise<T> {
  const lines = queryLines.get(db) ?? { all: pLimit(QUERIES_AT_ONCE.worker), byUser: new Map<string, LimitFunction>() };
  const own = lines.byUser.get(userId) ?? pLimit(QUERIES_AT_ONCE.user);
  queryLines.set(db, lines);
  lines.byUser.set(userId, own);
  return own(() =>
    lines.all(query).finally(() => {
      if (own.activeCount + own.pendingCount === 1) lines.byUser.delete(userId);
    }),
  );
}

/** Carries a tool's own error out of the database's code, where it could be taken for an outage. */
export class CarriedError extends EverloopError {
  constructor(cause: unknown) {
    super("INVALID_TOOL", messageOf(cause), { cause });
  }
}

/** For an error that has left the database's code. */
export function rethrowCarried(error: unknown): never {
  throw error instanceof CarriedError ? error.cause : error;
}

/** `ctx.query`. */
export function userQuery(db: Database, userId: string, signal: AbortSignal): SqlTransaction["query"] {
  return <Row>(...statement: Parameters<SqlTransaction["query"]>): Promise<Row[]> => {
    let tries = 0;
    const query = (): Promise<Row[]> =>
      // On PostgreSQL only a transaction can have a time limit of its own.
      db[db.dialect === "postgresql" ? "write" : "read"](async (queries) => {
        await lendTransaction(queries, db.dialect, LIMITS.queryMs);
        return userSqlOn(queries, db.dialect)
          .query<Row>(...statement)
          .catch((error) => {
            throw new CarriedError(error);
          });
      }).catch((error) => {
        if (!(error instanceof CarriedError)) throw error;
        if (looksLikeOutage(error.cause) && ++tries < TRIES) return query();
        throw error.cause;
      });
    return inLine(db, userId, async () => {
      signal.throwIfAborted();
      return query();
    });
  };
}

/** The callbacks that one attempt has given to `ctx.commit`. */
export class UserWrites {
  readonly callbacks: Write[] = [];
  private tries = 0;

  constructor(
    private readonly scope: TurnScope,
    private readonly code: UserCode,
  ) {}

  /**
   * Resolves to what the last callback returned.
   * @throws CarriedError when the tool is at fault.
   */
  async run({ queries, dialect }: SessionTransaction): Promise<unknown> {
    if (this.callbacks.length === 0) return undefined;
    const takeBack = await lendTransaction(queries, dialect, LIMITS.commitMs);
    const sql = userSqlOn(queries, dialect);
    const started: Promise<unknown>[] = [];
    let isOver = false;
    // A statement that the callback forgot to await must still finish, or fail, inside the transaction.
    const track = <T>(start: () => Promise<T>): Promise<T> => {
      const statement = isOver ? Promise.reject(new Error("This ctx.commit transaction has ended")) : start();
      statement.catch(() => {});
      started.push(statement);
      return statement;
    };
    const tx: SqlTransaction = {
      query: (...statement) => track(() => sql.query(...withinTransaction(statement))),
      execute: (...statement) => track(() => sql.execute(...withinTransaction(statement))),
    };
    // The tool has acted by now, so a stopping worker lets it store that.
    const code = { ...this.code, timeoutMs: LIMITS.commitMs, signal: new AbortController().signal };
    let returned: unknown;
    try {
      returned = await runUserCode(this.scope, code, async () => {
        let last: unknown;
        for (const write of this.callbacks) last = await write(tx);
        for (const statement of started) await statement;
        return last;
      }).finally(() => {
        isOver = true;
      });
    } catch (error) {
      // None may still be on its way when the transaction rolls back, or it would land in the next one.
      const failures = (await Promise.allSettled(started)).flatMap((ran) => ("reason" in ran ? [ran.reason] : []));
      const outage = failures.find(looksLikeOutage);
      if (outage && ++this.tries < TRIES) throw outage;
      const tooSlow = `A ctx.commit callback held the database for ${LIMITS.commitMs / 1000} s. It may use only its tx`;
      throw new CarriedError(error instanceof TimedOut ? new UserCodeError(tooSlow) : error);
    }
    await takeBack();
    return returned;
  }
}
