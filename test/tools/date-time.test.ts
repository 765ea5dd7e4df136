import { dateTime } from "everloop/tools";
import { expect, test } from "vitest";
import { call, toolError } from "./call.js";

test("the time now is given in the session's zone, else in UTC", async () => {
  const before = Date.now() - 1000;
  const { time, timeZone } = await call(dateTime, {}, { env: new Map([["timeZone", "Asia/Kolkata"]]) });

  expect([timeZone, `${time}`.slice(-6)]).toEqual(["Asia/Kolkata", "+05:30"]);
  expect(Date.parse(time)).toBeGreaterThanOrEqual(before);
  expect(Date.parse(time)).toBeLessThanOrEqual(Date.now());
  expect(await call(dateTime, {})).toMatchObject({ timeZone: "UTC" });
});

test.each([
  [{ time: "2030-03-30T09:00", timeZone: "Europe/Paris", add: { days: 1 } }, "2030-03-31T09:00:00+02:00"],
  [{ time: "2030-03-30T09:00", timeZone: "Europe/Paris", add: { hours: 24 } }, "2030-03-31T10:00:00+02:00"],
  [{ time: "2028-01-31", add: { months: 1 } }, "2028-02-29T00:00:00+00:00"],
  [{ time: "2030-07-01 09:00", timeZone: "america/new york", convertTo: "Asia/Tokyo" }, "2030-07-01T22:00:00+09:00"],
  [{ time: "2030-07-01T09:00Z", timeZone: "UTC+2" }, "2030-07-01T11:00:00+02:00"],
])("%j is %s", async (input, time) => {
  expect(await call(dateTime, input)).toMatchObject({ time });
});

test("it names the weekday and measures the span to another date", async () => {
  expect(await call(dateTime, { time: "2030-01-01", until: "2030-03-01T06:00" })).toMatchObject({
    weekday: "Tuesday",
    until: { days: 59, hours: 6, minutes: 0, seconds: 0 },
  });
});

test.each([
  [{ timeZone: "Mars/Olympus" }, /not a time zone/],
  [{ timeZone: "BST" }, /Use an IANA name/],
  [{ time: "01/02/2030" }, /Use ISO 8601/],
  [{ time: "2030-02-30" }, /Use ISO 8601/],
  [{ add: { years: 1e9 } }, /outside the years/],
])("%j is refused", async (input, reason) => {
  await expect(call(dateTime, input)).rejects.toMatchObject(toolError(reason));
});
