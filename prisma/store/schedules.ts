// Schedules' rows. Every change also notes that Temporal's copy is out of date. A session is locked before its schedules.

import { nextOccurrence } from "../../conversation/cron.js";
import { randomId } from "../../conversation/ids.js";
import { cleanText } from "../../conversation/text.js";
import type { Json } from "../../protocol/json.js";
import type { SkipReason } from "../../protocol/state.js";
import type { Schedule as Row, StaleSchedule } from "../generated/sqlite/client.js";
import type { Details } from "./session-details.js";
import { type Reach, Table, type Where } from "./table.js";

export type { StaleSchedule };

/** Times inside JSON are ISO 8601. */
export interface ScheduleRecord extends Omit<Row, "lastRun" | "lastSkip" | "options"> {
  lastRun: { at: string; sessionId: string; turnId: string } | null;
  lastSkip: { at: string; reason: SkipReason } | null;
  options: Details & {
    overlap: "skip" | "allow";
    maxDelay?: number;
    templateParams?: Record<string, Json>;
    env?: Record<string, Json>;
  };
}

export type ScheduleDefinition = Omit<ScheduleRecord, "revision" | "nextAt" | "lastRun" | "lastSkip" | "createdAt"> & {
  /** Null for one that a rewind brings back paused. */
  nextAt?: Date | null;
};

/** Names a Temporal Schedule. */
export type CopyKey = Pick<StaleSchedule, "taskQueue" | "id">;

export const scheduleTable = new Table<ScheduleRecord, Row>("everloop_schedules", ["lastRun", "lastSkip", "options"]);
export const staleTable = new Table<StaleSchedule>("everloop_stale_schedules");

export async function findSchedule(reach: Reach, id: string): Promise<ScheduleRecord | undefined> {
  return (await scheduleTable.select(reach, { id }))[0];
}

/** Also makes whoever has read the row before read it again. */
export async function lockSchedule(tx: Reach, id: string): Promise<ScheduleRecord | undefined> {
  return (await scheduleTable.update(tx, { id }, { revision: randomId() }, "RETURNING *"))[0];
}

export async function markStale(tx: Reach, copies: CopyKey[]): Promise<StaleSchedule[]> {
  const marks = copies.map(({ taskQueue, id }) => ({ taskQueue, id, revision: randomId(), dueAt: new Date(0) }));
  await staleTable.upsert(tx, marks, ["taskQueue", "id"]);
  return marks;
}

export async function markAllStale(tx: Reach): Promise<StaleSchedule[]> {
  return markStale(tx, await scheduleTable.pick(tx, ["taskQueue", "id"], {}));
}

/** One that exists stays paused, and with the same timing keeps its next occurrence, even an overdue one. */
export async function saveSchedule(tx: Reach, definition: ScheduleDefinition, now: Date): Promise<StaleSchedule[]> {
  const old = await lockSchedule(tx, definition.id);
  const keepsNext =
    old && (old.nextAt === null || (old.cron === definition.cron && old.timeZone === definition.timeZone));
  // Another user's last run is not this one's to see.
  const past = old?.userId === definition.userId ? old : undefined;
  const schedule: ScheduleRecord = {
    ...definition,
    text: cleanText(definition.text),
    revision: randomId(),
    nextAt: keepsNext ? old.nextAt : definition.nextAt === null ? null : nextOccurrence(definition, now),
    lastRun: past?.lastRun ?? null,
    lastSkip: past?.lastSkip ?? null,
    createdAt: old?.createdAt ?? now,
  };
  await scheduleTable.upsert(tx, [schedule], ["id"]);
  return markStale(tx, old && old.taskQueue !== schedule.taskQueue ? [old, schedule] : [schedule]);
}

export async function deleteSchedules(tx: Reach, where: Where<ScheduleRecord>): Promise<StaleSchedule[]> {
  // An update, so that the rows are locked before their marks, as everywhere else.
  const ended = await scheduleTable.update(tx, where, { nextAt: null }, "RETURNING task_queue, id");
  if (ended.length > 0) await scheduleTable.delete(tx, { ...where, nextAt: null });
  return markStale(tx, ended);
}
