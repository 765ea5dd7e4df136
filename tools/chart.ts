import { createHash } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { EChartsOption } from "echarts";
import { z } from "zod";
import { defineTool, type Tool } from "../assistant/index.js";
import type { ContentPart } from "../conversation/message.js";
import { validate } from "../conversation/validate.js";
import { requirePeer } from "../protocol/optional-peer.js";

export interface ChartOptions {
  /** Also saves each chart there, as an SVG file. */
  folder?: string;
}

// Drawing is synchronous, so this bounds how long a chart holds the worker's event loop.
const MOST_POINTS = 2000;
const MOST_SLICES = 50;

// XML has no way to write a control character or half of a surrogate pair.
const label = z
  .string()
  .max(200)
  .overwrite((text) => text.replace(/[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu, " "));

const chartSchema = z
  .object({
    type: z.enum(["bar", "line", "pie", "scatter"]),
    title: label,
    x: z
      .array(z.union([label, z.number()]))
      .min(1)
      .describe("Categories, a pie's slices, or a scatter's x values."),
    series: z
      .array(
        z.object({ name: label, values: z.array(z.number().nullable()).describe("One for each x; null is a gap.") }),
      )
      .min(1)
      .max(9),
    xLabel: label.optional(),
    yLabel: label.optional(),
  })
  .superRefine(({ type, x, series }, ctx) => {
    if (x.length * series.length > MOST_POINTS) ctx.addIssue(`Use at most ${MOST_POINTS} points; aggregate first`);
    for (const { name, values } of series) {
      if (values.length !== x.length) ctx.addIssue(`"${name}" has ${values.length} values, but x has ${x.length}`);
    }
    if (type === "scatter" && x.some((value) => typeof value !== "number")) ctx.addIssue("A scatter's x are numbers");
    if (type === "pie" && x.length > MOST_SLICES) ctx.addIssue(`A pie has at most ${MOST_SLICES} slices`);
    if (type === "pie" && (series.length > 1 || series[0]?.values.some((value) => (value ?? 0) < 0))) {
      ctx.addIssue("A pie takes one series, with no negative value");
    }
  });
type Chart = z.output<typeof chartSchema>;

function pie({ x, series }: Chart): EChartsOption {
  const data = x.map((name, index) => ({ name: `${name}`, value: series[0]?.values[index] ?? 0 }));
  return {
    series: {
      type: "pie",
      radius: "62%",
      center: ["50%", "55%"],
      label: { formatter: ({ name, percent = 0 }) => `${name}: ${Number(percent.toFixed(1))}%` },
      data,
    },
  };
}

function onAxes({ x, series, xLabel, yLabel }: Chart, type: "bar" | "line" | "scatter"): EChartsOption {
  const scatter = type === "scatter";
  const named = { nameLocation: "middle", nameGap: 32 } as const;
  // A slanted label takes less room than a level one, which ECharts would leave out.
  const rotate = x.join("  ").length > 90 ? 35 : 0;
  return {
    legend: { show: series.length > 1, top: 48 },
    grid: { left: 70, right: 40, top: series.length > 1 ? 100 : 70, bottom: 60 },
    xAxis: scatter
      ? { ...named, name: xLabel, type: "value", scale: true }
      : {
          ...named,
          name: xLabel,
          type: "category",
          data: x.map(String),
          axisLabel: { rotate, width: 160, overflow: "truncate" },
        },
    // A bar's length is its value, so its axis starts at zero.
    yAxis: { ...named, name: yLabel, type: "value", scale: type !== "bar" },
    series: series.map(({ name, values }) => ({
      type,
      name,
      data: scatter ? values.map((value, index) => [x[index], value]) : values,
    })) as EChartsOption["series"],
  };
}

async function draw(chart: Chart): Promise<string> {
  const echarts = await import(/* webpackIgnore: true */ "echarts");
  const canvas = echarts.init(null, null, { renderer: "svg", ssr: true, width: 800, height: 480 });
  try {
    canvas.setOption({
      animation: false,
      backgroundColor: "#fff",
      title: { text: chart.title, left: "center", textStyle: { width: 760, overflow: "truncate" } },
      ...(chart.type === "pie" ? pie(chart) : onAxes(chart, chart.type)),
    });
    return canvas.renderToSVGString();
  } finally {
    canvas.dispose();
  }
}

/**
 * `create_chart`: draws with Apache ECharts, and returns the SVG as an image part.
 * @example
 * assistant.addTool(chartTool({ folder: "./charts" }));
 * @throws EverloopError `MISSING_DEPENDENCY` without `echarts`
 */
export function chartTool(options: ChartOptions = {}): Tool {
  const schema = z.strictObject({ folder: z.string().min(1).optional() });
  const { folder } = validate(schema, options, "INVALID_TOOL", "The argument of chartTool");
  requirePeer("echarts", "chartTool");
  return defineTool({
    name: "create_chart",
    sideEffects: false,
    description: "Draw a bar, line, pie or scatter chart for the user.",
    input: chartSchema,
    async run(chart, { idempotencyKey }): Promise<ContentPart[]> {
      const svg = await draw(chart);
      let text = `Drew the ${chart.type} chart "${chart.title}".`;
      if (folder) {
        // Named after the call, so a retry replaces its own file.
        const file = resolve(
          folder,
          `chart-${createHash("sha256").update(idempotencyKey).digest("hex").slice(0, 16)}.svg`,
        );
        await mkdir(folder, { recursive: true });
        await writeFile(file, svg);
        text += ` It is saved as ${file}`;
      }
      const url = `data:image/svg+xml;base64,${Buffer.from(svg).toString("base64")}`;
      return [
        { type: "text", text },
        { type: "image_url", image_url: { url } },
      ];
    },
  });
}
