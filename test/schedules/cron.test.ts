import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { cronSchema, ianaZoneSchema, nextOccurrence } from "../../dist/conversation/cron.js";

const HOUR = 3600_000;

function occurrences(cron: string, timeZone: string, from: string, count: number) {
  let time = new Date(from);
  return Array.from({ length: count }, () => {
    time = nextOccurrence({ cron, timeZone }, time);
    return DateTime.fromJSDate(time, { zone: timeZone }).toFormat("MM-dd HH:mmZZ");
  });
}

test("a time that the clocks skip runs an hour later, and one that they repeat runs once", () => {
  expect(occurrences("30 2 * * *", "America/New_York", "2027-03-13T00:00Z", 3)).toEqual([
    "03-13 02:30-05:00",
    "03-14 03:30-04:00",
    "03-15 02:30-04:00",
  ]);
  expect(occurrences("30 1 * * *", "America/New_York", "2027-11-07T00:00Z", 2)).toEqual([
    "11-07 01:30-04:00",
    "11-08 01:30-05:00",
  ]);
  expect(occurrences("30 * * * *", "America/New_York", "2027-11-07T05:00Z", 3)).toEqual([
    "11-07 01:30-04:00",
    "11-07 01:30-05:00",
    "11-07 02:30-05:00",
  ]);
  expect(occurrences("0,45 1,2 * * *", "America/New_York", "2027-11-07T06:05Z", 1)).toEqual(["11-07 02:00-05:00"]);
  expect(occurrences("15,45 2 * * *", "America/New_York", "2027-03-14T07:20Z", 1)).toEqual(["03-14 03:45-04:00"]);
});

// Clocks that change at midnight, by half an hour, and by two hours.
test.each([
  ["America/New_York", "2027-03-14T07:00Z", "2027-11-07T06:00Z"],
  ["Europe/Berlin", "2027-03-28T01:00Z", "2027-10-31T01:00Z"],
  ["America/Havana", "2025-03-09T05:00Z", "2025-11-02T05:00Z"],
  ["America/Santiago", "2025-09-07T04:00Z", "2025-04-06T03:00Z"],
  ["Australia/Lord_Howe", "2025-10-04T15:30Z", "2025-04-05T15:00Z"],
  ["Antarctica/Troll", "2025-03-30T01:00Z", "2025-10-26T01:00Z"],
])("in %s a daily time comes once on each day around both changes, however late a run is", (timeZone, ...changes) => {
  for (const change of changes.map(Date.parse)) {
    for (const hour of [23, 0, 1, 2, 3]) {
      for (const minute of [0, 45]) {
        for (const lateMs of [20, HOUR / 3, 1.5 * HOUR]) {
          const timing = { cron: `${minute} ${hour} * * *`, timeZone };
          const what = `${timing.cron} near ${new Date(change).toISOString()}, ${lateMs} ms late`;
          let time = nextOccurrence(timing, new Date(change - 50 * HOUR));
          for (let day = 0; day < 4; day++) {
            const next = nextOccurrence(timing, new Date(time.getTime() + lateMs));
            expect(Math.abs(next.getTime() - time.getTime() - 24 * HOUR), what).toBeLessThanOrEqual(2 * HOUR);
            time = next;
          }
        }
      }
    }
  }
});

test("an @every keeps its step after a late run, and a day and a weekday mean either", () => {
  const timing = { cron: "@every 90m", timeZone: "UTC" };
  const first = nextOccurrence(timing, new Date("2027-01-01T00:10:00.400Z"));
  expect(first).toEqual(new Date("2027-01-01T01:40Z"));
  expect(nextOccurrence(timing, new Date("2027-01-01T05:00Z"), first)).toEqual(new Date("2027-01-01T06:10Z"));
  expect(occurrences("0 9 13 * FRI", "UTC", "2027-01-08T12:00Z", 2)).toEqual([
    "01-13 09:00+00:00",
    "01-15 09:00+00:00",
  ]);
});

test("cron is read as people type it, and what would run at other times than meant is refused", () => {
  expect(
    ["\uFEFF 0\t9 * *\u00a0mon-FRI\r\n", "@Daily", "@every  2 H", "*/5 * * * * * *"].map((text) =>
      cronSchema.parse(text),
    ),
  ).toEqual(["0 9 * * mon-FRI", "@daily", "@every 2 h", "*/5 * * * * * *"]);
  const wrong = [
    "",
    "9",
    "0 9 * *",
    "every day",
    "0 25 * * *",
    "0 0 30 2 *",
    "0 0 31 2,4 *",
    "*/0 * * * *",
    "@reboot",
    "@every 0s",
    "0 0 9 * * * 2030",
  ];
  expect(wrong.filter((text) => cronSchema.safeParse(text).success)).toEqual([]);
  expect(ianaZoneSchema.parse(" america/new york ")).toBe("america/new_york");
  expect(["EST", "BST", "+02:00", "Mars/Olympus", ""].filter((name) => ianaZoneSchema.safeParse(name).success)).toEqual(
    [],
  );
});
