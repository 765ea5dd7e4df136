import { join } from "node:path";
import { connect } from "everloop/client";
import { expect, test } from "vitest";
import { readLocomo } from "../../bench/memory/locomo.js";
import { meanPercent, measureRecall } from "../../bench/memory/recall.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

test("recall@10 on LoCoMo is at least 77 without embeddings, and alike on every database", async ({ skip }) => {
  const data = process.env.EVERLOOP_TEST_DATA ?? skip("EVERLOOP_TEST_DATA is not set");
  const samples = readLocomo(join(data, "memory", "locomo-first-five.json"));
  const recalls = [];
  for (const dialect of dialects) {
    await using client = await connect({ databaseUrl: freshDatabaseUrl(dialect) });
    const shares = (await measureRecall((user) => client.memory(user), samples)).flat();
    expect(shares).toHaveLength(760);
    recalls.push(meanPercent(shares));
  }
  expect(Math.min(...recalls)).toBeGreaterThanOrEqual(77);
  expect(Math.max(...recalls) - Math.min(...recalls)).toBeLessThanOrEqual(2);
}, 300_000);
