import { idSchema, refuseIfTooLarge, validate } from "../conversation/validate.js";
import type { Memory } from "../memory/index.js";
import { namesOf } from "../prisma/store/deployment.js";
import { readSession } from "../prisma/store/scope.js";
import { findSession } from "../prisma/store/sessions.js";
import { createOrLoadSession } from "../prisma/store/starting.js";
import { listWorkers, type WorkerInfo } from "../prisma/store/workers.js";
import { EverloopError } from "../protocol/errors.js";
import { workflowIdOf } from "../protocol/signals.js";
import type { UsageKey } from "../protocol/usage.js";
import {
  type ApprovalInfo,
  type ApprovalListOptions,
  type ApprovalOwner,
  countApprovals,
  describeApprovals,
} from "./approval-list.js";
import { writeArchive } from "./archive.js";
import { fromLines, type Lines } from "./archive-format.js";
import { type ClientOptions, clientOptionsSchema, Link } from "./link.js";
import { Outbox } from "./outbox.js";
import * as schedules from "./schedules.js";
import { Session } from "./session.js";
import { type ListOptions, type SessionSummary, summarizeSessions } from "./session-info.js";
import { SessionWorkflow } from "./session-workflow.js";
import { type StartOptions, startSchema } from "./start-options.js";
import { reportUsage, type UsageOptions, type UsageRow } from "./usage-report.js";
import { User } from "./user.js";
import { type Completion, type CompletionReceipt, completeCall, type SettleOptions } from "./waits.js";

function sessionIdOf(id: string): string {
  return validate(idSchema, id, "INVALID_SESSION_ID", "The session id");
}

export function sessionNotFound(id: string): EverloopError {
  return new EverloopError("SESSION_NOT_FOUND", `There is no session "${id}". Start it with an assistant first.`);
}

export class Client implements AsyncDisposable {
  /** What `onEvent` handlers and webhooks have yet to hear. */
  readonly outbox: Outbox;
  readonly #link: Link;

  constructor(link: Link) {
    this.#link = link;
    this.outbox = new Outbox(link);
  }

  /** The absolute path of Everloop's home folder. */
  get home(): string {
    return this.#link.settings.home;
  }

  /**
   * Creates a session, or loads it. A given title replaces the stored one. Given `metadata`, `templateParams` and `env` values replace the stored ones, key by key.
   * @example
   * const session = await client.startSession(assistant, "ticket-42", { userId: "ada" });
   * @throws EverloopError `SESSION_CONFLICT` when it exists with another assistant or user, or in another deployment.
   */
  async startSession(
    assistant: string | { name: string; formerNames?: string[] },
    id: string,
    options: StartOptions = {},
  ): Promise<Session> {
    const start = {
      id: sessionIdOf(id),
      assistant: validate(
        idSchema,
        typeof assistant === "object" ? assistant?.name : assistant,
        "INVALID_ARGUMENT",
        "The assistant's name",
      ),
      formerNames: typeof assistant === "object" ? assistant.formerNames : undefined,
      ...validate(startSchema, options, "INVALID_ARGUMENT", "An option of startSession"),
    };
    refuseIfTooLarge(Buffer.byteLength(JSON.stringify(start)), "The session's env with its templateParams");
    // First, so that an unreachable Temporal, or an id that another deployment has, leaves no session behind.
    const workflow = new SessionWorkflow(this.#link, start);
    await workflow.claim();
    const record = await createOrLoadSession(this.#link.db, start);
    await workflow.start();
    return new Session(this.#link, record);
  }

  /**
   * @example
   * const session = await client.getSession("ticket-42");
   * @throws EverloopError `SESSION_NOT_FOUND`
   */
  async getSession(id: string): Promise<Session> {
    const record = await readSession(this.#link.db, sessionIdOf(id), findSession);
    if (record) return new Session(this.#link, record);
    throw sessionNotFound(id);
  }

  /**
   * One page of sessions, without delegates.
   * @example
   * for (const { id, assistant } of await client.listSessions({ order: "recent" })) console.log(id, assistant);
   */
  async listSessions(options: ListOptions = {}): Promise<SessionSummary[]> {
    return summarizeSessions(this.#link.db, options);
  }

  /**
   * What model calls have used, from the ledger, which outlives the sessions.
   * @example
   * for (const { tenant, day, cost } of await client.usage({ by: ["tenant", "day"], since: "2026-05-01" })) {
   *   console.log(tenant, day, cost);
   * }
   */
  async usage<Key extends UsageKey = never>(options: UsageOptions<Key> = {}): Promise<UsageRow<Key>[]> {
    return reportUsage(this.#link.db, options);
  }

  /**
   * One page of the approvals of all sessions, oldest first.
   * @example
   * for (const { id, sessionId } of await client.listApprovals({ status: "pending" })) {
   *   await (await client.getSession(sessionId)).approve(id, { by: "night shift" });
   * }
   */
  async listApprovals(options: ApprovalListOptions = {}): Promise<ApprovalInfo[]> {
    return describeApprovals(this.#link.db, options);
  }

  /**
   * How many approvals wait for a decision, in all sessions.
   * @example
   * console.log(await client.countPendingApprovals({ tenantId: "acme" }));
   */
  async countPendingApprovals(owner: ApprovalOwner = {}): Promise<number> {
    return countApprovals(this.#link.db, owner);
  }

  /**
   * Gives a call of an external tool its result. It works with no worker up, and the first completion stands.
   * @example
   * const [call] = (await session.state()).pendingCalls;
   * if (call) await client.completeCall(call.id, { result: { paid: true } });
   * @throws EverloopError `CALL_NOT_FOUND`, or `INVALID_ARGUMENT` when the result misses the tool's `output`
   */
  async completeCall(id: string, completion: Completion, options: SettleOptions = {}): Promise<CompletionReceipt> {
    return completeCall(this.#link, id, completion, options);
  }

  /**
   * Creates a session from the lines of `session.export()`, under its old id or a new one. All or nothing.
   * @example
   * const copy = await client.importSession(session.export(), { id: "ticket-42-copy" });
   * @throws EverloopError `INVALID_HISTORY` or `SESSION_CONFLICT`
   */
  async importSession(lines: Lines, { id }: { id?: string } = {}): Promise<Session> {
    return new Session(this.#link, await writeArchive(this.#link.db, fromLines(lines), id == null ? {} : { id }));
  }

  /**
   * Sends a message at every occurrence of `cron`. Calling it again replaces the definition, so it is safe at every
   * start of your program: a pause stays, and so does an occurrence that is overdue.
   * @example
   * await client.schedule("briefing", { cron: "0 7 * * MON-FRI", timeZone: "Europe/Paris", assistant, text: "Brief me." });
   * @throws EverloopError `INVALID_ARGUMENT`, or `SESSION_CONFLICT` as `startSession` does
   */
  async schedule(id: string, options: schedules.ScheduleOptions): Promise<schedules.ScheduleInfo> {
    return schedules.putSchedule(this.#link, id, options, (...start) => this.startSession(...start));
  }

  /**
   * Changes a part of a schedule, and keeps the rest, such as its `env`.
   * @example
   * await client.updateSchedule("briefing", { cron: "30 6 * * *" });
   * @throws EverloopError `SCHEDULE_NOT_FOUND`
   */
  async updateSchedule(id: string, changes: schedules.ScheduleChanges): Promise<schedules.ScheduleInfo> {
    return this.schedule(id, await schedules.optionsAfter(this.#link, id, changes));
  }

  /**
   * Ends a schedule, and resolves to whether there was one. Its sessions stay, and a run that has started goes on.
   * @example
   * await client.unschedule("briefing");
   */
  async unschedule(id: string): Promise<boolean> {
    return schedules.endSchedules(this.#link, { id });
  }

  /**
   * Schedules and repeating reminders, by id.
   * @example
   * for (const { id, nextAt, lastRun } of await client.listSchedules()) console.log(id, nextAt, lastRun?.status);
   */
  async listSchedules(options: schedules.ScheduleListOptions = {}): Promise<schedules.ScheduleInfo[]> {
    return schedules.listSchedules(this.#link, options);
  }

  /** @throws EverloopError `SCHEDULE_NOT_FOUND` */
  async getSchedule(id: string): Promise<schedules.ScheduleInfo> {
    return schedules.getSchedule(this.#link, id);
  }

  /** No run starts once this has resolved. @throws EverloopError `SCHEDULE_NOT_FOUND` */
  async pauseSchedule(id: string): Promise<schedules.ScheduleInfo> {
    return schedules.setPaused(this.#link, id, true);
  }

  /** Goes on with the next occurrence from now. @throws EverloopError `SCHEDULE_NOT_FOUND` */
  async resumeSchedule(id: string): Promise<schedules.ScheduleInfo> {
    return schedules.setPaused(this.#link, id, false);
  }

  /**
   * Starts a run now, even if the schedule is paused or its last run goes on.
   * @example
   * const { sessionId, turnId } = await client.triggerSchedule("briefing");
   * console.log((await (await client.getSession(sessionId)).turn(turnId).result()).response);
   * @throws EverloopError `SCHEDULE_NOT_FOUND`
   */
  async triggerSchedule(id: string): Promise<{ sessionId: string; turnId: string }> {
    return schedules.triggerSchedule(this.#link, id);
  }

  /**
   * @example
   * const matches = await client.memory("ada").search("Where does she live?");
   */
  memory(userId: string): Memory {
    return this.#link.memory.forUser(userId);
  }

  /**
   * Everything about one person.
   * @example
   * await client.user("ada").erase();
   */
  user(id: string): User {
    return new User(this.#link, validate(idSchema, id, "INVALID_ARGUMENT", "The user id"));
  }

  /** The workers on this task queue that have reported in the last 20 s. */
  async workers(): Promise<WorkerInfo[]> {
    return listWorkers(this.#link.db, this.#link.settings.taskQueue);
  }

  /**
   * The name that an assistant has now: the given one, unless it is among an assistant's `formerNames`.
   * @example
   * console.log(await client.currentName(session.assistant));
   */
  async currentName(assistant: string): Promise<string> {
    const name = validate(idSchema, assistant, "INVALID_ARGUMENT", "The assistant's name");
    return (await this.#link.db.read((queries) => namesOf({ queries }, name))).at(-1) ?? name;
  }

  /** The address of Temporal's UI, or of a session's workflow in it. `undefined` for a server whose UI is unknown. */
  async temporalUiUrl(sessionId?: string): Promise<string | undefined> {
    const { uiUrl, namespace } = await this.#link.temporal();
    if (!uiUrl || sessionId === undefined) return uiUrl;
    return `${uiUrl}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(workflowIdOf(sessionId))}`;
  }

  /** Ends this process's waits and connections. Sessions go on. */
  close(): Promise<void> {
    return this.#link.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/**
 * A client with no worker. It needs the workers' database and Temporal, which it reaches on first use.
 * @example
 * await using client = await connect({ databaseUrl: "postgres://localhost:5432/everloop" });
 * const session = await client.getSession("ticket-42");
 */
export async function connect(options: ClientOptions = {}): Promise<Client> {
  return new Client(
    await Link.open(validate(clientOptionsSchema, options, "INVALID_SETTINGS", "An option of connect")),
  );
}
