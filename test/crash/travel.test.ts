import { crashTest } from "everloop/testing";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
import { rewinding } from "./travel.js";

test("a rewind that is killed between two compensations undoes each call once, in order", {
  timeout: 300_000,
}, async () => {
  const only = "travel, turn 2, undoing 2, tool book: after its effect";
  const { cases } = await crashTest({ ...rewinding(temporaryFolder()), only, concurrency: 1 });
  expect(cases).toMatchObject([{ struck: true, repeatedTools: ["book"] }]);
});
