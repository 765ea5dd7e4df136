import { DateTime } from "luxon";
import { z } from "zod";
import type { ToolContext } from "../assistant/index.js";
import { defineTool, type Tool, ToolError } from "../assistant/index.js";
import { cronSchema, listScheduledMessages, nextOccurrence, type ScheduledMessage } from "./internals.js";
import { addSpan, describeTime, parseTime, spanSchema, timeZoneSchema, zoneOf } from "./time.js";

// A reminder arrives as a user's message. This tells the model, and the application, that nobody typed it.
const MARK = "[Reminder] ";

/** Other tools' scheduled messages are not the model's to see or cancel. */
async function pendingReminders(ctx: ToolContext): Promise<ScheduledMessage[]> {
  return (await listScheduledMessages(ctx, ctx.sessionId)).filter(({ text }) => text.startsWith(MARK));
}

/** Each occurrence costs a turn, so the model gets no field for seconds. */
const repeatSchema = cronSchema
  .refine(
    (cron) => cron.split(" ").length <= 5 && !/^@(secondly|every .*s)$/.test(cron),
    "Repeat at most once a minute",
  )
  .describe('To repeat it: cron in timeZone, such as "30 9 * * MON-FRI", or "@every 90m" (m, h or d).');

const setReminder = defineTool({
  name: "set_reminder",
  sideEffects: false,
  description:
    `Set a reminder. When it is due you get the message "${MARK}<text>" in this conversation: ` +
    "then tell the user, or do what it says.",
  input: z
    .object({
      text: z.string().trim().min(1).max(10_000),
      at: z.string().optional().describe("ISO 8601, read in timeZone unless it has an offset."),
      after: spanSchema.optional().describe("From now."),
      repeat: repeatSchema.optional(),
      timeZone: timeZoneSchema,
    })
    .refine(
      ({ at, after, repeat }) => [at, after, repeat].filter(Boolean).length === 1,
      "Give one of at, after and repeat",
    ),
  run({ text, at, after = {}, repeat, timeZone }, ctx) {
    const zone = zoneOf(timeZone, ctx);
    const now = DateTime.now().setZone(zone);
    if (repeat) {
      const timing = { cron: repeat, timeZone: zone.name };
      const id = ctx.repeat({ text: MARK + text, ...timing });
      return { id, text, repeat, ...describeTime(DateTime.fromJSDate(nextOccurrence(timing, new Date()), { zone })) };
    }
    const due = at ? parseTime(at, zone) : addSpan(now, after);
    if (due <= now)
      throw new ToolError(`${describeTime(due).time} is not in the future. It is now ${describeTime(now).time}.`);
    return { id: ctx.schedule({ text: MARK + text, at: due.toJSDate() }), text, ...describeTime(due) };
  },
});

const listReminders = defineTool({
  name: "list_reminders",
  sideEffects: false,
  description: "Show this conversation's reminders that are not due yet, or that repeat.",
  input: z.object({ timeZone: timeZoneSchema }),
  async run({ timeZone }, ctx) {
    const zone = zoneOf(timeZone, ctx);
    return (await pendingReminders(ctx)).map(({ id, text, at, cron, timeZone: own }) => ({
      id,
      text: text.slice(MARK.length),
      ...(cron && { repeat: cron }),
      ...(at ? describeTime(DateTime.fromJSDate(at, { zone: own ?? zone })) : { paused: true }),
    }));
  },
});

const cancelReminder = defineTool({
  name: "cancel_reminder",
  sideEffects: false,
  description: "Cancel a reminder.",
  input: z.object({ id: z.string().trim() }),
  async run({ id }, ctx) {
    if (!(await pendingReminders(ctx)).some((reminder) => reminder.id === id)) {
      throw new ToolError(`No reminder with the id "${id}" is waiting. Call list_reminders to see the ids.`);
    }
    ctx.unschedule(id);
    return "Cancelled.";
  },
});

/** `set_reminder`, `list_reminders` and `cancel_reminder`. A reminder wakes its session once, or on a schedule. */
export const reminderTools: Tool[] = [setReminder, listReminders, cancelReminder];
