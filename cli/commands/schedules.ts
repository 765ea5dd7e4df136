import type { ScheduleInfo } from "../../client/index.js";
import { EverloopError } from "../../protocol/errors.js";
import { assistantsOnline, withClient } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { note, print, printJson, printTable } from "../terminal.js";

interface ListOptions extends GlobalOptions {
  user?: string;
  session?: string;
}

interface SetOptions extends ListOptions {
  assistant: string;
  timeZone?: string;
  overlap?: ScheduleInfo["overlap"];
  maxDelay?: `${number}`;
}

const shortTime = (time: string): string => time.replace(/\.\d+Z$/, "Z");

function lastOf({ lastRun, lastSkip }: ScheduleInfo): string {
  const run = lastRun && `${shortTime(lastRun.at)} ${lastRun.error?.code ?? lastRun.outcome ?? lastRun.status}`;
  const isSkipLater = lastSkip && lastSkip.at > (lastRun?.at ?? "");
  return [run, isSkipLater && `skipped ${shortTime(lastSkip.at)} (${lastSkip.reason})`].filter(Boolean).join(", then ");
}

function report(schedule: ScheduleInfo, { json }: GlobalOptions): void {
  if (json) printJson(schedule);
  else print(schedule.nextAt ? `Next run: ${shortTime(schedule.nextAt)}` : "Paused.");
}

export function list(options: ListOptions): Promise<void> {
  return withClient(options, async (client) => {
    const all = await client.listSchedules({ userId: options.user, sessionId: options.session });
    if (options.json) return printJson(all);
    if (all.length === 0) return note('No schedules. Make one with "everloop schedules set".');
    printTable([
      ["SCHEDULE", "CRON", "ZONE", "ASSISTANT", "NEXT", "LAST"],
      ...all.map((one) => [
        one.id,
        one.cron,
        one.timeZone,
        one.assistant,
        shortTime(one.nextAt ?? "paused"),
        lastOf(one),
      ]),
    ]);
  });
}

export function set(id: string, cron: string, text: string, options: SetOptions): Promise<void> {
  return withClient(options, async (client) => {
    const { assistant, timeZone, overlap, maxDelay, session: sessionId, user: userId } = options;
    const online = await assistantsOnline(client);
    // Or a typing mistake would show only at the first run.
    if (online.length > 0 && !online.includes(assistant)) {
      throw new EverloopError(
        "UNKNOWN_ASSISTANT",
        `No assistant is named "${assistant}". The workers have: ${online.join(", ")}.`,
      );
    }
    report(
      await client.schedule(id, { cron, text, assistant, timeZone, overlap, maxDelay, sessionId, userId }),
      options,
    );
  });
}

export function pause(id: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => report(await client.pauseSchedule(id), options));
}

export function resume(id: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => report(await client.resumeSchedule(id), options));
}

export function trigger(id: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => {
    const run = await client.triggerSchedule(id);
    if (options.json) printJson(run);
    else print(`Started turn ${run.turnId} in session ${run.sessionId}`);
  });
}

export function remove(id: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => {
    await client.getSchedule(id);
    await client.unschedule(id);
    print("Ended. Its sessions stay.");
  });
}
