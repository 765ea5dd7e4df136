import { join } from "node:path";
import { connect } from "everloop/client";
import { expect, test } from "vitest";
import { readLocomo } from "../../bench/memory/locomo.js";
import { readLongMemEval } from "../../bench/memory/longmemeval.js";
import { meanPercent, measureRecall } from "../../bench/memory/recall.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

const data = process.env.EVERLOOP_TEST_DATA;

test.skipIf(!data)(
  "recall@10 on LoCoMo is at least 79.2 by words, and alike on every database",
  async () => {
    const samples = readLocomo(join(data ?? "", "memory", "locomo-first-five.json"));
    const recalls = [];
    for (const dialect of dialects) {
      await using client = await connect({ databaseUrl: freshDatabaseUrl(dialect) });
      const shares = (await measureRecall((user) => client.memory(user), samples)).flat();
      expect(shares).toHaveLength(760);
      recalls.push(meanPercent(shares));
    }
    expect(Math.min(...recalls)).toBeGreaterThanOrEqual(79.2);
    expect(Math.max(...recalls) - Math.min(...recalls)).toBeLessThanOrEqual(0.1);
  },
  300_000,
);

test.skipIf(!data)("recall@10 on twelve questions of LongMemEval is at least 78 by words", async () => {
  const samples = readLongMemEval(join(data ?? "", "memory", "longmemeval-tenth.jsonl.gz")).slice(0, 12);
  await using client = await connect({ databaseUrl: freshDatabaseUrl("sqlite") });
  expect(meanPercent((await measureRecall((user) => client.memory(user), samples)).flat())).toBeGreaterThanOrEqual(78);
});
