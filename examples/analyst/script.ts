// What the scripted model does. It decides from the request alone, since the delegates may answer in either order.
import { calls, type Reply, type ScriptedRequest } from "everloop/testing";
import { type Responder, replying } from "../script.js";
import { TASK } from "./morning.js";

const NEWS = "What does today's news say about Norway?";
const AUDIT = "Revenue is 99000 euros, and refunds are 3300. Do they fit together?";

const delegates = replying({
  [NEWS]: [
    calls("fetch_news", { market: "Norway" }),
    calls("search_files", { query: "Norway" }),
    (_copied, found = "") => /Page \d+: ([^.]*\.)/.exec(found)?.[1] ?? "No news.",
  ],
  [AUDIT]: [
    calls("calculate", { expression: "round(3300 / 99000 * 100, 1)" }),
    (share) => `Refunds are ${share}% of revenue, which is usual.`,
  ],
});

const OPENING = [
  calls("load_skill", { name: "daily-report" }),
  calls(
    ["read_skill_file", { name: "daily-report", path: "references/layout.md" }],
    ["search_tools", { query: "Norway revenue refunds" }],
  ),
  calls(["call_tool", { name: "norway_revenue", input: {} }], ["call_tool", { name: "norway_refunds", input: {} }]),
  calls(["news_reader", { task: NEWS }], ["auditor", { task: AUDIT }]),
];

function analyst({ messages, userText, step }: ScriptedRequest): Reply {
  const opening = userText === TASK ? OPENING[step] : undefined;
  if (opening) return opening;
  const texts = messages.map(({ content }) => (typeof content === "string" ? content : ""));
  const answerOf = (tool: string): string | undefined =>
    texts.map((text) => text.match(`of ${tool} has ended.*\\n(.*)`)?.[1]).find(Boolean);
  const [news, audit] = [answerOf("news_reader"), answerOf("auditor")];
  if (!news || !audit) return "I am waiting for my colleagues.";
  if (step > 0) return "The report is in report.md.";
  const [revenue, refunds] = texts.filter((text) => /^\d+$/.test(text));
  const content = `# Norway\n\n- Figures: ${revenue} euros of revenue, ${refunds} of refunds\n- News: ${news}\n- Audit: ${audit}\n`;
  return calls("write_file", { path: "report.md", content });
}

export const script: Responder = (request) => ([NEWS, AUDIT].includes(request.userText) ? delegates : analyst)(request);
