import { calls, type Reply } from "everloop/testing";
import { type Replies, replying } from "../script.js";

export const QUESTION = "How much did the solar panels make over the year? Chart it by season.";

const bestPassage = (found: string): { source: string; text: string } => JSON.parse(found).passages[0];

function sumAndChart(found: string): Reply {
  const readings = [...bestPassage(found).text.matchAll(/(\d+) kWh in (\w+)/g)];
  const values = readings.map(([, kWh]) => Number(kWh));
  const x = readings.map(([, , season]) => season);
  return calls(
    ["calculate", { expression: values.join(" + ") }],
    ["create_chart", { type: "bar", title: "Solar output", x, yLabel: "kWh", series: [{ name: "Output", values }] }],
  );
}

export const replies: Replies = {
  [QUESTION]: [
    calls("search_knowledge", { query: "solar panels output kWh" }),
    sumAndChart,
    (found, total, chart) => `The panels made ${total} kWh (${bestPassage(found).source}). ${chart.split("\n")[0]}`,
  ],
};

export const messages = [QUESTION];
export const script = replying(replies);
