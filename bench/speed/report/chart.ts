import { ENTRANTS, NAMES, type Name } from "../entrants.ts";
import type { Run } from "../results.ts";
import type { Length } from "../sections/length.ts";
import { median } from "../statistics.ts";
import { figure, isMeasured } from "./format.ts";

type Point = [turn: number, ms: number];

const [WIDTH, HEIGHT] = [860, 440];
const PLOT = { left: 64, right: 570, top: 44, bottom: 390 };
const CROSS = "m-5 -5l10 10m0 -10l-10 10";
const DOT = "m-1.5 0a1.5 1.5 0 1 0 3 0a1.5 1.5 0 1 0 -3 0";
const STYLES: Partial<Record<Name, [colour: string, dashes?: string]>> = {
  everloop: ["#0072b2"],
  "ai-sdk": ["#d55e00"],
  "ai-sdk-stock": ["#d55e00", "6 4"],
  langgraph: ["#009e73"],
  "langgraph-delta": ["#009e73", "6 4"],
  dbos: ["#aa4499"],
  bare: ["#666666"],
};

/** Medians of runs of turns that lengthen as the axis tightens. The first turn also creates the session. */
function pointsOf({ curve, marks, death }: Length, sizes: Run<"length">["sizes"]): Point[] {
  const points: Point[] = [];
  for (let from = 1; from < curve.length; ) {
    const run = curve.slice(from, from + Math.max(3, Math.round(from * 0.4)));
    points.push([from + (run.length + 1) / 2, median(run)]);
    from += run.length;
  }
  if (marks && !death) points.push([sizes.length.middle, marks.middle], [sizes.length.late, marks.late]);
  return points.filter(([, ms]) => isMeasured(ms));
}

/** A logarithmic axis over whole steps of 1, 3, 10, 30… */
function axis(values: number[], from: number, to: number): { ticks: number[]; place(value: number): number } {
  const steps = [0.1, 1, 10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 3 * power]);
  const low = steps.findLast((step) => step <= Math.min(...values)) ?? 0.1;
  const high = steps.find((step) => step >= Math.max(...values) && step > low) ?? 3e5;
  return {
    ticks: steps.filter((step) => step >= low && step <= high),
    place: (value) => Math.round((from + ((to - from) * Math.log(value / low)) / Math.log(high / low)) * 10) / 10,
  };
}

export function chartOf({ rows, sizes }: Run<"length">): string {
  const lines = NAMES.flatMap((name) => {
    const row = rows[name];
    const points = row ? pointsOf(row, sizes) : [];
    return points.length > 0 ? [{ name, points, death: row?.death }] : [];
  });
  const all = lines.flatMap(({ points }) => points);
  const { left, right, top, bottom } = PLOT;
  const x = axis(
    all.map(([turn]) => turn),
    left,
    right,
  );
  const y = axis(
    all.map(([, ms]) => ms),
    bottom,
    top,
  );
  const text = (atX: number, atY: number, anchor: string, words: string): string =>
    `<text x="${atX}" y="${atY}" text-anchor="${anchor}">${words}</text>`;

  const grid = [
    ...x.ticks.map((turn) => `<path d="M${x.place(turn)} ${top}V${bottom}" stroke="#e4e4e4"/>`),
    ...y.ticks.map((ms) => `<path d="M${left} ${y.place(ms)}H${right}" stroke="#e4e4e4"/>`),
    ...x.ticks.map((turn) => text(x.place(turn), bottom + 18, "middle", figure(turn))),
    ...y.ticks.map((ms) => text(left - 8, y.place(ms) + 4, "end", figure(ms))),
  ];
  const drawn = lines.flatMap(({ name, points, death }, index) => {
    const [colour, dashes = "none"] = STYLES[name] ?? ["#222222"];
    const pen = `fill="none" stroke="${colour}" stroke-width="${name === "everloop" ? 3.5 : 2}"`;
    const placed = points.map(([turn, ms]) => `${x.place(turn)} ${y.place(ms)}`);
    const keyY = top + 10 + index * 24;
    return [
      `<path d="M${placed.join("L")}M${right + 18} ${keyY}h28" ${pen} stroke-dasharray="${dashes}"/>`,
      `<path d="M${placed.at(-1)}${death ? CROSS : DOT}" ${pen}/>`,
      text(right + 54, keyY + 4, "start", ENTRANTS[name].label),
    ];
  });
  const title = "Milliseconds a turn, by the length of the session";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="13" fill="#222222" role="img">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#ffffff"/>`,
    `<g font-size="16" font-weight="bold">${text(left, 26, "start", title)}</g>`,
    text((left + right) / 2, bottom + 40, "middle", "Turn (both axes are logarithmic)"),
    lines.some(({ death }) => death)
      ? text(right + 18, top + 24 + lines.length * 24, "start", "× The session died")
      : "",
    ...grid,
    ...drawn,
    "</svg>\n",
  ]
    .filter(Boolean)
    .join("\n");
}
