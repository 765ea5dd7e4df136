import type { Name } from "../entrants.ts";
import type { Results } from "../results.ts";
import type { Death } from "../runner.ts";
import { FULL } from "../sizes.ts";
import { BULKY_LENGTH } from "../work.ts";
import { bytes, divide, type Figure, figure, isMeasured, ratio, table } from "./format.ts";

/** Beyond this, a reader has fallen behind. */
const LAG_LIMIT_MS = 250;
/** In percent of one core. */
const IDLE_CPU_LIMIT = 5;

const ms = (value: Figure): string => figure(value, " ms");
const percent = (value: Figure): string => figure(value, "%");

/** A contender that died has met no target, and is no yardstick. */
function alive<Row extends { death?: Death }>(row: Row | undefined): Row | undefined {
  return row?.death ? undefined : row;
}

function target(what: string, value: Figure, bound: "≤" | "≥", limit: number, show: typeof ms): string[] {
  const stated = [what, `${bound} ${show(limit)}`];
  if (!isMeasured(value)) return [...stated, "", "", "not measured"];
  const isMet = bound === "≤" ? value <= limit : value >= limit;
  return [...stated, show(value), ratio(value / limit), isMet ? "met" : "**missed**"];
}

function speedTargets({ turn, throughput }: Results): string[][] {
  const names = ["everloop", "floor", "ai-sdk"] as const;
  const [own, floor, aiSdk] = names.map((name) => alive(turn?.rows[name]));
  const [ownRate, floorRate, aiSdkRate] = names.map((name) => alive(throughput?.rows[name])?.turnsPerSecond);
  return [
    target("Turn, against the floor", divide(own?.ms, floor?.ms), "≤", 1.3, ratio),
    target("Turn, against the Temporal AI SDK", divide(own?.ms, aiSdk?.ms), "≤", 0.5, ratio),
    target("Throughput, against the floor", divide(ownRate, floorRate), "≥", 0.7, ratio),
    target("Throughput, against the Temporal AI SDK", divide(ownRate, aiSdkRate), "≥", 2, ratio),
    target("Send to first request, against the floor", divide(own?.firstMs, floor?.firstMs), "≤", 1.5, ratio),
  ];
}

function deploymentTargets({ turn, throughput, recovery, chat }: Results): string[][] {
  const cost = (name: Name, against: Name): Figure =>
    divide(alive(turn?.rows[name])?.ms, alive(turn?.rows[against])?.ms);
  const rate = (name: Name): Figure => alive(throughput?.rows[name])?.turnsPerSecond;
  const plain = chat?.rows.everloop;
  const readers = (chat?.sizes ?? FULL).chat.readers;
  const recoveries = { SQLite: recovery?.rows.everloop, PostgreSQL: recovery?.rows["everloop-postgres"] };
  return [
    target("Turn on PostgreSQL, against SQLite", cost("everloop-postgres", "everloop"), "≤", 1.2, ratio),
    target(
      "Throughput on PostgreSQL, against SQLite",
      divide(rate("everloop-postgres"), rate("everloop")),
      "≥",
      0.8,
      ratio,
    ),
    target("Round trips to PostgreSQL in a plain turn", plain?.roundTrips, "≤", 12, figure),
    target("Turn with `stepsPerActivity` on SQLite, against DBOS", cost("everloop-grouped", "dbos"), "≤", 1, ratio),
    target("The same on PostgreSQL", cost("everloop-postgres-grouped", "dbos"), "≤", 1.3, ratio),
    ...Object.entries(recoveries).map(([database, row]) =>
      target(`Longest pause after a kill, ${database}`, row?.worstMs, "≤", 3000, ms),
    ),
    target("Temporal actions for a reply of 60 s", recovery?.rows.everloop?.actions, "≤", 6, figure),
    target(`Round trips a second for ${readers} idle readers`, plain?.idleRoundTripsPerSecond, "≤", 1, figure),
    target("Database, against the text of plain chat", plain?.stored, "≤", 3, ratio),
    target("The same with memory on", plain?.storedWithMemory, "≤", 5, ratio),
  ];
}

function lengthTargets({ length }: Results): string[][] {
  const own = alive(length?.rows.everloop);
  const { early, middle, late } = (length?.sizes ?? FULL).length;
  const against = (turn: number, cost: Figure): string[] =>
    target(`Turn ${figure(turn)}, against turn ${early}`, divide(cost, own?.marks?.early), "≤", 1.3, ratio);
  const bulky = `History a turn, with texts of ${bytes(BULKY_LENGTH)}`;
  return [
    against(middle, own?.marks?.middle),
    against(late, own?.marks?.late),
    target("History a turn", divide(own?.historyBytes, own?.turns), "≤", 12e3, bytes),
    target(bulky, own?.bulkyHistoryBytesPerTurn, "≤", 12e3, bytes),
    target("Database, against the transcript", divide(own?.databaseBytes, own?.transcriptBytes), "≤", 2.5, ratio),
  ];
}

function loadTargets({ streams, idle, start }: Results): string[][] {
  const streaming = (streams?.sizes ?? FULL).streams.sessions;
  const idling = figure((idle?.sizes ?? FULL).idle.sessions);
  const databases = { SQLite: streams?.rows.everloop, PostgreSQL: streams?.rows["everloop-postgres"] };
  return [
    ...Object.entries(databases).flatMap(([database, row]) => [
      target(`First token to another process, ${database}`, row?.firstTokenMs, "≤", 25, ms),
      target(`99th percentile of lag, ${streaming} streams, ${database}`, row?.lagP99Ms, "≤", LAG_LIMIT_MS, ms),
    ]),
    target(`Worker's memory, ${idling} idle sessions`, idle?.rows.everloop?.rssBytes, "≤", 1e9, bytes),
    target(`Worker's CPU, ${idling} idle sessions`, idle?.rows.everloop?.workerCpu, "≤", IDLE_CPU_LIMIT, percent),
    target("Warm `everloop dev`", start?.rows.everloop?.devMs, "≤", 3000, ms),
    target("Warm `everloop dev app.ts`", start?.rows.everloop?.devAppMs, "≤", 3000, ms),
    target("`everloop --help`", start?.rows.everloop?.helpMs, "≤", 300, ms),
  ];
}

function cacheTargets({ cache }: Results): string[][] {
  const worst = cache && Math.min(...Object.values(cache.rows).map(({ read }) => read));
  return [target("Prompt tokens read from the cache, memory on, worst rule", worst, "≥", 85, percent)];
}

export function targetsTable(results: Results): string {
  const rows = [speedTargets, deploymentTargets, lengthTargets, loadTargets, cacheTargets].flatMap((of) => of(results));
  return table(["Everloop, memory off", "Target", "Measured", "Measured ÷ target", "Result"], rows);
}
