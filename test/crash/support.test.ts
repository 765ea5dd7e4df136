import { crashTest } from "everloop/testing";
import { expect, test } from "vitest";
import { startPayments } from "../../examples/support/payments.js";
import { support } from "./support.js";

const postgresUrl = process.env.EVERLOOP_TEST_POSTGRES_URL;
const TWO_RUNS = { timeout: 300_000 };

test("the support desk survives a kill between asking for a refund and storing that it has", TWO_RUNS, async () => {
  await using payments = await startPayments();
  const only = "background refund, the call: after its effect";
  const report = await crashTest({ ...support(payments), postgresUrl, only, concurrency: 1 });

  expect(report.cases).toMatchObject([{ struck: true }]);
  expect(report.boundaries).toEqual(
    expect.arrayContaining([
      "triage, turn 1, step 0.0, tool transfer_to_billing: after its effect",
      "billing, turn 1, step 1, model call: during it",
      "background refund, sending its result: after its commit",
    ]),
  );
});

test("a secret that gets into the conversation is found", TWO_RUNS, async () => {
  await using payments = await startPayments();
  const error = await crashTest({
    ...support(payments),
    postgresUrl,
    model: ({ userText }) => userText,
    async scenario({ client, id }) {
      const token = payments.signIn(id);
      await (await client.startSession("triage", id)).processMessage(`It is ${token}.`, { secrets: { token } });
    },
  }).catch((error) => error);

  expect(error.message).toMatch(
    postgresUrl ? /A secret is in the table messages/ : /A secret is in the file everloop.db/,
  );
  expect(error.message).toContain("A secret is in Temporal's history");
});
