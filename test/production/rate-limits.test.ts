import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Generation, GenerationRequest } from "../../models/types.js";
import { type RateLimit, RateLimiter } from "../../worker/rate-limits.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Sends requests at once, each of which takes 10 s and uses 600 tokens. Resolves to the second at which each began. */
async function startTimes(
  limits: Record<string, RateLimit>,
  models: string[],
  { workers = 1, words = 1, users = "" } = {},
) {
  const limiter = new RateLimiter(limits);
  limiter.shareWith(workers);
  const [start, times] = [Date.now(), [] as number[]];
  for (const [index, model] of models.entries()) {
    const messages = [{ role: "user", content: "word ".repeat(words) }];
    const request = { target: { model }, messages, signal: new AbortController().signal } as GenerationRequest;
    void limiter.run(
      request,
      async () => {
        times[index] = (Date.now() - start) / 1000;
        await new Promise((resolve) => setTimeout(resolve, 10_000));
        return { usage: { totalTokens: 600 } } as Generation;
      },
      users[index] ?? "u",
    );
  }
  await vi.runAllTimersAsync();
  return times;
}

test("no minute holds more requests than the limit, and each model has its own", async () => {
  const limits = { "*": { requestsPerMinute: 2 }, free: {} };

  expect(await startTimes(limits, [..."aaaaab", "free", "free", "free"])).toEqual([0, 0, 60, 60, 120, 0, 0, 0, 0]);
});

test("each worker takes an equal share, and never none", async () => {
  expect(await startTimes({ a: { concurrentRequests: 6 } }, [..."aaa"], { workers: 3 })).toEqual([0, 0, 10]);
  expect(await startTimes({ a: { concurrentRequests: 1 } }, [..."aa"], { workers: 3 })).toEqual([0, 10]);
});

test("tokens count as estimated until the provider has said how many they were", async () => {
  const limit = { tokensPerMinute: 1000 };

  expect(await startTimes({ a: { ...limit, concurrentRequests: 1 } }, [..."aaa"])).toEqual([0, 10, 60]);
  expect(await startTimes({ a: limit }, [..."aa"], { words: 5000 })).toEqual([0, 60]);
});

test("one user leaves a tenth of a limit free, and the user who has had least goes next", async () => {
  const flood = (count: number, limit: RateLimit) =>
    startTimes({ a: limit }, Array(count + 1).fill("a"), { users: `${"m".repeat(count)}g` });

  for (const limit of [{ concurrentRequests: 20 }, { requestsPerMinute: 20 }]) {
    const times = await flood(100, limit);
    expect([times.at(-1), times.filter((second) => second === 0).length]).toEqual([0, 19]);
  }
  expect(await flood(4, { concurrentRequests: 2 })).toEqual([0, 0, 10, 20, 10]);
});
