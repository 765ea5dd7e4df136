import { crashTest } from "everloop/testing";
import { expect, test } from "vitest";
import { analyst } from "./analyst.js";

test("the analyst leaves its report although a delegate's long tool is killed at page 5", {
  timeout: 300_000,
}, async () => {
  const postgresUrl = process.env.EVERLOOP_TEST_POSTGRES_URL;
  const report = await crashTest({
    ...analyst,
    postgresUrl,
    only: "fetch_news: after a checkpoint (4)",
    concurrency: 1,
  });

  expect(report.cases).toMatchObject([{ struck: true, repeatedTools: ["fetch_news"] }]);
  expect(report.boundaries).toContain("schedule, starting a run: after its commit");
});
