import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { Delivery, Session } from "../../client/index.js";
import { EverloopError } from "../../protocol/errors.js";
import type { SessionEvent } from "../../protocol/events.js";
import { workflowIdOf } from "../../protocol/signals.js";
import type { Link } from "../internals.js";
import { Client } from "../internals.js";
import { readEvidence, type SessionEvidence } from "./evidence.js";

const POLL_MS = 50;

interface Followed {
  accepted: string[];
  live: SessionEvent[];
  isErased: boolean;
}

/** A client that remembers which messages were accepted, and reads each session's events as they happen. */
export class Witness extends Client {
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

  override async getSession(id: string): Promise<Session> {
    return this.#watch(await super.getSession(id));
  }

  override async importSession(...args: Parameters<Client["importSession"]>): Promise<Session> {
    return this.#watch(await super.importSession(...args));
  }

  /** Stops watching. The link stays open for the next run. */
  override async close(): Promise<void> {
    this.#stopped.abort();
  }

  /** Waits until every message has its result, and no step or handler is left to run or to retry. */
  async untilQuiet(): Promise<void> {
    await Promise.all(this.#results);
    for (const id of this.#sessions.keys())
      while ((await this.#isBusy(id)) || (await this.#backlogOf(id, "pending")).length > 0) await this.#pause();
  }

  async evidence(): Promise<SessionEvidence[]> {
    const all: SessionEvidence[] = [];
    const types = (await this.outbox.subscribers()).flatMap(({ events }) => events);
    for (const [id, followed] of this.#sessions) {
      const stored = await readEvidence(this.#link.db, id);
      if (!stored) continue;
      const last = stored.events.at(-1)?.cursor ?? 0;
      while (!followed.isErased && (followed.live.at(-1)?.cursor ?? 0) < last) await this.#pause();
      // The read above may hold events that came after the session seemed quiet.
      while ((await this.#backlogOf(id, "pending")).length > 0) await this.#pause();
      const handled = { types: stored.record.parentId ? [] : types, failed: await this.#backlogOf(id, "failed") };
      if (!followed.isErased) all.push({ ...stored, accepted: followed.accepted, liveEvents: followed.live, handled });
    }
    return all;
  }

  async #backlogOf(sessionId: string, status: Delivery["status"]): Promise<Delivery[]> {
    const [handlers] = await this.outbox.subscribers();
    return handlers ? this.outbox.backlog(handlers.name, { sessionId, status }) : [];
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
    session.send = async (message, options) => {
      const turn = await send(message, options);
      if (!followed.accepted.includes(turn.id)) followed.accepted.push(turn.id);
      // A failure is read from the turn's row later.
      this.#results.push(turn.result({ signal: this.#stopped.signal }).catch(() => {}));
      return turn;
    };
    return session;
  }

  #follow(session: Session): Followed {
    const followed: Followed = { accepted: [], live: [], isErased: false };
    this.#sessions.set(session.id, followed);
    const read = async (): Promise<void> => {
      for await (const event of session.events({ signal: this.#stopped.signal })) {
        if (event.type === "delegate.started") await this.getSession(event.sessionId);
        followed.live.push(event);
      }
    };
    read().catch((error) => {
      followed.isErased = error instanceof EverloopError && error.code === "SESSION_ERASED";
    });
    return followed;
  }
}
