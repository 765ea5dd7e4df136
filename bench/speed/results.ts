import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { cache } from "./sections/cache.ts";
import { chat } from "./sections/chat.ts";
import { idle } from "./sections/idle.ts";
import { length } from "./sections/length.ts";
import { recovery } from "./sections/recovery.ts";
import { start } from "./sections/start.ts";
import { streams } from "./sections/streams.ts";
import { throughput } from "./sections/throughput.ts";
import { turn } from "./sections/turn.ts";
import type { Sizes } from "./sizes.ts";

export const SECTIONS = { turn, throughput, length, streams, idle, recovery, chat, start, cache };
export type Section = keyof typeof SECTIONS;

/** One run of one section. */
export interface Run<Name extends Section> {
  at: string;
  seconds: number;
  /** The hardware, and the versions of what was measured. */
  machine: string;
  sizes: Sizes;
  rows: Awaited<ReturnType<(typeof SECTIONS)[Name]>>;
}

export type Results = { [Name in Section]?: Run<Name> };

export function readResults(path: string): Results {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
}

/**
 * Replaces the section, so that its ratios come from one run. Only `length` keeps the rows that were not run again:
 * it measures each contender alone, and compares it with itself.
 */
export function storeRun(path: string, section: Section, run: Run<Section>): void {
  const results = readResults(path);
  const earlier = section === "length" ? results.length : undefined;
  const kept = JSON.stringify(earlier?.sizes) === JSON.stringify(run.sizes) ? earlier?.rows : {};
  const merged = { ...results, [section]: { ...run, rows: { ...kept, ...run.rows } } };
  const rounded = (_key: string, value: unknown): unknown =>
    typeof value === "number" ? Math.round(value * 100) / 100 : value;
  writeFileSync(path, `${JSON.stringify(merged, rounded)}\n`);
}
