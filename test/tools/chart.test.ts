import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { chartTool } from "everloop/tools";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
import { call } from "./call.js";

const sales = { type: "bar", title: "Sales", x: ["North", "South"], series: [{ name: "2030", values: [10, 30] }] };

async function svgOf(chart: object, tool = chartTool()) {
  const [, image]: [unknown, { image_url: { url: string } }] = await call(tool, chart);
  return Buffer.from(image.image_url.url.replace("data:image/svg+xml;base64,", ""), "base64").toString();
}

test("a bar's height is in proportion to its value", async () => {
  const bars = [
    ...(await svgOf(sales)).matchAll(/<path d="M[\d. ]+l[\d.]+ 0l0 -([\d.]+)[^>]*ecmeta_ssr_type="chart"/g),
  ];

  expect(bars).toHaveLength(2);
  expect(Number(bars[1]?.[1]) / Number(bars[0]?.[1])).toBeCloseTo(3, 1);
});

test.each([
  [{ type: "pie" }, ">South: 75%<"],
  [{ type: "line", yLabel: "Units" }, ">Units<"],
  [{ type: "scatter", x: [1, 2], xLabel: "Price" }, ">Price<"],
])("%j is drawn with its labels", async (chart, label) => {
  expect(await svgOf({ ...sales, ...chart })).toContain(label);
});

test.each(["bar", "pie"])("markup in a %s chart's labels stays text", async (type) => {
  const text = '<b a="1">R&D\u0001';
  const svg = await svgOf({
    type,
    title: text,
    x: [text, "b"],
    xLabel: text,
    series: [{ name: text, values: [1, 2] }],
  });

  expect(svg).toContain("&lt;b a=&quot;1&quot;&gt;R&amp;D");
  for (const raw of ["<b ", "R&D", "\u0001"]) expect(svg).not.toContain(raw);
});

test("a retry replaces its own file", async () => {
  const folder = join(temporaryFolder(), "charts");
  await svgOf(sales, chartTool({ folder }));
  const svg = await svgOf(sales, chartTool({ folder }));

  expect(readdirSync(folder).map((file) => readFileSync(join(folder, file), "utf8"))).toEqual([svg]);
});

test.each([
  [{ x: ["North"] }, /has 2 values, but x has 1/],
  [{ type: "scatter" }, /x are numbers/],
  [{ type: "pie", series: [{ name: "a", values: [1, -1] }] }, /no negative value/],
])("%j is refused rather than drawn wrongly", async (chart, reason) => {
  await expect(svgOf({ ...sales, ...chart })).rejects.toThrow(reason);
});
