// Answers from a folder of notes, with citations, arithmetic and charts.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAssistant } from "everloop";
import { calculate, chartTool, knowledgeTool, recall, remember } from "everloop/tools";
import { model } from "../model.js";

export const research = createAssistant({
  name: "research",
  model,
  systemMessage:
    "You are a research assistant. Search the notes before you answer, and cite the source of each fact. " +
    "Use the calculator for all arithmetic. When the notes do not say, say so.",
  tools: [
    knowledgeTool({ folder: new URL("notes", import.meta.url), about: "the notes on the building's energy" }),
    calculate,
    chartTool({ folder: join(tmpdir(), "everloop-charts") }),
    remember,
    recall,
  ],
});

export default { assistants: [research] };
