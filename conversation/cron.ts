// When a schedule's occurrences are. Given a zone, Temporal and the parser both skip or repeat some when the clocks change.
import { type CronExpression, CronExpressionParser } from "cron-parser";
import { IANAZone } from "luxon";
import { z } from "zod";
import { messageOf } from "../protocol/errors.js";

export interface Timing {
  cron: string;
  timeZone: string;
}

const UNIT_MS = { s: 1000, m: 60_000, h: 3600_000, d: 24 * 3600_000 };
const FORMS =
  'Give minute, hour, day, month and weekday, as in "30 9 * * MON-FRI", with seconds first if you need them; or "@daily", or "@every 90m"';

/** The period of an `@every`, in milliseconds. */
export function periodOf(cron: string): number | undefined {
  const [, count, unit] = /^@every ([1-9]\d{0,3}) ?([smhd])$/.exec(cron) ?? [];
  return unit ? Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS] : undefined;
}

/** It steps through readings of a clock, written as if they were UTC. */
export function parseCron(cron: string): CronExpression {
  // Temporal writes a year after the six fields. Without a seed, an H would mean another time at each reading.
  return CronExpressionParser.parse(cron.replace(/^((?:\S+ ){6})\*$/, "$1"), { tz: "UTC", hashSeed: cron });
}

function nextByClock({ cron, timeZone }: Timing, time: number): number {
  const [expression, zone] = [parseCron(cron), IANAZone.create(timeZone)];
  const offsetAt = (instant: number): number => zone.offset(instant) * UNIT_MS.m;
  const offsetsNear = (instant: number): number[] => [offsetAt(instant - UNIT_MS.d), offsetAt(instant + UNIT_MS.d)];
  const instantsOfNext = (): number[] => {
    const reading = expression.next().getTime();
    const guesses = offsetsNear(reading).map((offset) => reading - offset);
    const real = guesses.filter((instant) => instant + offsetAt(instant) === reading);
    // A reading that the clocks skip is taken by the old offset. One that they repeat counts once, unless every hour does.
    const count = real.length > 0 && expression.fields.hour.values.length === 24 ? 2 : 1;
    return (real.length > 0 ? real : guesses).slice(0, count).filter((instant) => instant > time);
  };

  const found: number[] = [];
  expression.reset(new Date(time + offsetAt(time)));
  while (found.length === 0) found.push(...instantsOfNext());
  // Near a change, a reading that the clock has passed may still be to come.
  for (const offset of offsetsNear(time).filter((other) => other < offsetAt(time))) {
    expression.reset(new Date(time + offset));
    found.push(...instantsOfNext());
  }
  return Math.min(...found);
}

/** The first occurrence after `time`. An `@every` keeps in step with `earlier`, which is one of its occurrences. */
export function nextOccurrence(timing: Timing, time: Date, earlier: Date = time): Date {
  const period = periodOf(timing.cron);
  if (period === undefined) return new Date(nextByClock(timing, time.getTime()));
  const start = earlier.getTime() - earlier.getMilliseconds();
  return new Date(start + (Math.floor((time.getTime() - start) / period) + 1) * period);
}

function findFault(cron: string): string | undefined {
  if (periodOf(cron) !== undefined) return undefined;
  // The parser would fill in missing fields, and so take "9" for every minute of some day.
  if (!/^@\w+$|^[^@ ]+( \S+){4,6}$/.test(cron)) return FORMS;
  try {
    nextOccurrence({ cron, timeZone: "UTC" }, new Date());
    return undefined;
  } catch (error) {
    return `${messageOf(error).replace(/.*loop limit.*/, "That date never comes")}. ${FORMS}`;
  }
}

export const cronSchema: z.ZodType<string, string> = z
  .string()
  .max(500)
  .overwrite((text) =>
    text
      .trim()
      .replace(/\s+/g, " ")
      .replace(/^@.*/, (name) => name.toLowerCase()),
  )
  .superRefine((cron, ctx) => {
    const fault = findFault(cron);
    if (fault) ctx.addIssue(fault);
  });

/** The zone's name as the time zone database spells it, or `undefined` if there is no such zone. */
export function canonicalZone(name: string): string | undefined {
  try {
    return new Intl.DateTimeFormat("en-US", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

/** Intl accepts abbreviations and guesses: for it, BST is Bangladesh and EST has no summer time. */
export const ianaZoneSchema: z.ZodType<string, string> = z
  .string()
  .overwrite((name) => name.trim().replaceAll(" ", "_"))
  .refine(
    (name) => /\/|^(utc|gmt)$/i.test(name) && canonicalZone(name) !== undefined,
    "Use an IANA name such as America/New_York, or UTC",
  );
