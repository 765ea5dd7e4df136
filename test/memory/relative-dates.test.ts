import { expect, test } from "vitest";
import { periodsIn } from "../../memory/relative-dates.js";

// A Wednesday.
const now = new Date("2025-05-14T10:00Z");

test.each([
  ["the day before yesterday", "05-12", "05-13"],
  ["Last  Week", "05-05", "05-12"],
  ["last weekend", "05-10", "05-12"],
  ["this month", "05-01", "06-01"],
  ["last month", "04-01", "05-01"],
  ["in the last month", "04-14", "05-15"],
  ["the past two weeks", "04-30", "05-15"],
  ["last 3 days", "05-11", "05-15"],
  ["a couple of days ago", "05-11", "05-14"],
  ["four weeks ago", "04-13", "04-20"],
  ["last Wednesday", "05-07", "05-08"],
  ["last Tuesday", "05-13", "05-14"],
])("%s runs from %s until %s", (query, after, before) => {
  expect(periodsIn(query, { now })).toEqual([{ after: new Date(`2025-${after}`), before: new Date(`2025-${before}`) }]);
});

test.each(["my last name", "the last week of June", "the last Friday of May"])("%s names no period", (query) => {
  expect(periodsIn(query, { now })).toEqual([]);
});
