import { EverloopError, hasCode } from "../../protocol/errors.js";

interface DriverError {
  code?: unknown;
  originalCode?: unknown;
  kind?: unknown;
  message?: unknown;
  originalMessage?: unknown;
  cause?: unknown;
  meta?: { driverAdapterError?: unknown };
}

/** Prisma wraps the adapter's error, which wraps the driver's. */
function layersOf(error: unknown): DriverError[] {
  if (typeof error !== "object" || error === null) return [];
  const layer: DriverError = error;
  return [layer, ...layersOf(layer.meta?.driverAdapterError ?? layer.cause)];
}

const LOCKED = /^(SQLITE_BUSY|SQLITE_LOCKED|SQLITE_PROTOCOL|40001$|40P01$|55P03$|P2034$)/;
const READ_ONLY = /^(SQLITE_READONLY|25006$|EROFS$|EACCES$)/;
const UNAVAILABLE =
  /^(SQLITE_(CANTOPEN|IOERR|FULL|NOTADB|CORRUPT)|(08|28|53|57P|58|3D)\w{2,3}$|25P03$|P10\d\d$|P202[48]$|ERR_(SSL|TLS)_|E(CONN|NOTFOUND|PIPE|TIMEDOUT|HOSTUNREACH|NETUNREACH|AI_AGAIN|NOTDIR|EXIST)|DatabaseNotReachable|ConnectionClosed|SocketTimeout|TlsConnectionError)/;
/** node-postgres gives these no code. */
const CONNECTION_LOST = [
  "Connection terminated",
  "Client has encountered a connection error and is not queryable",
  "Client was closed and is not queryable",
  "timeout exceeded when trying to connect",
  "timeout expired",
  "Query read timeout",
  "SASL: ",
  "The server does not support SSL connections",
  "There was an error establishing an SSL connection",
];

/** PostgreSQL's answer to a prepared statement that was dropped, or whose table has gained a column. Like a lock, it passes. */
export function isStalePlan(error: unknown): boolean {
  const routine = (error as { routine?: unknown } | undefined)?.routine;
  return routine === "RevalidateCachedQuery" || routine === "FetchPreparedStatement";
}

/** Gives a fault of the database itself a code and a remedy. Any other error is returned as it is. */
export function explainDatabaseError(cause: unknown, location: string): unknown {
  if (cause instanceof EverloopError) return cause;
  const layers = layersOf(cause);
  const codes = layers.flatMap((layer) => [layer.code, layer.originalCode, layer.kind]).map(String);
  const matches = (pattern: RegExp): boolean => codes.some((code) => pattern.test(code));
  const innermost = layers.at(-1);
  const detail = String(innermost?.originalMessage || innermost?.message || innermost?.kind || innermost?.code).trim();

  if (matches(LOCKED) || isStalePlan(cause)) {
    const message = `The database at ${location} is locked. End the transaction that another program holds open, such as a sqlite3 shell, and try again.`;
    return new EverloopError("DATABASE_LOCKED", message, { cause });
  }
  if (matches(READ_ONLY)) {
    const message = `The database at ${location} is read-only. Give this user write access to it and its folder, or set EVERLOOP_DATABASE_URL to another.`;
    return new EverloopError("DATABASE_READ_ONLY", message, { cause });
  }
  // What the database itself answers has a code, and its text may quote a statement or a value.
  const isAnswer = Boolean(innermost?.originalCode ?? innermost?.code);
  if (matches(UNAVAILABLE) || (!isAnswer && CONNECTION_LOST.some((start) => detail.startsWith(start)))) {
    const message = `The database at ${location} cannot be used (${detail}). Check that it is there, running and not full, and that EVERLOOP_DATABASE_URL or EVERLOOP_HOME is right.`;
    return new EverloopError("DATABASE_UNAVAILABLE", message, { cause });
  }
  return cause;
}

/** Whether the same work may succeed once the database is back. */
export function isDatabaseOutage(error: unknown): boolean {
  return hasCode(error, "DATABASE_LOCKED", "DATABASE_READ_ONLY", "DATABASE_UNAVAILABLE");
}

/** Whether a driver's error has a code that an outage would give it. A statement can bring about most of them too. */
export function looksLikeOutage(error: unknown): boolean {
  return isDatabaseOutage(explainDatabaseError(error, ""));
}
