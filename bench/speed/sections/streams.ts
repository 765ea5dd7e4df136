import type { Name } from "../entrants.ts";
import { type Bench, Rig } from "../rig.ts";
import { median, percentile, times } from "../statistics.ts";

export interface Streams {
  firstTokenMs: number;
  firstTokenP90Ms: number;
  lagMs: number;
  lagP99Ms: number;
  /** The median lag in the first and the last fifth of the streams. */
  earlyLagMs: number;
  lateLagMs: number;
}

export type StreamsResults = Partial<Record<Name, Streams>>;

const WARM_UP_TURNS = 2;
const SHORT_STREAM_TOKENS = 10;

async function measure(bench: Bench, name: Name): Promise<Streams> {
  const { firstToken, streams } = bench.sizes;
  await using rig = new Rig(bench);
  const reader = await rig.readerOf(await rig.enter(name));
  const firsts: number[] = [];
  for (let turn = -WARM_UP_TURNS; turn < firstToken.turns; turn++) {
    const [lag] = await reader.call("stream", "alone", SHORT_STREAM_TOKENS, 1);
    if (turn >= 0) firsts.push(lag as number);
  }

  const { sessions, tokens } = streams;
  const lags = await Promise.all(times(sessions, (index) => reader.call("stream", `many-${index}`, tokens, sessions)));
  return {
    firstTokenMs: median(firsts),
    firstTokenP90Ms: percentile(firsts, 0.9),
    lagMs: median(lags.flat()),
    lagP99Ms: percentile(lags.flat(), 0.99),
    earlyLagMs: median(lags.flatMap((stream) => stream.slice(0, tokens / 5))),
    lateLagMs: median(lags.flatMap((stream) => stream.slice(-tokens / 5))),
  };
}

export async function streams(bench: Bench): Promise<StreamsResults> {
  const results: StreamsResults = {};
  for (const name of ["everloop", "everloop-postgres"] as const) {
    if (bench.names.includes(name)) results[name] = await measure(bench, name);
  }
  return results;
}
