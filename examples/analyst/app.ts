// An analyst that works with nobody watching. morning.ts puts it on a schedule.
import { asTool, createAssistant } from "everloop";
import { calculate, skillTools, workspaceTools } from "everloop/tools";
import { model } from "../model.js";
import { fetchNews } from "./news.js";
import { warehouseTools } from "./warehouse.js";

const newsReader = createAssistant({
  name: "news_reader",
  model,
  memory: false,
  systemMessage: "Fetch the news, read it, and answer in one sentence.",
  tools: [fetchNews, ...workspaceTools],
});

const auditor = createAssistant({
  name: "auditor",
  model,
  memory: false,
  systemMessage: "Refunds above 5% of revenue need a closer look. Calculate, and answer in one sentence.",
  tools: [calculate],
});

const everyday = [
  ...workspaceTools,
  asTool(newsReader, { background: true, description: "Reads today's news on a market." }),
  asTool(auditor, { background: true, description: "Checks revenue against refunds. Give it both figures." }),
];

const analyst = createAssistant({
  name: "analyst",
  model,
  memory: false,
  systemMessage:
    "You are a shop's analyst, and nobody is there to ask. You have a tool for each figure of each market.",
  tools: [...skillTools({ folder: new URL("skills", import.meta.url) }), ...everyday, ...warehouseTools],
  toolSearch: { keep: everyday },
});

export default { assistants: [analyst] };
