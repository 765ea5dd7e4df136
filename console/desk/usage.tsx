import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { UsageRow, UsageTotals } from "../../server/api-types.js";
import { formatCost, formatCount } from "../format.js";
import { Figures } from "../parts/figures.js";
import { Problem } from "../parts/problem.js";
import { Tabs } from "../parts/tabs.js";
import { path } from "../state/api.js";
import { useLoaded } from "../state/use-loaded.js";
import { Screen, type ScreenProps } from "./screen.js";

const DAY_MS = 86_400_000;
const TOP = 8;
const dayName = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

interface Measure {
  format: (amount: number) => string;
  /** What a bar is made of, from its foot up. */
  parts: { name: string; color: string; of: (row: UsageTotals) => number }[];
}

const MEASURES = {
  tokens: {
    format: formatCount,
    parts: [
      { name: "Input from the cache", color: "cached", of: (row) => row.cachedTokens },
      { name: "Other input", color: "input", of: (row) => row.promptTokens - row.cachedTokens },
      { name: "Output", color: "output", of: (row) => row.totalTokens - row.promptTokens },
    ],
  },
  cost: {
    format: formatCost,
    parts: [{ name: "Cost, in the currency of your prices", color: "input", of: (row) => row.cost }],
  },
} satisfies Record<string, Measure>;

function sumOf(rows: UsageTotals[], of: (row: UsageTotals) => number): number {
  return rows.reduce((sum, row) => sum + of(row), 0);
}

function amountOf(rows: UsageTotals[], { parts }: Measure): number {
  return parts.reduce((sum, { of }) => sum + sumOf(rows, of), 0);
}

function cachedShare(rows: UsageTotals[]): string {
  const input = sumOf(rows, (row) => row.promptTokens);
  return `${input && Math.round((100 * sumOf(rows, (row) => row.cachedTokens)) / input)}%`;
}

function Bar({ rows, measure, most }: { rows: UsageTotals[]; measure: Measure; most: number }): VNode {
  return (
    <span class="stack">
      {measure.parts.map(({ name, color, of }) => (
        <i key={name} class={color} style={{ flexBasis: `${most && (100 * sumOf(rows, of)) / most}%` }} />
      ))}
    </span>
  );
}

function ByDay({ days, rows, measure }: { days: string[]; rows: UsageRow<"day">[]; measure: Measure }): VNode {
  const columns = days.map((day) => ({
    name: dayName.format(new Date(day)),
    rows: rows.filter((row) => row.day === day),
  }));
  const most = Math.max(...columns.map((column) => amountOf(column.rows, measure)));
  return (
    <figure class="card chart">
      <figcaption>
        <h2>By day, in UTC</h2>
        {measure.parts.map(({ name, color }) => (
          <small key={name}>
            <i class={color} /> {name}
          </small>
        ))}
      </figcaption>
      <div class="plot">
        <div class="scale" aria-hidden="true">
          {[most, most / 2, 0].map((amount, index) => (
            <small key={index}>{measure.format(amount)}</small>
          ))}
        </div>
        <div class="columns">
          {columns.map(({ name, rows }) => {
            const label = `${name}: ${measure.format(amountOf(rows, measure))}, ${cachedShare(rows)} of input from the cache`;
            return (
              <div key={name} role="img" aria-label={label} title={label}>
                <Bar rows={rows} measure={measure} most={most} />
              </div>
            );
          })}
        </div>
        <div class="axis" aria-hidden="true">
          <small>{columns[0]?.name}</small>
          <small>{columns.at(-1)?.name}</small>
        </div>
      </div>
    </figure>
  );
}

function Breakdown<Key extends "tenant" | "assistant" | "model">({
  by,
  since,
  measure,
}: {
  by: Key;
  since: string;
  measure: Measure;
}): VNode {
  const { value, failure } = useLoaded<{ items: UsageRow<Key>[] }>(path`/usage?by=${by}&since=${since}`);
  const sorted = value?.items.toSorted((a, b) => amountOf([b], measure) - amountOf([a], measure)) ?? [];
  const groups = sorted.slice(0, TOP).map((row) => ({ name: (row[by] as string | null) ?? `No ${by}`, rows: [row] }));
  if (sorted.length > TOP) groups.push({ name: `${sorted.length - TOP} more`, rows: sorted.slice(TOP) });
  const most = Math.max(...groups.map(({ rows }) => amountOf(rows, measure)));
  return (
    <div class="card breakdown">
      <Problem text={failure} />
      <table aria-label={`By ${by}`}>
        <thead>
          <tr>
            <th>By {by}</th>
            <th>Tokens</th>
            <th>Cached</th>
            <th>Cost</th>
          </tr>
        </thead>
        <tbody>
          {groups.map(({ name, rows }, index) => (
            <tr key={index}>
              <th scope="row">
                <bdi>{name}</bdi>
                <Bar rows={rows} measure={measure} most={most} />
              </th>
              <td>{formatCount(amountOf(rows, MEASURES.tokens))}</td>
              <td>{cachedShare(rows)}</td>
              <td>{formatCost(amountOf(rows, MEASURES.cost))}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** A report reads every entry in its range, so it is read when it is asked for and not at each beat. */
export function UsageScreen({ menu }: ScreenProps): VNode {
  const [length, setLength] = useState<"7" | "30" | "90">("30");
  const [shown, setShown] = useState<keyof typeof MEASURES>("tokens");
  const days = Array.from({ length: Number(length) }, (_, back) =>
    new Date(Date.now() - back * DAY_MS).toISOString().slice(0, 10),
  ).reverse();
  const since = days[0] as string;
  const { value, failure } = useLoaded<{ items: UsageRow<"day">[] }>(path`/usage?by=day&since=${since}`);
  const rows = value?.items;
  return (
    <Screen menu={menu} title="Usage">
      <div class="choices">
        <Tabs
          label="Period"
          options={{ 7: "7 days", 30: "30 days", 90: "90 days" }}
          chosen={length}
          onChoose={setLength}
        />
        <Tabs label="Measure" options={{ tokens: "Tokens", cost: "Cost" }} chosen={shown} onChoose={setShown} />
      </div>
      <Problem text={failure} />
      {rows?.length === 0 && <p class="hint">No model was called in these days.</p>}
      {rows && rows.length > 0 && (
        <>
          <Figures
            values={{
              Cost: formatCost(amountOf(rows, MEASURES.cost)),
              "Tokens in": formatCount(sumOf(rows, (row) => row.promptTokens)),
              "Tokens out": formatCount(sumOf(rows, (row) => row.completionTokens)),
              "Input from the cache": cachedShare(rows),
            }}
          />
          <ByDay days={days} rows={rows} measure={MEASURES[shown]} />
          {(["tenant", "assistant", "model"] as const).map((by) => (
            <Breakdown key={by} by={by} since={since} measure={MEASURES[shown]} />
          ))}
          <small>A model without a price adds nothing to the cost.</small>
        </>
      )}
    </Screen>
  );
}
