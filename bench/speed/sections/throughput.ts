import type { Name } from "../entrants.ts";
import { type Bench, Rig } from "../rig.ts";
import type { Death, Runner } from "../runner.ts";
import { median, orderOf, times } from "../statistics.ts";

export type ThroughputResults = Partial<Record<Name, { turnsPerSecond: number; rounds: number[]; death?: Death }>>;

export async function throughput(bench: Bench): Promise<ThroughputResults> {
  const { sessions, rounds, turns } = bench.sizes.throughput;
  await using rig = new Rig(bench);
  const entries = (await rig.enterAll()).map((runner) => ({ runner, rates: [] as number[] }));
  const runAllTo = (runner: Runner, last: number): Promise<unknown> =>
    Promise.all(times(sessions, (index) => runner.runTo(`session-${index}`, last)));
  for (const { runner } of entries) await runAllTo(runner, 1);

  for (let round = 0; round < rounds; round++) {
    for (const { runner, rates } of orderOf(entries, round)) {
      const started = performance.now();
      await runAllTo(runner, 1 + (round + 1) * turns);
      if (!runner.death) rates.push((sessions * turns * 1000) / (performance.now() - started));
    }
  }
  return Object.fromEntries(
    entries.map(({ runner: { name, death }, rates }) => [
      name,
      { turnsPerSecond: median(rates), rounds: rates, death },
    ]),
  );
}
