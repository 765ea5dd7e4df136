import { CACHE_TURNS } from "../cache-work.ts";
import { ENTRANTS, NAMES, type Name } from "../entrants.ts";
import type { Results } from "../results.ts";
import { median } from "../statistics.ts";
import { bytes, divide, figure, ratio, table } from "./format.ts";
import { targetsTable } from "./targets.ts";

function rowsOf<Row>(
  rows: Partial<Record<Name, Row>> | undefined,
  cells: (row: Row, name: Name) => string[],
): string[][] {
  return NAMES.flatMap((name) => (rows?.[name] ? [[ENTRANTS[name].label, ...cells(rows[name], name)]] : []));
}

function speedTable({ turn, throughput }: Results): string {
  const rate = `Turns/s${throughput ? `, ${throughput.sizes.throughput.sessions} sessions` : ""}`;
  return table(
    ["", "Turn, ms", "90th percentile", "Against the floor", "Send to first request, ms", rate],
    rowsOf<object>({ ...turn?.rows, ...throughput?.rows }, (_row, name) => {
      const [own, many] = [turn?.rows[name], throughput?.rows[name]];
      const cost = [figure(own?.ms), figure(own?.p90Ms), ratio(divide(own?.ms, turn?.rows.floor?.ms))];
      return [
        ...(own?.death ? ["died", "", "", ""] : [...cost, figure(own?.firstMs)]),
        many?.death ? "died" : figure(many?.turnsPerSecond),
      ];
    }),
  );
}

function lengthTable({ length }: Results): string {
  if (!length) return "";
  const { early, middle, late, reach, peers } = length.sizes.length;
  const head = ["", `Turn ${early}, ms`, "Last turn", "Its ms", "Transcript", "Database", "Temporal history"];
  const all = rowsOf(length.rows, ({ curve, turns, death, ...stored }) => [
    figure(median(curve.slice(early - reach - 1, early + reach))),
    turns === peers ? `${turns}` : `${turns} (${death ? "then it died" : "out of time"})`,
    figure(median(curve.slice(0, turns).slice(-2 * reach - 1))),
    ...[stored.transcriptBytes, stored.databaseBytes, stored.historyBytes].map(bytes),
  ]);
  const marks = length.rows.everloop?.marks;
  const sideBySide = table(
    ["Side by side", ...[early, middle, late].map((turn) => `Turn ${figure(turn)}, ms`)],
    marks
      ? [
          [
            `Everloop, ${figure(length.sizes.contextTokens)}-token window`,
            ...[marks.early, marks.middle, marks.late].map((ms) => figure(ms)),
          ],
        ]
      : [],
  );
  return `${table(head, all)}\n\n${sideBySide}`.trim();
}

function streamsTable({ streams }: Results): string {
  const lag = `Lag with ${streams?.sizes.streams.sessions} streams, ms`;
  return table(
    ["", "First token, ms", "90th percentile", lag, "99th percentile", "First fifth", "Last fifth"],
    rowsOf(streams?.rows, (row) =>
      [row.firstTokenMs, row.firstTokenP90Ms, row.lagMs, row.lagP99Ms, row.earlyLagMs, row.lateLagMs].map((ms) =>
        figure(ms),
      ),
    ),
  );
}

function idleTable({ idle }: Results): string {
  return table(
    ["", "Open workflows", "Worker's memory", "Worker's CPU", "Temporal's CPU"],
    rowsOf(idle?.rows, (row) => [
      figure(row.openWorkflows),
      bytes(row.rssBytes),
      figure(row.workerCpu, "%"),
      figure(row.serverCpu, "%"),
    ]),
  );
}

function cacheTable({ cache }: Results): string {
  const percent = (value: number): string => figure(value, "%");
  return table(
    [
      `${CACHE_TURNS} turns, tools and memory on`,
      "Prompt tokens",
      "Read from the cache",
      "Written to it",
      "Read, memory updates counted",
    ],
    Object.entries(cache?.rows ?? {}).map(([name, row]) => [
      name,
      figure(row.promptTokens),
      ...[row.read, row.written, row.readWithUpdates].map(percent),
    ]),
  );
}

function deaths({ turn, throughput, length }: Results): string {
  const lines = Object.entries({ turn, throughput, length }).flatMap(([section, run]) =>
    NAMES.flatMap((name) => {
      const death = run?.rows[name]?.death;
      if (!death) return [];
      const when = death.turn ? `at turn ${death.turn}` : "as it started";
      return [`- ${ENTRANTS[name].label} died ${when}, in \`${section}\`: ${death.reason}`];
    }),
  );
  return lines.join("\n");
}

function conditions(results: Results): string {
  const runs = Object.entries(results);
  const durations = runs.map(([section, { seconds }]) => `\`${section}\` ${figure(seconds)} s`);
  return [...new Set(runs.map(([, { machine }]) => machine)), `Sections took: ${durations.join(", ")}.`].join("\n\n");
}

export function markdownOf(results: Results): string {
  const parts = {
    Targets: targetsTable(results),
    "A turn": speedTable(results),
    "Session length": lengthTable(results),
    Streaming: streamsTable(results),
    "Idle sessions": idleTable(results),
    "Prompt caches": cacheTable(results),
    Deaths: deaths(results),
    "Hardware and versions": conditions(results),
  };
  return Object.entries(parts)
    .flatMap(([title, text]) => (text ? [`## ${title}\n\n${text}\n`] : []))
    .join("\n");
}
