// "Yesterday" and "last week", in English, by the user's own calendar.
import { DateTime, Info } from "luxon";

export interface Clock {
  /** Default: the present. */
  now?: Date | undefined;
  timeZone?: unknown;
}

export interface Period {
  after: Date;
  before: Date;
}

type Unit = "day" | "week" | "month" | "year";

const MAX_PERIODS = 4;
const NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split(" ");
const WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split(" ");
const COUNT = `(\\d{1,3}|${NUMBERS.join("|")}|(?:a )?couple(?: of)?|(?:a )?few|several|an?)`;
const UNIT = "(day|week|month|year)s?";
/** "Two weeks ago" is a rough figure. This is how many days it may be off by. */
const LEEWAY_DAYS: Record<Unit, number> = { day: 1, week: 3, month: 15, year: 120 };

function countOf(text = "a"): number {
  if (text.includes("couple")) return 2;
  if (/few|several/.test(text)) return 3;
  return Number(text) || NUMBERS.indexOf(text) + 1 || 1;
}

/** Each phrase with the first and the last day that it means. The first that fits some words takes them. */
const PHRASES: [string, (today: DateTime, ...parts: string[]) => [DateTime, DateTime]][] = [
  ["day before yesterday", (today) => [today.minus({ days: 2 }), today.minus({ days: 2 })]],
  ["yesterday|last night", (today) => [today.minus({ days: 1 }), today.minus({ days: 1 })]],
  ["today|tonight|this (?:morning|afternoon|evening)", (today) => [today, today]],
  [
    `${COUNT} ${UNIT} ago`,
    (today, count, unit) => {
      const [then, days] = [today.minus({ [unit]: countOf(count) }), LEEWAY_DAYS[unit as Unit]];
      return [then.minus({ days }), then.plus({ days })];
    },
  ],
  [
    `(?:the last|past|last(?= ${COUNT} )) (?:${COUNT} )?${UNIT}(?! of)`,
    (today, _, count, unit) => [today.minus({ [unit]: countOf(count) }), today],
  ],
  [
    "(?<!the )(?:last|this past) weekend",
    (today) => [today.startOf("week").minus({ days: 2 }), today.startOf("week").minus({ days: 1 })],
  ],
  [
    "(?<!the )(last|this) (week|month|year)",
    (today, which, unit) => {
      const then = today.minus({ [unit]: which === "last" ? 1 : 0 });
      return [then.startOf(unit as Unit), then.endOf(unit as Unit)];
    },
  ],
  [
    `(?<!the )(?:last|this past) (${WEEKDAYS.join("|")})`,
    (today, name) => {
      const then = today.minus({ days: ((today.weekday - WEEKDAYS.indexOf(name) + 5) % 7) + 1 });
      return [then, then];
    },
  ],
];

export function isTimeZone(name: unknown): name is string {
  return typeof name === "string" && Info.normalizeZone(name).isValid;
}

/** A session's `timeZone` can hold anything. What names no zone means UTC, never the worker's zone: workers differ. */
export function localTime(at: Date, timeZone: unknown): DateTime {
  return DateTime.fromJSDate(at, { zone: isTimeZone(timeZone) ? timeZone : "utc" }).setLocale("en");
}

/** The periods that a query names relative to now. Weeks start on Monday. */
export function periodsIn(query: string, { now = new Date(), timeZone }: Clock): Period[] {
  const periods: Period[] = [];
  let rest = query.toLowerCase().replace(/\s+/g, " ");
  for (const [phrase, daysOf] of PHRASES) {
    rest = rest.replace(new RegExp(`\\b(?:${phrase})\\b`, "g"), (_match, ...parts) => {
      if (periods.length === MAX_PERIODS) return "";
      const [first, last] = daysOf(localTime(now, timeZone), ...parts);
      periods.push({
        after: first.startOf("day").toJSDate(),
        before: last.plus({ days: 1 }).startOf("day").toJSDate(),
      });
      return "";
    });
  }
  return periods;
}
