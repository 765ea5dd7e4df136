import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { CompletionReceipt, Delivery, ScheduleInfo, SendOptions, Session, Turn } from "../../client/index.js";
import { EverloopError } from "../../protocol/errors.js";
import type { SessionEvent } from "../../protocol/events.js";
import { BACKGROUND_ID_PREFIX, workflowIdOf } from "../../protocol/signals.js";
import type { Link } from "../internals.js";
import { Client, findSession, idempotencyKeyOf, listDelegates, listDueWork, readSession } from "../internals.js";
import { readEvidence, type SessionEvidence } from "./evidence.js";

const POLL_MS = 50;

interface Followed {
  accepted: string[];
  live: SessionEvent[];
  isErased: boolean;
}

/** A client that remembers which messages and completions were accepted, and reads each session's events as they happen. */
export class Witness extends Client {
  /** The value of each secret that a message has brought. */
  readonly secrets: string[] = [];
  readonly #completed: string[] = [];
  readonly #link: Link;
  readonly #runId: string;
  readonly #sessions = new Map<string, Followed>();
  readonly #results: Promise<unknown>[] = [];
  readonly #stopped = new AbortController();

  constructor(link: Link, runId: string) {
    super(link);
    [this.#link, this.#runId] = [link, runId];
    setMaxListeners(0, this.#stopped.signal);
  }

  override async startSession(...args: Parameters<Client["startSession"]>): Promise<Session> {
    if (!String(args[1]).includes(this.#runId)) {
      const message = `The session id "${args[1]}" would be the same in every run. Use the scenario's id, or text that contains it.`;
      throw new EverloopError("INVALID_SESSION_ID", message);
    }
    return this.#watch(await super.startSession(...args));
  }

  override async schedule(...args: Parameters<Client["schedule"]>): Promise<ScheduleInfo> {
    if (String(args[0]).includes(this.#runId)) return super.schedule(...args);
    const message = `The schedule id "${args[0]}" would be the same in every run. Use the scenario's id, or text that contains it.`;
    throw new EverloopError("INVALID_ARGUMENT", message);
  }

  /** Stops every schedule, or the run would never end, and follows the last run of each. */
  async stopSchedules(): Promise<void> {
    for (const { id, paused } of await this.listSchedules()) {
      const run = paused ? undefined : (await this.pauseSchedule(id)).lastRun;
      if (run) await this.getSession(run.sessionId);
    }
  }

  override async getSession(id: string): Promise<Session> {
    return this.#watch(await super.getSession(id));
  }

  override async importSession(...args: Parameters<Client["importSession"]>): Promise<Session> {
    return this.#watch(await super.importSession(...args));
  }

  override async completeCall(...args: Parameters<Client["completeCall"]>): Promise<CompletionReceipt> {
    const receipt = await super.completeCall(...args);
    if (receipt.accepted) this.#completed.push(args[0]);
    return receipt;
  }

  /** Stops watching. The link stays open for the next run. */
  override async close(): Promise<void> {
    this.#stopped.abort();
  }

  /** Waits until every message has its result, and no step or delivery is left to run or to retry. */
  async untilQuiet(): Promise<void> {
    await Promise.all(this.#results);
    // A session that ends its work may give some to one that has been looked at already.
    while (await this.#isAnyBusy()) await this.#pause();
  }

  async evidence(): Promise<SessionEvidence[]> {
    const all: SessionEvidence[] = [];
    for (const [id, followed] of this.#sessions) {
      const stored = await readEvidence(this.#link.db, id);
      if (!stored) continue;
      const last = stored.events.at(-1)?.cursor ?? 0;
      while (!followed.isErased && (followed.live.at(-1)?.cursor ?? 0) < last) await this.#pause();
      // The read above may hold events that came after the session seemed quiet.
      while (await this.#hasDeliveries(id)) await this.#pause();
      const subscribers = stored.record.parentId ? [] : await this.#subscribersOf(id, "failed");
      const own = stored.steps.map((step) => idempotencyKeyOf(stored.record, step));
      // A receipt has the id of its background call, whose own session holds the result.
      const completed = this.#completed.filter(
        (call) => own.includes(call) && (stored.record.background || !this.#sessions.has(BACKGROUND_ID_PREFIX + call)),
      );
      if (!followed.isErased)
        all.push({
          ...stored,
          accepted: followed.accepted,
          liveEvents: followed.live,
          completed,
          subscribers: subscribers.map(({ deliveries, ...subscriber }) => ({ ...subscriber, failed: deliveries })),
        });
    }
    return all;
  }

  async #subscribersOf(
    sessionId: string,
    status: Delivery["status"],
  ): Promise<{ name: string; types: string[]; deliveries: Delivery[] }[]> {
    return Promise.all(
      (await this.outbox.subscribers()).map(async ({ name, events }) => ({
        name,
        types: events,
        deliveries: await this.outbox.backlog(name, { sessionId, status }),
      })),
    );
  }

  async #hasDeliveries(sessionId: string): Promise<boolean> {
    return (await this.#subscribersOf(sessionId, "pending")).some(({ deliveries }) => deliveries.length > 0);
  }

  async #isAnyBusy(): Promise<boolean> {
    for (const id of [...this.#sessions.keys()]) {
      for (const { sessionId } of await readSession(this.#link.db, id, (scope) => listDelegates(scope))) {
        if (!this.#sessions.has(sessionId)) await this.getSession(sessionId);
      }
    }
    // Newest first: a background call leaves work for the session that made it.
    for (const id of [...this.#sessions.keys()].reverse()) {
      if ((await this.#hasDueWork(id)) || (await this.#isBusy(id)) || (await this.#hasDeliveries(id))) return true;
    }
    return false;
  }

  /** Nobody awaits a background call, so after a termination only the sweep starts its workflow again. */
  #hasDueWork(sessionId: string): Promise<boolean> {
    return readSession(this.#link.db, sessionId, async (scope) => {
      const session = await findSession(scope);
      const work = session ? await listDueWork(scope, session) : [];
      return work.some(({ kind, at }) => kind !== "memory" && at <= Date.now());
    });
  }

  #pause(): Promise<void> {
    return delay(POLL_MS, undefined, { signal: this.#stopped.signal });
  }

  async #isBusy(sessionId: string): Promise<boolean> {
    const temporal = await this.#link.temporal();
    try {
      const { raw, status } = await temporal.call((client) =>
        client.workflow.getHandle(workflowIdOf(sessionId)).describe(),
      );
      return status.name === "RUNNING" && Boolean(raw.pendingWorkflowTask || raw.pendingActivities?.length);
    } catch (error) {
      return !(error instanceof Error && error.name === "WorkflowNotFoundError");
    }
  }

  #watch(session: Session): Session {
    const followed = this.#sessions.get(session.id) ?? this.#follow(session);
    const [send, fork] = [session.send.bind(session), session.fork.bind(session)];
    session.fork = async (...args) => this.#watch(await fork(...args));
    const edit = session.edit.bind(session);
    const accept = async <Sent extends Turn>(
      options: SendOptions | undefined,
      sending: Promise<Sent>,
    ): Promise<Sent> => {
      this.secrets.push(...Object.values(options?.secrets ?? {}));
      const turn = await sending;
      if (!followed.accepted.includes(turn.id)) followed.accepted.push(turn.id);
      // A failure is read from the turn's row later.
      this.#results.push(turn.result({ signal: this.#stopped.signal }).catch(() => {}));
      return turn;
    };
    session.send = (message, options) => accept(options, send(message, options));
    session.edit = (turnId, message, options) => accept(options, edit(turnId, message, options));
    return session;
  }

  #follow(session: Session): Followed {
    const followed: Followed = { accepted: [], live: [], isErased: false };
    this.#sessions.set(session.id, followed);
    const read = async (): Promise<void> => {
      for await (const event of session.events({ signal: this.#stopped.signal })) {
        if (event.type === "delegate.started" || event.type === "background.started")
          await this.getSession(event.sessionId);
        followed.live.push(event);
      }
    };
    read().catch((error) => {
      followed.isErased = error instanceof EverloopError && error.code === "SESSION_ERASED";
    });
    return followed;
  }
}
