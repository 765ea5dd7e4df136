import { GROUPED, type Name } from "../entrants.ts";
import { type Bench, Rig } from "../rig.ts";
import type { Death, Runner } from "../runner.ts";
import type { Sizes } from "../sizes.ts";
import { median } from "../statistics.ts";
import { BULKY, messageFor, replyFor, resultFor, TOOL_CALLS, tagOf } from "../work.ts";
import { warmUp } from "./turn.ts";

export interface Length {
  /** Each turn's milliseconds, from the first. */
  curve: number[];
  /** After this many turns, the sizes were taken. */
  turns: number;
  transcriptBytes: number;
  databaseBytes?: number;
  historyBytes?: number;
  bulkyHistoryBytesPerTurn?: number;
  /** Everloop's cost at three lengths, measured side by side. */
  marks?: Record<"early" | "middle" | "late", number>;
  death?: Death;
}

export type LengthResults = Partial<Record<Name, Length>>;

/** The others would draw the same lines again. */
const CHARTED: Name[] = ["everloop", "ai-sdk", "ai-sdk-stock", "langgraph", "langgraph-delta", "dbos", "bare"];

/** Only what was said: the message, the results and the reply, with no JSON around them. */
function transcriptBytes(turns: number): number {
  const tag = tagOf("session", turns);
  return turns * (messageFor(tag).length + TOOL_CALLS * resultFor(tag).length + replyFor(tag).length);
}

async function grow(runner: Runner, last: number, capMs: number): Promise<Length> {
  const before = await runner.databaseBytes();
  const curve = (await runner.runTo("middle", last, capMs)).map(({ ms }) => ms);
  const after = await runner.databaseBytes();
  return {
    curve,
    turns: curve.length,
    transcriptBytes: transcriptBytes(curve.length),
    databaseBytes: after && after - (before ?? 0),
    historyBytes: await runner.historyBytes("middle"),
  };
}

/** Sessions of three lengths take turns, so that neither drift nor warmer code decides their ratio. */
async function compareLengths(runner: Runner, sizes: Sizes["length"], curve: number[]): Promise<Length["marks"]> {
  const { early, middle, late, reach, repeats } = sizes;
  const neighbours = 2 * reach + 1;
  const lead = Math.ceil((neighbours * repeats) / 2);
  curve.push(...(await runner.runTo("middle", middle - lead)).map(({ ms }) => ms));

  // The turns that are not timed store the same rows either way, in a fraction of the time.
  await runner.start(GROUPED);
  await runner.runTo("late", late - lead - 1);
  await runner.start(runner.setting.variant);
  await runner.runTo("late", late - lead);

  const samples = { early: [] as number[], middle: [] as number[], late: [] as number[] };
  for (let repeat = 0; repeat < repeats; repeat++) {
    await runner.runTo(`early-${repeat}`, early - reach - 1);
    for (let neighbour = 0; neighbour < neighbours; neighbour++) {
      for (const mark of ["early", "middle", "late"] as const) {
        const sample = await runner.turn(mark === "early" ? `early-${repeat}` : mark);
        if (sample) samples[mark].push(sample.ms);
      }
    }
  }
  return { early: median(samples.early), middle: median(samples.middle), late: median(samples.late) };
}

async function measure(bench: Bench, name: Name): Promise<Length> {
  const sizes = bench.sizes.length;
  console.error(`  ${name}`);
  await using rig = new Rig(bench);
  const runner = await rig.enter(name);
  await warmUp(runner, bench.sizes.warmUp);
  const length = await grow(runner, sizes.peers, name === "everloop" ? Infinity : sizes.capMs);
  if (name === "everloop" && !runner.death) {
    await runner.runTo(BULKY, sizes.bulky);
    length.bulkyHistoryBytesPerTurn = Number(await runner.historyBytes(BULKY)) / sizes.bulky;
    length.marks = await compareLengths(runner, sizes, length.curve).catch((error: Error) => {
      runner.die(runner.turnsOf("late") + 1, error.message);
      return undefined;
    });
  }
  return { ...length, death: runner.death };
}

export async function length(bench: Bench): Promise<LengthResults> {
  const results: LengthResults = {};
  for (const name of bench.names) if (CHARTED.includes(name)) results[name] = await measure(bench, name);
  return results;
}
