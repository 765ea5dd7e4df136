import { z } from "zod";
import type { Tool } from "../../assistant/index.js";
import { cleanText, preview } from "../../conversation/text.js";
import { validate } from "../../conversation/validate.js";
import { listTasks, updateTask } from "../internals.js";
import { addTasks, LONGEST_NOTE, subtaskTools, taskIdSchema, taskNotFound, titleSchema } from "../tasks.js";
import { commandTool, type ProgramOptions } from "./command-tool.js";
import { parsePlan } from "./parse-plan.js";

export type AgentPreset = "decompose_problem" | "write_code" | "research" | "review_code";

export interface AgentOptions extends ProgramOptions {
  /** Arguments that make the program read a prompt on stdin and print its answer. They may differ by preset. */
  args?: string[] | ((preset: AgentPreset) => string[]);
  /** For all four presets, or for those listed. */
  needsApproval?: boolean | AgentPreset[];
}

const context = z.string().optional().describe("What the agent must know. It sees nothing of this conversation.");

const JOBS = {
  write_code: {
    description: "Have a coding agent write or change code, and explain it.",
    instructions:
      "Write complete, working code for the task below. Then explain how it works, which choices you made, and how to test it.",
  },
  research: {
    description: "Have an agent research a question in depth.",
    instructions:
      "Research the question below in depth. Give the answer first, then the evidence with its sources, then what is still uncertain.",
  },
  review_code: {
    description: "Have an agent review code, given as text or as paths, and propose improvements.",
    instructions:
      "Review the code below, or at the paths below. List the faults, worst first, each with its place and a fix. Change no file.",
  },
} as const;

const PLAN_INSTRUCTIONS =
  "Break the problem below into subtasks that can be done one at a time, in order. Do not do them. " +
  'Answer with only a JSON array, as in [{ "title": "…", "details": "…" }].';

function prompt(instructions: string, sections: Record<string, string | null | undefined>): string {
  const given = Object.entries(sections).flatMap(([heading, text]) => (text ? [`# ${heading}\n${text}`] : []));
  return `${[instructions, ...given].join("\n\n")}\n`;
}

function programFor(name: AgentPreset, { args, needsApproval, ...program }: AgentOptions) {
  return {
    ...program,
    name,
    args: typeof args === "function" ? args(name) : args,
    needsApproval: Array.isArray(needsApproval) ? needsApproval.includes(name) : needsApproval,
  };
}

function decomposeProblem(options: AgentOptions): Tool {
  return commandTool({
    ...programFor("decompose_problem", options),
    description:
      "Have an agent break a large problem into subtasks. They are saved, and list_subtasks shows them later.",
    input: z.object({
      problem: z.string().min(1),
      project: titleSchema.describe("A short name for the whole."),
      context,
    }),
    stdin: (input) => prompt(PLAN_INSTRUCTIONS, { Problem: input.problem, Context: input.context }),
    result: (stdout, { project }, ctx) =>
      addTasks(
        ctx,
        "subtask",
        parsePlan(stdout).map((step) => ({ ...step, project })),
      ),
  });
}

function job(name: keyof typeof JOBS, options: AgentOptions): Tool {
  return commandTool({
    ...programFor(name, options),
    description: JOBS[name].description,
    input: z.object({
      task: z.string().min(1),
      context,
      subtaskId: taskIdSchema
        .optional()
        .describe("The subtask that this completes. It is marked done, with the answer."),
    }),
    async stdin({ task, context, subtaskId }, ctx) {
      const subtasks = subtaskId ? await listTasks(ctx, { userId: ctx.userId, kind: "subtask" }) : [];
      const subtask = subtasks.find(({ id }) => id === subtaskId);
      if (subtaskId && !subtask) taskNotFound("subtask", subtaskId);
      const planned = subtask && [subtask.title, subtask.note].join("\n").trim();
      return prompt(JOBS[name].instructions, { Task: task, "Planned as": planned, Context: context });
    },
    result(stdout, { subtaskId }, { userId, commit }) {
      if (!subtaskId) return stdout;
      const note = preview(cleanText(stdout), LONGEST_NOTE);
      commit(async (tx) => {
        await updateTask(tx, { userId, kind: "subtask" }, subtaskId, { status: "done", note });
      });
      return stdout;
    },
  });
}

/**
 * `decompose_problem`, `write_code`, `research` and `review_code` on a coding agent's CLI, and the subtask tools.
 * @example
 * const tools = agentTools({ command: "claude", args: ["--print"], cwd: "./project", needsApproval: ["write_code"] });
 */
export function agentTools(options: AgentOptions): Tool[] {
  const jobs = Object.keys(JOBS) as (keyof typeof JOBS)[];
  // A misspelt name must not switch approval off.
  const approvals = z.union([z.boolean(), z.array(z.enum(["decompose_problem", ...jobs]))]).optional();
  validate(z.object({ needsApproval: approvals }), options, "INVALID_TOOL", "The argument of agentTools");
  return [decomposeProblem(options), ...jobs.map((name) => job(name, options)), ...subtaskTools];
}
