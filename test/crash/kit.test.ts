import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CrashTestError, calls, crashTest } from "everloop/testing";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
import { shop } from "./shop.js";

const postgresUrl = process.env.EVERLOOP_TEST_POSTGRES_URL;
const SEVERAL_RUNS = { timeout: 300_000 };

test(
  "a session with parallel tools, an approval, a steer, a compaction and a rollover survives every kind of fault",
  SEVERAL_RUNS,
  async () => {
    const faults = ["kill", "freeze", "terminate", "restartTemporal"] as const;
    const only = /tool (charge|record_order): (during|after its effect)|step 1, model call: during/;
    const report = await crashTest({
      ...shop(temporaryFolder()),
      faults: [...faults],
      only,
      sample: 4,
      concurrency: 2,
    });

    expect(report.cases).toMatchObject(
      faults.map((fault) => ({ fault, struck: true, recoveryMs: expect.any(Number) })),
    );
    expect(report.boundaries).toEqual(
      expect.arrayContaining([
        ...["before it", "during it", "after its effect", "inside its commit", "after its commit"].map(
          (phase) => `shop, turn 1, step 0.1, tool record_order: ${phase}`,
        ),
        "shop, turn 1, step 1, model call: during it",
        "shop, storing a decision: after its commit",
        "shop, turn 2, compaction: after its effect",
        "shop, memory update: during it",
      ]),
    );
  },
);

test.skipIf(!postgresUrl)("it survives a seeded sample of kills on PostgreSQL", SEVERAL_RUNS, async () => {
  // Every run passes these. Which attempts find their step stored already depends on when the rollover falls.
  const only = /(during it|after its effect|inside its commit)$/;
  const { cases } = await crashTest({ ...shop(temporaryFolder()), postgresUrl, only, sample: 2, concurrency: 1 });
  expect(cases.map(({ struck }) => struck)).toEqual([true, true]);
});

test(
  "a tool that charges a card with no idempotency key is caught, at the boundary where it matters",
  SEVERAL_RUNS,
  async () => {
    const error = await crashTest({
      ...shop(temporaryFolder()),
      model: ({ step }) => (step === 0 ? calls("charge", { item: "lamp" }) : "Paid."),
      scenario: async ({ client, id }) => (await client.startSession("careless", id)).processMessage("Pay."),
      only: /tool charge: after/,
      concurrency: 1,
    }).catch((error) => error);

    expect(error).toBeInstanceOf(CrashTestError);
    expect(error.message.split("\n")).toEqual([
      "Boundaries: 14. Faults: 2. Runs that broke an invariant: 1.",
      'kill at "careless, turn 1, step 0.0, tool charge: after its effect" broke:',
      '  - same effects: "charged lamp" happened 2 times, not 1. A tool ran again (charge): pass ctx.idempotencyKey to the service, write through ctx.commit, or set atMostOnce.',
      "Ran again with the same idempotencyKey, by design: charge.",
    ]);
  },
);

test("a scenario that fails without any fault is reported as that", async () => {
  const scenario = ({ client }) => client.startSession("shop", "always-the-same");
  await expect(crashTest({ ...shop(temporaryFolder()), scenario })).rejects.toThrow(
    /Without any fault broke:\n.*the scenario passes: The session id "always-the-same" would be the same in every run/,
  );
});

test("an app that cannot load is reported with its own error", async () => {
  const folder = temporaryFolder();
  const app = join(folder, "app.ts");
  writeFileSync(app, 'const reason: string = "No key for the bank";\nthrow new Error(reason);');
  await expect(crashTest({ ...shop(folder), app })).rejects.toThrow(/app\.ts failed to load.*No key for the bank/);
});

test("a list of replies is refused, since a crash would use it up", async () => {
  await expect(crashTest({ ...shop(temporaryFolder()), model: ["Hi"] as never })).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining("a crash repeats a request"),
  });
});
