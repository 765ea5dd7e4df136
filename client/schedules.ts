import { z } from "zod";
import { cronSchema, ianaZoneSchema, nextOccurrence } from "../conversation/cron.js";
import { type Duration, durationSchema } from "../conversation/duration.js";
import { idSchema, refuseIfTooLarge, validate } from "../conversation/validate.js";
import { type StartedRun, startExtraRun } from "../prisma/store/schedule-runs.js";
import {
  deleteSchedules,
  findSchedule,
  lockSchedule,
  markStale,
  type ScheduleRecord,
  saveSchedule,
  scheduleTable,
} from "../prisma/store/schedules.js";
import { changesOf } from "../prisma/store/session-details.js";
import { writeSession } from "../prisma/store/session-transaction.js";
import { limitTo, type Reach } from "../prisma/store/table.js";
import { type TurnStatus, turnTable } from "../prisma/store/turns.js";
import { EverloopError, type Failure } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import type { Outcome, SkipReason } from "../protocol/state.js";
import type { Link } from "./link.js";
import type { WorkflowAccess } from "./ownership.js";
import { SessionWorkflow } from "./session-workflow.js";
import { type StartOptions, startSchema } from "./start-options.js";
import { refreshCopies } from "./temporal-schedules.js";

export interface ScheduleOptions extends Omit<StartOptions, "idChosenByUser"> {
  /** Five fields, as in `30 9 * * MON-FRI`; six, with seconds first; `@daily` and its kin; or `@every 90m`. */
  cron: string;
  /** An IANA name. Default: UTC. */
  timeZone?: string;
  assistant: string | { name: string };
  /** The message that each run answers. */
  text: string;
  /** The session that gets every run, which is started if need be. Default: a new one for each. */
  sessionId?: string;
  /** What an occurrence does while the last run goes on. Default: `skip`. */
  overlap?: "skip" | "allow";
  /** An occurrence that cannot start within this time, as in an outage, is skipped. Default: it runs late. */
  maxDelay?: Duration;
}

/** What is left out stays. `null` gives each run a session, or a user, of its own. */
export interface ScheduleChanges extends Partial<Omit<ScheduleOptions, "sessionId" | "userId">> {
  sessionId?: string | null;
  userId?: string | null;
}

/** Times are ISO 8601. */
export interface ScheduleInfo {
  id: string;
  cron: string;
  timeZone: string;
  assistant: string;
  text: string;
  sessionId?: string;
  userId?: string;
  tenantId?: string;
  overlap: "skip" | "allow";
  /** In milliseconds. */
  maxDelay?: number;
  /** Whether a tool has set it, as a repeating reminder. */
  reminder: boolean;
  paused: boolean;
  /** Absent while it is paused. */
  nextAt?: string;
  /** `at` is when it was due. Absent also once its turn has been erased. */
  lastRun?: { at: string; sessionId: string; turnId: string; status: TurnStatus; outcome?: Outcome; error?: Failure };
  /** The last time that an occurrence got no run. */
  lastSkip?: { at: string; reason: SkipReason };
  createdAt: string;
}

export interface ScheduleListOptions {
  userId?: string;
  tenantId?: string;
  sessionId?: string;
  /** Default: all. */
  limit?: number;
  /** The id of the last schedule on the page before. */
  after?: string;
}

/** A run's session has an id that starts with it. */
export const scheduleIdSchema: z.ZodType<string> = idSchema.refine(
  (id) => Buffer.byteLength(JSON.stringify(id)) - 2 <= LIMITS.scheduleIdBytes,
  `Use at most ${LIMITS.scheduleIdBytes} bytes`,
);

const optionsSchema = startSchema.omit({ idChosenByUser: true }).extend({
  cron: cronSchema,
  timeZone: ianaZoneSchema.default("UTC"),
  assistant: z.preprocess((given) => (given as { name?: unknown } | undefined)?.name ?? given, idSchema),
  text: z.string().max(LIMITS.scheduleTextLength).regex(/\S/, "Expected some text"),
  sessionId: idSchema.optional(),
  overlap: z.enum(["skip", "allow"]).default("skip"),
  maxDelay: durationSchema.refine((ms) => ms >= 1000, "Use at least a second").optional(),
});

const listSchema = z.strictObject({
  userId: idSchema.optional(),
  tenantId: idSchema.optional(),
  sessionId: idSchema.optional(),
  limit: z.int().min(1).optional(),
  after: idSchema.optional(),
});

function checkedId(id: string): string {
  return validate(scheduleIdSchema, id, "INVALID_ARGUMENT", "The schedule's id");
}

export function scheduleNotFound(id: string): EverloopError {
  return new EverloopError("SCHEDULE_NOT_FOUND", `There is no schedule "${id}". List the schedules to see their ids.`);
}

async function describeRun(reach: Reach, run: ScheduleRecord["lastRun"]): Promise<ScheduleInfo["lastRun"]> {
  if (!run) return undefined;
  const [turn] = await turnTable.pick(reach, ["status", "outcome", "error"], {
    sessionId: run.sessionId,
    id: run.turnId,
  });
  return turn && { ...run, status: turn.status, outcome: turn.outcome ?? undefined, error: turn.error ?? undefined };
}

async function describe(reach: Reach, schedule: ScheduleRecord): Promise<ScheduleInfo> {
  const { id, cron, timeZone, assistant, text, options, nextAt } = schedule;
  return {
    id,
    cron,
    timeZone,
    assistant,
    text,
    sessionId: schedule.sessionId ?? undefined,
    userId: schedule.userId ?? undefined,
    tenantId: schedule.tenantId ?? undefined,
    overlap: options.overlap,
    maxDelay: options.maxDelay,
    reminder: schedule.turnId !== null,
    paused: nextAt === null,
    nextAt: nextAt?.toISOString(),
    lastRun: await describeRun(reach, schedule.lastRun),
    lastSkip: schedule.lastSkip ?? undefined,
    createdAt: schedule.createdAt.toISOString(),
  };
}

export async function getSchedule({ db }: Link, id: string): Promise<ScheduleInfo> {
  return db.read(async (queries) => {
    const schedule = await findSchedule({ queries }, checkedId(id));
    if (!schedule) throw scheduleNotFound(id);
    return describe({ queries }, schedule);
  });
}

export async function listSchedules({ db }: Link, options: ScheduleListOptions): Promise<ScheduleInfo[]> {
  const { limit, after, ...where } = validate(listSchema, options, "INVALID_ARGUMENT", "An option of listSchedules");
  return db.read(async (queries) => {
    const rows = await scheduleTable.select(
      { queries },
      { ...where, id: { above: after } },
      `ORDER BY id ${limitTo(limit)}`,
    );
    const schedules: ScheduleInfo[] = [];
    for (const row of rows) schedules.push(await describe({ queries }, row));
    return schedules;
  });
}

export async function putSchedule(
  link: Link,
  id: string,
  given: ScheduleOptions,
  startSession: (assistant: string, id: string, options: StartOptions) => Promise<unknown>,
): Promise<ScheduleInfo> {
  const { db, settings } = link;
  const { cron, timeZone, assistant, text, sessionId, overlap, maxDelay, ...start } = validate(
    optionsSchema,
    given,
    "INVALID_ARGUMENT",
    "An option of the schedule",
  );
  const common = { id: checkedId(id), taskQueue: settings.taskQueue, cron, timeZone, assistant, text, turnId: null };
  // First, so that wrong settings are reported, and leave no schedule behind.
  await link.temporal();
  if (sessionId === undefined) {
    const { userId = null, tenantId = null, ...session } = start;
    refuseIfTooLarge(Buffer.byteLength(JSON.stringify(session)), "The schedule's env with its templateParams");
    // Too much metadata is refused now, and not at each run.
    changesOf(session);
    const definition = { ...common, sessionId: null, userId, tenantId, options: { overlap, maxDelay, ...session } };
    await refreshCopies(link, await db.write((queries) => saveSchedule({ queries }, definition, db.now())));
  } else {
    await startSession(assistant, sessionId, start);
    const marks = await writeSession(db, { sessionId }, async (tx) => {
      const { userId, tenantId, parentId } = tx.session;
      if (parentId !== null) {
        const message = `The session "${sessionId}" is a delegate's, and ends with its task. Schedule into another.`;
        throw new EverloopError("INVALID_ARGUMENT", message);
      }
      return saveSchedule(tx, { ...common, sessionId, userId, tenantId, options: { overlap, maxDelay } }, db.now());
    });
    await refreshCopies(link, marks);
  }
  return getSchedule(link, id);
}

/** The options that define the schedule once it has `changes`. */
export async function optionsAfter({ db }: Link, id: string, changes: ScheduleChanges): Promise<ScheduleOptions> {
  const given = validate(z.looseObject({}), changes, "INVALID_ARGUMENT", "The changes");
  const schedule = await db.read((queries) => findSchedule({ queries }, checkedId(id)));
  if (!schedule) throw scheduleNotFound(id);
  if (schedule.turnId !== null) {
    throw new EverloopError("INVALID_ARGUMENT", `"${id}" is a reminder that a tool has set. Pause it, or end it.`);
  }
  const { cron, timeZone, assistant, text, sessionId, userId, tenantId, options } = schedule;
  const stored = { cron, timeZone, assistant, text, sessionId, userId, tenantId, ...options };
  const changed = Object.entries(given).filter(([, value]) => value !== undefined);
  const merged = Object.entries({ ...stored, ...Object.fromEntries(changed) });
  return Object.fromEntries(merged.filter(([, value]) => value !== null)) as unknown as ScheduleOptions;
}

export async function setPaused(link: Link, id: string, paused: boolean): Promise<ScheduleInfo> {
  const { db } = link;
  const marks = await db.write(async (queries) => {
    const schedule = await lockSchedule({ queries }, checkedId(id));
    if (!schedule) throw scheduleNotFound(id);
    const nextAt = paused ? null : (schedule.nextAt ?? nextOccurrence(schedule, db.now()));
    await scheduleTable.update({ queries }, { id }, { nextAt });
    return markStale({ queries }, [schedule]);
  });
  await refreshCopies(link, marks);
  return getSchedule(link, id);
}

/** Resolves to whether there were any. Their runs that have started go on. */
export async function endSchedules(link: Link, which: { id: string } | { userId: string }): Promise<boolean> {
  if ("id" in which) checkedId(which.id);
  const marks = await link.db.write((queries) => deleteSchedules({ queries }, which));
  await refreshCopies(link, marks);
  return marks.length > 0;
}

/** Tells the workflow of a run's message. If that fails the message stays, and the sweep tells it. */
export async function announceRun(access: WorkflowAccess, { session, signal }: StartedRun): Promise<void> {
  await new SessionWorkflow(access, session).signal("message", signal).catch(() => {});
}

export async function triggerSchedule(link: Link, id: string): Promise<{ sessionId: string; turnId: string }> {
  const schedule = await link.db.read((queries) => findSchedule({ queries }, checkedId(id)));
  if (schedule) await link.temporal();
  const run = schedule && (await startExtraRun(link.db, id));
  if (!run) throw scheduleNotFound(id);
  const { taskQueue } = schedule;
  await announceRun({ db: link.db, settings: { taskQueue }, temporal: () => link.temporal() }, run);
  return { sessionId: run.session.id, turnId: run.signal.stored.id };
}
