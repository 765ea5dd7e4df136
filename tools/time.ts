import { DateTime, Info, type Zone } from "luxon";
import { z } from "zod";
import type { ToolContext } from "../assistant/index.js";
import { ToolError } from "../assistant/index.js";

const amount = z.number().min(-1e9).max(1e9).optional();

export const spanSchema = z.strictObject({
  years: amount,
  months: amount,
  weeks: amount,
  days: amount,
  hours: amount,
  minutes: amount,
  seconds: amount,
});

export const timeZoneSchema = z.string().optional().describe("An IANA name such as Europe/Paris. Default: the user's.");

/** The named zone, else the session's `timeZone`, else UTC. Never the worker's: workers differ. */
export function zoneOf(name: string | undefined, { env }: Pick<ToolContext, "env">): Zone {
  const wanted = (name || env.get<string>("timeZone") || "UTC").trim().replaceAll(" ", "_");
  const zone = Info.normalizeZone(wanted);
  // Intl accepts abbreviations and guesses: for it, BST is Bangladesh and EST has no summer time.
  const unambiguous = wanted.includes("/") || /^(utc|gmt)/i.test(wanted);
  if (zone.isValid && unambiguous) return zone;
  throw new ToolError(`"${wanted}" is not a time zone. Use an IANA name such as America/New_York, or UTC+2.`);
}

/** ISO 8601. A time with no offset is read in `zone`. */
export function parseTime(text: string, zone: Zone): DateTime<true> {
  const iso = text.trim().replace(/^(\d{4}-\d\d-\d\d) /, "$1T");
  const time = DateTime.fromISO(iso, { zone });
  if (time.isValid) return time;
  throw new ToolError(`"${text}" is not a date and time. Use ISO 8601, as in 2030-01-31T09:00.`);
}

/** Calendar arithmetic: a day later is the same time on the clock, also across a change to summer time. */
export function addSpan(time: DateTime, span: z.output<typeof spanSchema>): DateTime {
  const moved = time.plus(span);
  if (moved.year >= 1 && moved.year <= 9999) return moved;
  throw new ToolError("That date is outside the years 1 to 9999.");
}

export function describeTime(time: DateTime): { time: string; weekday: string; timeZone: string } {
  return {
    time: time.toFormat("yyyy-MM-dd'T'HH:mm:ssZZ", { locale: "en-US" }),
    weekday: time.toFormat("cccc", { locale: "en-US" }),
    timeZone: time.zone.name,
  };
}
