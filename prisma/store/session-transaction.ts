import { addUsage } from "../../conversation/usage.js";
import type { SessionKey } from "../../protocol/decisions.js";
import type { EventBody } from "../../protocol/events.js";
import { BACKGROUND_ID_PREFIX } from "../../protocol/signals.js";
import type { Usage } from "../../protocol/usage.js";
import type { Database } from "../database.js";
import type { Change, Dialect, Queries } from "../drivers/driver.js";
import { markEvents } from "../outbox/lines.js";
import type { NewEvent, SessionRecord } from "../records.js";
import { insertEvents } from "./events.js";
import type { Scope } from "./scope.js";
import { statusAfter } from "./session-status.js";
import { insertSession, lockSession, type NewSession, SWEEP_SOON, sessionTable } from "./sessions.js";
import { findTurn, isOpen, TASK, type TurnRecord, updateTurn } from "./turns.js";

const MID_TURN = /^(turn\.started|(text|reasoning|model|tool|memory)\.)/;
/** How far `updatedAt` may lag while a turn runs. Moving it rewrites every index by which sessions are listed. */
const UPDATED_AT_LAG_MS = 1000;

/** A transaction that holds the lock on one session. Its events and counters are written when it ends. */
export class SessionTransaction implements Scope {
  readonly sessionId: string;
  readonly changes: Partial<SessionRecord> = {};
  readonly events: NewEvent[] = [];
  readonly parentWork: Work<void>[] = [];
  spent: Usage | undefined;
  private readonly firstCursor: number;

  constructor(
    readonly queries: Queries,
    readonly dialect: Dialect,
    readonly session: SessionRecord,
    /** When the transaction began, by the database's clock. */
    readonly now: Date,
  ) {
    this.sessionId = session.id;
    this.firstCursor = session.cursor;
  }

  /** What readers are told. */
  get change(): Change {
    const { sessionId, firstCursor, events } = this;
    const { cursor } = this.session;
    const isMidTurn = cursor - firstCursor === events.length && events.every(({ body }) => MID_TURN.test(body.type));
    return { sessionId, cursor, midTurnFrom: isMidTurn ? firstCursor : undefined };
  }

  update(changes: Partial<SessionRecord>): void {
    Object.assign(this.session, changes);
    Object.assign(this.changes, changes);
  }

  /** Moves the cursor on, which wakes the session's readers. */
  advance(): number {
    this.update({ cursor: this.session.cursor + 1 });
    return this.session.cursor;
  }

  emit(turnId: string, body: EventBody, inResponseAt?: number): void {
    this.events.push({ sessionId: this.sessionId, cursor: this.advance(), turnId, body, inResponseAt });
  }

  /** Has `work` run on the session above this one, later in the same transaction, unless its turn was taken back. */
  alsoInParent(work: Work<void>): void {
    this.parentWork.push(work);
    this.advance();
  }

  /** Has `work` run on the session at the top of the chain: now if this is it, and else as `alsoInParent` does. */
  async inRoot(work: Work<void>): Promise<void> {
    if (this.session.parentId === null) await work(this);
    else this.alsoInParent((parent) => parent.inRoot(work));
  }

  /** Sets aside places at the end of the transcript, and returns the first. */
  reserve(count: number): number {
    const first = this.session.nextPosition;
    this.update({ nextPosition: first + count });
    return first;
  }

  /** Counts tokens for the turn, the session and every session that delegated to it. */
  async spend(turn: TurnRecord | undefined, usage: Usage, alsoChange: Partial<TurnRecord> = {}): Promise<void> {
    this.spent = this.spent ? addUsage(this.spent, usage) : usage;
    this.update({ usage: addUsage(this.session.usage, usage) });
    if (turn) await updateTurn(this, turn, { ...alsoChange, usage: addUsage(turn.usage, usage) });
  }
}

function seenFromParent({ id: sessionId, background }: SessionRecord, { turnId, body }: NewEvent): EventBody[] {
  // Whoever writes to a delegate after its task has a conversation of their own with it.
  if (turnId !== TASK || /^(text\.|reasoning\.|memory\.recalled)/.test(body.type)) return [];
  if (background && (body.type === "turn.finished" || body.type === "turn.failed")) {
    const outcome = body.type === "turn.finished" ? body.outcome : "failed";
    return [{ type: "background.finished", call: { id: sessionId.slice(BACKGROUND_ID_PREFIX.length) }, outcome }];
  }
  return /^(approval\.|call\.|delegate\.progressed)/.test(body.type)
    ? [body]
    : [{ type: "delegate.progressed", sessionId, event: body }];
}

/** Every lock is taken from child to parent, so delegates cannot deadlock. */
async function reportToParent(child: SessionTransaction, parent: SessionTransaction, turnId: string): Promise<void> {
  for (const body of child.events.flatMap((event) => seenFromParent(child.session, event))) parent.emit(turnId, body);
  if (!child.spent && child.parentWork.length === 0) return;
  const turn = await findTurn(parent, turnId);
  for (const work of turn?.takenBack == null ? child.parentWork : []) await work(parent);
  // A turn that has ended stays as its caller saw it. The session still pays.
  if (child.spent) await parent.spend(turn && isOpen(turn) ? turn : undefined, child.spent);
}

type Work<T> = (tx: SessionTransaction) => Promise<T>;
type Lock = Pick<SessionKey, "sessionId"> & Partial<SessionKey>;

/** Runs `work` in a transaction of its own, under the session's lock. */
class Write {
  readonly changed: SessionTransaction[] = [];
  readonly subscribers: string[] = [];

  constructor(
    private readonly db: Database,
    private readonly queries: Queries,
  ) {}

  async run<T>({ sessionId, incarnation }: Lock, work: Work<T>, onLocking?: (scope: Scope) => void): Promise<T> {
    const { db, queries } = this;
    const where = { id: sessionId, incarnation };
    const [scope, now] = [{ queries, dialect: db.dialect, sessionId }, db.now()];
    const locking = lockSession(scope, incarnation);
    onLocking?.(scope);
    const { subscribedTypes, session } = await locking;

    const tx = new SessionTransaction(queries, db.dialect, session, now);
    const result = await work(tx);
    const hasChanges = Object.keys(tx.changes).length > 0;
    const status = statusAfter(session, tx.changes, tx.events);
    const isFresh = session.status === "running" && now.getTime() - session.updatedAt.getTime() < UPDATED_AT_LAG_MS;
    if (!isFresh || status || tx.change.midTurnFrom === undefined) tx.update({ updatedAt: now });
    if (!hasChanges) {
      if (tx.changes.updatedAt) await sessionTable.update(tx, where, tx.changes);
      return result;
    }

    // Only when it differs: an index entry that stays costs the update nothing.
    if (session.sweepAt?.getTime() !== SWEEP_SOON.getTime()) tx.update({ sweepAt: SWEEP_SOON });
    if (!session.awakeSince && session.parentId === null) tx.update({ awakeSince: tx.now });
    if (!session.eventsSince && tx.events.length > 0) tx.update({ eventsSince: tx.now });
    await sessionTable.update(tx, where, { ...tx.changes, status });
    await insertEvents(tx, tx.events);
    await db.changes.announce(queries, [tx.change]);
    this.changed.push(tx);
    const { parentId, parentTurnId } = tx.session;
    if (parentId && parentTurnId) {
      await this.run({ sessionId: parentId }, (parent) => reportToParent(tx, parent, parentTurnId));
    }
    // The events of a delegate's task are marked where they arrive, at the top of the chain, so that each is heard once.
    const own = tx.events.filter(({ turnId }) => !parentId || turnId !== TASK);
    this.subscribers.push(...(await markEvents(tx, own, subscribedTypes)));
    return result;
  }
}

/**
 * The one way to change a session. `work` may run again if the database was locked.
 * @throws EverloopError `SESSION_ERASED` when the session is gone, or is a later one with the same id.
 */
export function writeSession<T>(db: Database, key: Lock, work: Work<T>): Promise<T> {
  return commit(db, (write) => write.run(key, work));
}

/** Like `writeSession`, for `work` that begins by reading. `read` runs under the lock, and shares its round trip. */
export function writeSessionAfter<Rows, T>(
  db: Database,
  key: Lock,
  read: (scope: Scope) => Promise<Rows>,
  work: (tx: SessionTransaction, rows: Rows) => Promise<T>,
): Promise<T> {
  return commit(db, (write) => {
    let rows: Promise<Rows>;
    const begin = (scope: Scope): void => {
      rows = read(scope);
      // Nobody awaits it if the lock fails.
      rows.catch(() => {});
    };
    return write.run(key, async (tx) => work(tx, await rows), begin);
  });
}

/** Like `writeSession`, for a session with a random id that is created only if `work` succeeds. */
export function writeNewSession<T>(db: Database, fields: NewSession, work: Work<T>): Promise<T> {
  return commit(db, async (write, queries) => {
    await insertSession({ queries, dialect: db.dialect, sessionId: fields.id }, fields);
    return write.run({ sessionId: fields.id }, work);
  });
}

async function commit<T>(db: Database, work: (write: Write, queries: Queries) => Promise<T>): Promise<T> {
  const { result, changed, subscribers } = await db.write(async (queries) => {
    const write = new Write(db, queries);
    return { result: await work(write, queries), changed: write.changed, subscribers: write.subscribers };
  });
  for (const { session, events, change } of changed) {
    db.changes.committed(change);
    db.observer?.(session, events);
  }
  for (const subscriber of subscribers) db.onMarked?.(subscriber);
  return result;
}
