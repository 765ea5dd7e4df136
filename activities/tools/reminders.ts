// What `ctx.schedule`, `ctx.repeat` and `ctx.unschedule` store. A single message is a turn that waits, and a repeating one a schedule.

import { z } from "zod";
import { ToolError } from "../../assistant/define-tool.js";
import { cronSchema, ianaZoneSchema } from "../../conversation/cron.js";
import { noteUnscheduled } from "../../prisma/store/changes.js";
import { stopTurn } from "../../prisma/store/ending.js";
import { enqueue, updateWakeAt } from "../../prisma/store/queue.js";
import { deleteSchedules, saveSchedule, scheduleTable } from "../../prisma/store/schedules.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { findTurn } from "../../prisma/store/turns.js";
import { LIMITS } from "../../protocol/limits.js";
import type { TurnScope } from "../step/turn-scope.js";
import { CarriedError } from "./user-sql.js";

// Temporal's timers reach about a hundred years.
const FURTHEST_MS = 50 * 365 * 24 * 3600_000;
const TOO_MANY = `Nothing was stored: a session can have at most ${LIMITS.sessionSchedules} repeating messages. Cancel one first.`;

export const onceSchema = z.object({
  text: z.string().min(1),
  at: z.date().refine((at) => Math.abs(at.getTime() - Date.now()) < FURTHEST_MS, "Use a time within 50 years"),
});
export const repeatingSchema = z.strictObject({
  text: z.string().min(1).max(LIMITS.scheduleTextLength),
  cron: cronSchema,
  timeZone: ianaZoneSchema.default("UTC"),
});

export type Reminder = z.output<typeof onceSchema | typeof repeatingSchema>;

export async function changeReminders(
  tx: SessionTransaction,
  { context: { turnId }, runtime: { taskQueue } }: TurnScope,
  added: ReadonlyMap<string, Reminder>,
  removed: string[],
): Promise<void> {
  const { id: sessionId, assistant, userId, tenantId } = tx.session;
  for (const [id, reminder] of added) {
    if ("cron" in reminder) {
      const owner = { taskQueue, assistant, sessionId, turnId, userId, tenantId };
      await saveSchedule(tx, { id, ...reminder, ...owner, options: { overlap: "skip" } }, tx.now);
    } else {
      await enqueue(tx, {
        id,
        mode: "queue",
        input: { content: reminder.text },
        dueAt: reminder.at,
        originTurnId: turnId,
      });
      tx.emit(turnId, { type: "reminder.scheduled", messageId: id, dueAt: reminder.at.toISOString() });
    }
  }
  for (const id of removed) {
    const reminder = await findTurn(tx, id);
    // The application's own schedules have no turn, and are not a tool's to end.
    const [repeating] = await scheduleTable.select(tx, { id, sessionId, turnId: { above: "" } });
    if (reminder?.status !== "scheduled" && !repeating) continue;
    await noteUnscheduled(tx, turnId, id, repeating);
    await (reminder && !repeating ? stopTurn(tx, reminder, { outcome: "cancelled" }) : deleteSchedules(tx, { id }));
  }
  if (removed.length > 0) await updateWakeAt(tx);
  const addsSchedule = [...added.values()].some((reminder) => "cron" in reminder);
  if (addsSchedule && (await scheduleTable.count(tx, { sessionId })) > LIMITS.sessionSchedules) {
    throw new CarriedError(new ToolError(TOO_MANY));
  }
}
