// Who is calling, and what they may reach. Routes get a `Caller`, and reach sessions and memory only through it.

import type { IncomingMessage } from "node:http";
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
  SessionDetails,
  SessionSummary,
  UsageOptions,
  UsageRow,
  User,
  WorkerInfo,
} from "../client/index.js";
import { scheduleNotFound } from "../client/schedules.js";
import { secretsSchema } from "../client/secret-box.js";
import { randomId } from "../conversation/ids.js";
import { describeIssues, idSchema } from "../conversation/validate.js";
import type { Secrets } from "../protocol/app-types.js";
import { EverloopError, hasCode } from "../protocol/errors.js";

interface Terms {
  /** The assistants whose sessions they may start, message, retry or fork. Default: all. */
  assistants?: string[];
  /** Given to the turn that this request sends or retries, as `ctx.secrets`. */
  secrets?: Secrets;
}

/**
 * `true` admits a caller to everything. With `userId` they are confined to that user's sessions and memory. With only
 * `tenantId` they are that tenant's staff: operators of its sessions, and of nothing else.
 */
export type Access =
  boolean | null | undefined | (Terms & { userId: string; tenantId?: string }) | (Terms & { tenantId: string });

/**
 * Runs before every `/v1` request. `false`, `null` and `undefined` answer 401. It must not read the body.
 * In Express, `incoming` is the `req` that earlier middleware has seen.
 */
export type Authorize = (request: Request, incoming?: IncomingMessage) => Access | Promise<Access>;

const terms = { assistants: z.array(z.string()).optional(), secrets: secretsSchema.optional() };
const userSchema = z.strictObject({ userId: idSchema, tenantId: idSchema.optional(), ...terms });
const staffSchema = z.strictObject({ tenantId: idSchema, ...terms });

type Confinement = Partial<z.output<typeof userSchema>>;

export class Caller {
  /** Set when the caller is an end user. */
  readonly userId: string | undefined;
  readonly tenantId: string | undefined;
  readonly secrets: Record<string, string> | undefined;
  private readonly assistants: string[] | undefined;

  private constructor(
    private readonly client: Client,
    { userId, tenantId, assistants, secrets }: Confinement = {},
  ) {
    [this.userId, this.tenantId, this.assistants, this.secrets] = [userId, tenantId, assistants, secrets];
  }

  /** Whether the caller reaches the whole deployment. */
  get isOperator(): boolean {
    return this.userId === undefined && this.tenantId === undefined;
  }

  /** @throws EverloopError `UNAUTHORIZED` */
  static admit(client: Client, access: Access): Caller {
    if (access === true) return new Caller(client);
    if (!access) {
      throw new EverloopError("UNAUTHORIZED", 'The token is missing or wrong. Send "Authorization: Bearer <token>".');
    }
    // A slip such as { userId: undefined } must not open everything, nor make staff of a user.
    const isStaff = typeof access === "object" && "tenantId" in access && !("userId" in access);
    const { data, error } = (isStaff ? staffSchema : userSchema).safeParse(access);
    if (error)
      throw new TypeError(`authorize must return a boolean, { userId } or { tenantId }. ${describeIssues(error)}.`);
    return new Caller(client, data);
  }

  /** Another user's or tenant's session is answered exactly like one that does not exist. */
  async session(id: string): Promise<Session> {
    const session = await this.client.getSession(id);
    if (!this.reaches(session)) throw sessionNotFound(id);
    return session;
  }

  /** For giving it work. A caller owns their delegates' sessions, but may not be allowed those assistants. */
  async usableSession(id: string): Promise<Session> {
    return this.usable(await this.session(id));
  }

  /** While a person has the conversation, its user cannot change what that person is reading. */
  async rewindable(session: Session): Promise<Session> {
    if (this.userId === undefined || !(await session.info()).paused) return session;
    throw new EverloopError("FORBIDDEN", "A person is answering this conversation. Send a new message instead.");
  }

  /** For what only staff may do to a conversation. */
  async operatedSession(id: string): Promise<Session> {
    const session = await this.session(id);
    if (this.userId === undefined) return session;
    throw new EverloopError(
      "FORBIDDEN",
      "Only an operator can take over a session, hand it on or read its requests. Use the server's token.",
    );
  }

  async handOff(id: string, assistant: string): Promise<void> {
    const session = await this.operatedSession(id);
    this.requireUseOf(assistant);
    return session.handOff(assistant);
  }

  /** What goes with every message that this caller sends. An operator's leave the user's list of assistants as it is. */
  get sendOptions(): Pick<SendOptions, "secrets" | "handOffTo"> {
    return { secrets: this.secrets, handOffTo: this.userId === undefined ? undefined : (this.assistants ?? "any") };
  }

  /** Without `id`, it gets a random one. */
  async startSession(
    assistant: string,
    id: string | undefined,
    userId: string | undefined,
    { tenantId, ...details }: SessionDetails & { tenantId?: string } = {},
  ): Promise<Session> {
    this.requireUseOf(assistant);
    this.requireRightTo(details);
    if (tenantId !== undefined && this.userId !== undefined && this.tenantId === undefined) {
      throw new EverloopError("FORBIDDEN", "You are signed in to no tenant, and can name none.");
    }
    const owners = { userId: this.own(userId), tenantId: this.ownTenant(tenantId) };
    if (this.isStaff) owners.userId = await this.userOfStart(id, userId);
    const options = { ...details, ...owners, idChosenByUser: this.isChosenByUser(id) };
    // It may have been handed over since it was made.
    return this.usable(await this.client.startSession(assistant, id ?? randomId(), options));
  }

  async updateSession(id: string, details: SessionDetails): Promise<Session> {
    const session = await this.session(id);
    this.requireRightTo(details);
    await session.update(details);
    return session;
  }

  async fork(id: string, newId: string | undefined, afterTurn: string | undefined): Promise<Session> {
    const session = await this.usableSession(id);
    return session.fork(newId ?? randomId(), { afterTurn, idChosenByUser: this.isChosenByUser(newId) });
  }

  async listSessions(options: ListOptions): Promise<SessionSummary[]> {
    return this.client.listSessions(this.confined(options));
  }

  async listApprovals(options: ApprovalListOptions): Promise<ApprovalInfo[]> {
    return this.client.listApprovals(this.confined(options));
  }

  async countPendingApprovals(): Promise<number> {
    return this.client.countPendingApprovals(this.confined({}));
  }

  async usage(options: UsageOptions): Promise<UsageRow[]> {
    return this.client.usage(this.confined(options));
  }

  async completeCall(id: string, completion: Completion, by: string | undefined): Promise<CompletionReceipt> {
    return this.client.completeCall(id, completion, { by, asUser: this.userId, tenantId: this.tenantId });
  }

  async listSchedules(options: ScheduleListOptions): Promise<ScheduleInfo[]> {
    return this.client.listSchedules(this.confined(options));
  }

  /** Another user's schedule is answered exactly like one that does not exist. */
  async schedule(id: string): Promise<ScheduleInfo> {
    const schedule = await this.client.getSchedule(id);
    if (!this.reaches(schedule)) throw scheduleNotFound(id);
    return schedule;
  }

  /** For making schedules and starting their runs, which would be a way around a caller's limits. */
  scheduler(): Pick<Client, "schedule" | "updateSchedule" | "triggerSchedule"> {
    if (this.isOperator) return this.client;
    throw new EverloopError(
      "FORBIDDEN",
      "Only an operator can make, edit or trigger a schedule. Use the server's token.",
    );
  }

  /** For stopping and resuming one schedule. A user may do that to their reminders, but not to the application's. */
  async keeperOf(id: string): Promise<Pick<Client, "pauseSchedule" | "resumeSchedule" | "unschedule">> {
    if ((await this.schedule(id)).reminder || this.userId === undefined) return this.client;
    throw new EverloopError("FORBIDDEN", "Only an operator can change this schedule. Use the server's token.");
  }

  async memory(userId: string): Promise<Memory> {
    await this.requireUser(userId);
    return this.client.memory(userId);
  }

  /** Not for the user themselves: an export holds what the application put in `env`, and erasing renews a budget. */
  async user(userId: string): Promise<User> {
    if (this.userId !== undefined) {
      throw new EverloopError("FORBIDDEN", "Only an operator can export or erase a user. Use the server's token.");
    }
    await this.requireUser(userId);
    return this.client.user(userId);
  }

  /** It holds every user's events. */
  outbox(): Outbox {
    if (this.isOperator) return this.client.outbox;
    throw new EverloopError("FORBIDDEN", "The outbox is for operators. Use the server's token.");
  }

  /** Temporal's UI shows every user's workflows, so a confined caller is not told where it is. */
  async temporalUiUrl(session: Session): Promise<string | undefined> {
    return this.isOperator ? this.client.temporalUiUrl(session.id) : undefined;
  }

  /** Each running worker's assistants, as far as the caller may use them. */
  async workers(): Promise<WorkerInfo["assistants"][]> {
    return (await this.client.workers()).map(({ assistants }) =>
      Object.fromEntries(Object.entries(assistants).filter(([name]) => this.mayUse(name))),
    );
  }

  private async usable(session: Session): Promise<Session> {
    if (!this.mayUse(session.assistant)) this.requireUseOf(await this.client.currentName(session.assistant));
    // Its assistant would tell them what it remembers of the user.
    await this.requireUser(session.userId);
    return session;
  }

  private isChosenByUser(id: string | undefined): boolean {
    return id !== undefined && !this.isOperator;
  }

  private mayUse(assistant: string): boolean {
    return this.assistants?.includes(assistant) ?? true;
  }

  private requireUseOf(assistant: string): void {
    if (this.mayUse(assistant)) return;
    throw new EverloopError("FORBIDDEN", `You may not use the assistant "${assistant}". GET /v1/status lists yours.`);
  }

  private reaches({ userId, tenantId }: { userId?: string; tenantId?: string }): boolean {
    return (this.userId ?? userId) === userId && (this.tenantId ?? tenantId) === tenantId;
  }

  private get isStaff(): boolean {
    return this.userId === undefined && this.tenantId !== undefined;
  }

  /** A user has one memory, whatever their tenants. Staff reach it only if all of it can have come from theirs. */
  private async requireUser(userId: string): Promise<void> {
    this.own(userId);
    if (!this.isStaff) return;
    const tenants = await this.client.user(userId).tenants();
    if (tenants.length !== 1 || tenants[0] !== this.tenantId) throw this.notOwnUser(userId);
  }

  private notOwnUser(userId: string): EverloopError {
    return new EverloopError(
      "FORBIDDEN",
      `"${userId}" is not a user of "${this.tenantId}" alone. Ask an operator of all tenants.`,
    );
  }

  /** Staff may load their tenant's sessions, and make one for a user of theirs or for a new one. */
  private async userOfStart(id: string | undefined, given: string | undefined): Promise<string | undefined> {
    const stored =
      id === undefined
        ? undefined
        : await this.client.getSession(id).catch((error: unknown) => {
            if (!hasCode(error, "SESSION_NOT_FOUND")) throw error;
          });
    if (stored && stored.tenantId !== this.tenantId) {
      throw new EverloopError(
        "SESSION_CONFLICT",
        `The session "${id}" already exists outside your tenant. Choose another id.`,
      );
    }
    const userId = given ?? stored?.userId ?? id;
    if (userId === undefined) return undefined;
    const isKnown =
      (await this.client.user(userId).tenants()).length > 0 ||
      (await this.client.memory(userId).list({ limit: 1 })).length > 0;
    if (isKnown) await this.requireUser(userId);
    return userId;
  }

  /** An application relies on what else it has said of a session. */
  private requireRightTo({ title: _title, ...others }: SessionDetails): void {
    const [name] = Object.entries(others).find(([, value]) => value !== undefined) ?? [];
    if (name === undefined || this.userId === undefined) return;
    throw new EverloopError("FORBIDDEN", `Only an operator can set a session's ${name}. You can set its title.`);
  }

  private confined<Filter extends { userId?: string; tenantId?: string }>(filter: Filter): Filter {
    return { ...filter, userId: this.own(filter.userId), tenantId: this.ownTenant(filter.tenantId) };
  }

  private ownTenant(tenantId: string | undefined): string | undefined {
    if (this.tenantId === undefined || tenantId === undefined || tenantId === this.tenantId)
      return this.tenantId ?? tenantId;
    throw new EverloopError("FORBIDDEN", `You are signed in to "${this.tenantId}", and can name no other tenant.`);
  }

  private own(userId: string | undefined): string | undefined {
    if (this.userId === undefined || userId === undefined || userId === this.userId) return this.userId ?? userId;
    throw new EverloopError("FORBIDDEN", `You are signed in as "${this.userId}", and can name no other user.`);
  }
}
