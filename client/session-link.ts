import type { SessionRecord } from "../prisma/records.js";
import { readSession, type Scope } from "../prisma/store/scope.js";
import { type SessionTransaction, writeSession } from "../prisma/store/session-transaction.js";
import { keyOf, requireSession } from "../prisma/store/sessions.js";
import { findTurn, type TurnRecord } from "../prisma/store/turns.js";
import type { SessionKey } from "../protocol/decisions.js";
import { EverloopError, hasCode } from "../protocol/errors.js";
import type { Link } from "./link.js";
import { SessionWorkflow } from "./session-workflow.js";

export function turnNotFound(id: string): EverloopError {
  return new EverloopError("TURN_NOT_FOUND", `This session has no turn "${id}". Use the id that send returned.`);
}

export async function requireTurn(scope: Scope, id: string): Promise<TurnRecord> {
  const turn = await findTurn(scope, id);
  if (!turn) throw turnNotFound(id);
  return turn;
}

/** For a steer, the turn that it joined. */
export async function requireHost(scope: Scope, id: string): Promise<TurnRecord> {
  const turn = await requireTurn(scope, id);
  return turn.joinedTurnId === null ? turn : requireTurn(scope, turn.joinedTurnId);
}

/** Each `Session`'s link, for the parts of this package that read more than a handle shows. */
export const sessionLinks = new WeakMap<object, SessionLink>();

/** One session's rows and workflow, shared by its handle and those of its turns. */
export class SessionLink {
  readonly key: SessionKey;
  readonly workflow: SessionWorkflow;
  private lastInLine: Promise<unknown> | undefined;

  constructor(
    readonly link: Link,
    record: SessionRecord,
  ) {
    this.key = keyOf(record);
    this.workflow = new SessionWorkflow(link, record);
  }

  /** @throws EverloopError `SESSION_ERASED` */
  async read<T>(work: (scope: Scope, session: SessionRecord) => Promise<T>): Promise<T> {
    const { sessionId, incarnation } = this.key;
    return readSession(this.link.db, sessionId, async (scope) => work(scope, await requireSession(scope, incarnation)));
  }

  async write<T>(work: (tx: SessionTransaction) => Promise<T>): Promise<T> {
    return writeSession(this.link.db, this.key, work);
  }

  /** Calls that nobody awaited still reach the session in the order in which they were made. */
  inOrder<T>(work: () => Promise<T>): Promise<T> {
    const result = (this.lastInLine ?? Promise.resolve()).then(work, (error) => {
      // Those behind would each wait just as long for the same answer.
      if (hasCode(error, "TEMPORAL_UNAVAILABLE", "DATABASE_LOCKED")) throw error;
      return work();
    });
    this.lastInLine = result;
    const leave = (): void => {
      if (this.lastInLine === result) this.lastInLine = undefined;
    };
    result.then(leave, leave);
    return result;
  }
}
