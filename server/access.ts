// Who is calling, and what they may reach. Routes get a `Caller`, and reach sessions and memory only through it.

import { z } from "zod";
import { sessionNotFound } from "../client/client.js";
import type {
  ApprovalInfo,
  ApprovalListOptions,
  Client,
  Completion,
  CompletionReceipt,
  ListOptions,
  Memory,
  Outbox,
  ScheduleInfo,
  ScheduleListOptions,
  SendOptions,
  Session,
  SessionSummary,
  WorkerInfo,
} from "../client/index.js";
import { scheduleNotFound } from "../client/schedules.js";
import { secretsSchema } from "../client/secret-box.js";
import { randomId } from "../conversation/ids.js";
import { describeIssues, idSchema } from "../conversation/validate.js";
import { EverloopError } from "../protocol/errors.js";

/** `true` admits a caller to everything. An object confines them to one user's sessions and memory. */
export type Access =
  | boolean
  | null
  | undefined
  | {
      userId: string;
      /** The assistants whose sessions they may start, message, retry or fork. Default: all. */
      assistants?: string[];
      /** Given to the turn that this request sends or retries, as `ctx.secrets`. */
      secrets?: Record<string, string>;
    };

/** Runs before every `/v1` request. `false`, `null` and `undefined` answer 401. It must not read the body. */
export type Authorize = (request: Request) => Access | Promise<Access>;

const confinementSchema = z.strictObject({
  userId: idSchema,
  assistants: z.array(z.string()).optional(),
  secrets: secretsSchema.optional(),
});

export class Caller {
  private constructor(
    private readonly client: Client,
    /** Set when the caller is confined. */
    readonly userId?: string,
    private readonly assistants?: string[],
    readonly secrets?: Record<string, string>,
  ) {}

  /** @throws EverloopError `UNAUTHORIZED` */
  static admit(client: Client, access: Access): Caller {
    if (access === true) return new Caller(client);
    if (!access) {
      throw new EverloopError("UNAUTHORIZED", 'The token is missing or wrong. Send "Authorization: Bearer <token>".');
    }
    // A slip such as { userId: undefined } must not open everything.
    const { data, error } = confinementSchema.safeParse(access);
    if (error) throw new TypeError(`authorize must return a boolean or { userId }. ${describeIssues(error)}.`);
    return new Caller(client, data.userId, data.assistants, data.secrets);
  }

  /** Another user's session is answered exactly like one that does not exist. */
  async session(id: string): Promise<Session> {
    const session = await this.client.getSession(id);
    if (this.userId !== undefined && session.userId !== this.userId) throw sessionNotFound(id);
    return session;
  }

  /** For giving it work. A caller owns their delegates' sessions, but may not be allowed those assistants. */
  async usableSession(id: string): Promise<Session> {
    return this.usable(await this.session(id));
  }

  /** For what only staff may do to a conversation. */
  async operatedSession(id: string): Promise<Session> {
    const session = await this.session(id);
    if (this.userId === undefined) return session;
    throw new EverloopError(
      "FORBIDDEN",
      "Only an operator can take over a session or hand it on. Use the server's token.",
    );
  }

  /** What goes with every message that this caller sends. An operator's leave the user's list of assistants as it is. */
  get sendOptions(): Pick<SendOptions, "secrets" | "handOffTo"> {
    return { secrets: this.secrets, handOffTo: this.userId === undefined ? undefined : (this.assistants ?? "any") };
  }

  /** Without `id`, it gets a random one. */
  async startSession(assistant: string, id: string | undefined, userId: string | undefined): Promise<Session> {
    this.requireUseOf(assistant);
    const options = { userId: this.own(userId), idChosenByUser: this.isChosenByUser(id) };
    // It may have been handed over since it was made.
    return this.usable(await this.client.startSession(assistant, id ?? randomId(), options));
  }

  async fork(id: string, newId: string | undefined, afterTurn: string | undefined): Promise<Session> {
    const session = await this.usableSession(id);
    return session.fork(newId ?? randomId(), { afterTurn, idChosenByUser: this.isChosenByUser(newId) });
  }

  async listSessions(options: ListOptions): Promise<SessionSummary[]> {
    return this.client.listSessions({ ...options, userId: this.own(options.userId) });
  }

  async listApprovals(options: ApprovalListOptions): Promise<ApprovalInfo[]> {
    return this.client.listApprovals({ ...options, userId: this.own(options.userId) });
  }

  async completeCall(id: string, completion: Completion, by: string | undefined): Promise<CompletionReceipt> {
    return this.client.completeCall(id, completion, { by, asUser: this.userId });
  }

  async listSchedules(options: ScheduleListOptions): Promise<ScheduleInfo[]> {
    return this.client.listSchedules({ ...options, userId: this.own(options.userId) });
  }

  /** Another user's schedule is answered exactly like one that does not exist. */
  async schedule(id: string): Promise<ScheduleInfo> {
    const schedule = await this.client.getSchedule(id);
    if (this.userId !== undefined && schedule.userId !== this.userId) throw scheduleNotFound(id);
    return schedule;
  }

  /** For making schedules and starting their runs, which would be a way around a caller's limits. */
  scheduler(): Pick<Client, "schedule" | "triggerSchedule"> {
    if (this.userId === undefined) return this.client;
    throw new EverloopError("FORBIDDEN", "Only an operator can make or trigger a schedule. Use the server's token.");
  }

  /** For stopping and resuming one schedule. A user may do that to their reminders, but not to the application's. */
  async keeperOf(id: string): Promise<Pick<Client, "pauseSchedule" | "resumeSchedule" | "unschedule">> {
    if ((await this.schedule(id)).reminder || this.userId === undefined) return this.client;
    throw new EverloopError("FORBIDDEN", "Only an operator can change this schedule. Use the server's token.");
  }

  memory(userId: string): Memory {
    this.own(userId);
    return this.client.memory(userId);
  }

  /** It holds every user's events. */
  outbox(): Outbox {
    if (this.userId === undefined) return this.client.outbox;
    throw new EverloopError("FORBIDDEN", "The outbox is for operators. Use the server's token.");
  }

  /** Temporal's UI shows every user's workflows, so a confined caller is not told where it is. */
  async temporalUiUrl(session: Session): Promise<string | undefined> {
    return this.userId === undefined ? this.client.temporalUiUrl(session.id) : undefined;
  }

  /** Each running worker's assistants, as far as the caller may use them. */
  async workers(): Promise<WorkerInfo["assistants"][]> {
    return (await this.client.workers()).map(({ assistants }) =>
      Object.fromEntries(Object.entries(assistants).filter(([name]) => this.mayUse(name))),
    );
  }

  private async usable(session: Session): Promise<Session> {
    if (!this.mayUse(session.assistant)) this.requireUseOf(await this.client.currentName(session.assistant));
    return session;
  }

  private isChosenByUser(id: string | undefined): boolean {
    return id !== undefined && this.userId !== undefined;
  }

  private mayUse(assistant: string): boolean {
    return this.assistants?.includes(assistant) ?? true;
  }

  private requireUseOf(assistant: string): void {
    if (this.mayUse(assistant)) return;
    throw new EverloopError("FORBIDDEN", `You may not use the assistant "${assistant}". GET /v1/status lists yours.`);
  }

  private own(userId: string | undefined): string | undefined {
    if (this.userId === undefined || userId === undefined || userId === this.userId) return this.userId ?? userId;
    throw new EverloopError("FORBIDDEN", `You are signed in as "${this.userId}", and can name no other user.`);
  }
}
