import { z } from "zod";
import { ToolError } from "../../assistant/index.js";
import { cleanText, preview } from "../../conversation/text.js";
import { LONGEST_NOTE, LONGEST_TITLE } from "../tasks.js";

export interface PlanStep {
  title: string;
  note: string | null;
}

const MOST_STEPS = 100;
const MOST_BLOCKS = 100;
// A block that is never closed runs to the end, or the search for its end would be repeated from every later fence.
const FENCED = /```(?:json)?\n([\s\S]*?)(?:\n```|$)/gi;
const title = z.string().trim().min(1);
const stepsSchema = z
  .array(z.union([z.object({ title, details: z.string().nullish() }), title.transform((text) => ({ title: text }))]))
  .min(1);
type Step = { title: string; details?: string | null };

function fromJson(text: string): Step[] | undefined {
  const fenced = [...text.matchAll(FENCED)].slice(0, MOST_BLOCKS).map((match) => match[1] ?? "");
  for (const candidate of [text, ...fenced]) {
    try {
      return stepsSchema.parse(JSON.parse(candidate.slice(candidate.indexOf("["), candidate.lastIndexOf("]") + 1)));
    } catch {
      // The next candidate may hold the plan.
    }
  }
  return undefined;
}

function fromList(text: string): Step[] | undefined {
  for (const marker of [/^(?:#+ |\*\*)?\d+[.)] +/m, /^[-*•] +/m]) {
    const steps = text
      .split(marker)
      .slice(1)
      .map((item) => {
        const [first = "", ...rest] = item.split("\n");
        return { title: first.replaceAll("**", "").trim(), details: rest.join("\n").trim() };
      })
      .filter((step) => step.title);
    if (steps.length > 0) return steps;
  }
  return undefined;
}

/** An agent is asked for JSON, but often wraps it in prose or writes a list. */
export function parsePlan(text: string): PlanStep[] {
  const steps = fromJson(text) ?? fromList(text);
  if (!steps || steps.length > MOST_STEPS) {
    throw new ToolError(`The answer is not a list of 1 to ${MOST_STEPS} subtasks, so none was saved. It was:\n${text}`);
  }
  return steps.map((step) => ({
    title: preview(cleanText(step.title), LONGEST_TITLE),
    note: step.details ? preview(cleanText(step.details), LONGEST_NOTE) : null,
  }));
}
