import { setTimeout as delay } from "node:timers/promises";
import type { Name } from "../entrants.ts";
import { type Bench, Rig } from "../rig.ts";
import type { Death, Runner, Sample } from "../runner.ts";
import { median, orderOf, percentile } from "../statistics.ts";

export type TurnResults = Partial<
  Record<Name, { ms: number; p90Ms: number; firstMs: number; samples: number; death?: Death }>
>;

/** Lets the bookkeeping after a reply end, as it would while a user reads. */
const PAUSE_MS = 30;
const WARM_UP_SESSION_TURNS = 5;

/** In short sessions, so that it leaves no long conversation behind. */
export async function warmUp(runner: Runner, { turns, capMs }: Bench["sizes"]["warmUp"]): Promise<void> {
  // The first turn waits for the worker's start, which is not to use up the time.
  await runner.turn("warm-up");
  const deadline = performance.now() + capMs;
  for (let turn = 1; turn < turns && performance.now() < deadline; turn++) {
    await runner.turn(`warm-up-${Math.floor(turn / WARM_UP_SESSION_TURNS)}`);
  }
}

export async function turn(bench: Bench): Promise<TurnResults> {
  const { rounds, turns, capMs } = bench.sizes.turn;
  await using rig = new Rig(bench);
  const entries = (await rig.enterAll()).map((runner) => ({ runner, samples: [] as Sample[] }));
  for (const { runner } of entries) await warmUp(runner, bench.sizes.warmUp);

  for (let round = 0; round < rounds; round++) {
    for (const { runner, samples } of orderOf(entries, round)) {
      // A session's first turn also creates it, and is not counted.
      await runner.turn(`round-${round}`);
      const deadline = performance.now() + capMs;
      for (let done = 0; done < turns && (done < 2 || performance.now() < deadline); done++) {
        await delay(PAUSE_MS);
        const sample = await runner.turn(`round-${round}`);
        if (sample) samples.push(sample);
      }
    }
  }
  return Object.fromEntries(
    entries.map(({ runner: { name, death }, samples }) => {
      const all = samples.map(({ ms }) => ms);
      const firstMs = median(samples.map((sample) => sample.firstMs));
      return [name, { ms: median(all), p90Ms: percentile(all, 0.9), firstMs, samples: all.length, death }];
    }),
  );
}
