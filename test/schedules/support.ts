import type { Client, ScheduleInfo } from "everloop";
import { expect } from "vitest";
import { openDatabase } from "../../dist/prisma/database.js";
import { scheduleTable } from "../../dist/prisma/store/schedules.js";

export const PATIENCE = { timeout: 60_000 };
export const NEVER_SOON = { cron: "0 0 29 2 *", assistant: "helper", text: "Report." };

/** The schedule, once it is as `wanted` says. */
export async function scheduleOnce(client: Client, id: string, wanted: object) {
  let schedule: ScheduleInfo | undefined;
  const read = async () => {
    schedule = await client.getSchedule(id);
    return schedule;
  };
  await expect.poll(read, PATIENCE).toMatchObject(wanted);
  return schedule as ScheduleInfo;
}

export async function runOnce(client: Client, id: string) {
  const { sessionId, turnId } = await client.triggerSchedule(id);
  return (await client.getSession(sessionId)).turn(turnId).result();
}

/** Leaves the row as an outage does that began at `since`. */
export async function makeOverdue(databaseUrl: string, id: string, since: Date) {
  const db = await openDatabase(databaseUrl);
  await db.write((queries) => scheduleTable.update({ queries }, { id }, { nextAt: since }));
  await db.close();
}
