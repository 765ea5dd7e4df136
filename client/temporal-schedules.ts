// Keeps a Temporal Schedule for each row of `schedules`. It holds the id and the times, and none of the content.
import type { CalendarSpec, DayOfWeek, Month, ScheduleSpec } from "@temporalio/client";
import { canonicalZone, parseCron, periodOf } from "../conversation/cron.js";
import { findSchedule, type ScheduleRecord, type StaleSchedule, staleTable } from "../prisma/store/schedules.js";
import { SCHEDULE_WORKFLOW_TYPE, temporalScheduleIdOf } from "../protocol/signals.js";
import type { WorkflowAccess } from "./ownership.js";

type Access = Omit<WorkflowAccess, "settings">;

const NOTE = "Everloop keeps this schedule in its database, and overwrites changes here. Use `everloop schedules`.";
const LAST_DAYS = { start: 28, end: 31 };

/** It matches every occurrence but those in an hour that the clocks skip. Any other time that it matches starts no run. */
async function specOf(schedule: ScheduleRecord): Promise<ScheduleSpec> {
  const every = periodOf(schedule.cron);
  if (every) return { intervals: [{ every, offset: (schedule.nextAt?.getTime() ?? 0) % every }] };

  const { DAYS_OF_WEEK, MONTHS } = await import("@temporalio/client");
  const { second, minute, hour, month, dayOfMonth, dayOfWeek } = parseCron(schedule.cron).fields;
  const times: CalendarSpec = {
    second: [...second.values],
    minute: [...minute.values],
    hour: [...hour.values],
    month: month.values.map((number) => MONTHS[number - 1] as Month),
  };
  const weekdays = dayOfWeek.values.map((day) => DAYS_OF_WEEK[Number.parseInt(`${day}`, 10) % 7] as DayOfWeek);
  const byWeekday = { ...times, dayOfWeek: weekdays };
  const byDate = { ...times, dayOfMonth: dayOfMonth.values.map((day) => (typeof day === "number" ? day : LAST_DAYS)) };
  // Cron takes a day that matches either field, and one of Temporal's calendars only one that matches both.
  const calendars = dayOfWeek.isWildcard ? [byDate] : dayOfMonth.isWildcard ? [byWeekday] : [byDate, byWeekday];
  return { calendars, timezone: canonicalZone(schedule.timeZone) };
}

async function unlessMissing(request: Promise<void>): Promise<boolean> {
  return request.then(
    () => true,
    (error) => {
      if (error instanceof Error && error.name === "ScheduleNotFoundError") return false;
      throw error;
    },
  );
}

/** Makes, changes or deletes a Temporal Schedule to match its row. Resolves to whether it had to be made. */
export async function refreshCopy(access: Access, { taskQueue, id, revision }: StaleSchedule): Promise<boolean> {
  const { db } = access;
  const { call } = await access.temporal();
  const scheduleId = temporalScheduleIdOf(taskQueue, id);
  const schedule = await db.read((queries) => findSchedule({ queries }, id));
  let isNew = false;
  if (schedule?.taskQueue === taskQueue) {
    const options = {
      spec: await specOf(schedule),
      action: {
        type: "startWorkflow",
        workflowType: SCHEDULE_WORKFLOW_TYPE,
        workflowId: scheduleId,
        taskQueue,
        workflowTaskTimeout: "5s",
      },
      // While no worker runs, one workflow waits and the rest are dropped. It finds all that is due in the row.
      policies: { overlap: "BUFFER_ONE", catchupWindow: "1m" },
      state: { paused: schedule.nextAt === null, note: NOTE },
    } as const;
    isNew = !(await call((client) => unlessMissing(client.schedule.getHandle(scheduleId).update(() => options))));
    if (isNew) {
      await call((client) => client.schedule.create({ scheduleId, ...options })).catch((error) => {
        // The sweep and a client may both be at it, with different rows.
        if (error.name !== "ScheduleAlreadyRunning") throw error;
        return call((client) => client.schedule.getHandle(scheduleId).update(() => options));
      });
    }
  } else {
    await call((client) => unlessMissing(client.schedule.getHandle(scheduleId).delete()));
  }
  await db.write((queries) => staleTable.delete({ queries }, { taskQueue, id, revision }));
  return isNew;
}

/** Tells Temporal of a change that is stored. If that fails the change stands, and the sweep tells it. */
export async function refreshCopies(access: Access, marks: StaleSchedule[]): Promise<void> {
  try {
    for (const mark of marks) await refreshCopy(access, mark);
  } catch {
    // The sweep logs what it cannot do either.
  }
}
