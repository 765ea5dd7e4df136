import { createHash } from "node:crypto";
import { z } from "zod";
import type { ToolContext } from "../assistant/index.js";
import { defineTool, type Tool, ToolError } from "../assistant/index.js";
import { cleanText } from "../conversation/text.js";
import { addTask, listTasks, removeTask, TASK_STATUSES, type Task, type TaskList, updateTask } from "./internals.js";

type Kind = TaskList["kind"];

export const LONGEST_TITLE = 1000;
export const LONGEST_NOTE = 10_000;

export const titleSchema = z.string().trim().min(1).max(LONGEST_TITLE).overwrite(cleanText);
const noteSchema = z.string().max(LONGEST_NOTE).overwrite(cleanText);
export const taskIdSchema = z.string().trim().toLowerCase().overwrite(cleanText);

export function taskNotFound(kind: Kind, id: string): never {
  throw new ToolError(`No item has the id "${id}". Call list_${kind}s to see the ids.`);
}

/** Saves new tasks with the tool's result. Their ids come from the call, so every attempt reports the same ones. */
export function addTasks(ctx: ToolContext, kind: Kind, drafts: Pick<Task, "title" | "project" | "note">[]): Task[] {
  const tasks = drafts.map((draft, index): Task => {
    const id = createHash("sha256").update(`${ctx.idempotencyKey}/${index}`).digest("hex").slice(0, 10);
    return { id, status: "open", ...draft };
  });
  ctx.commit(async (tx) => {
    for (const task of tasks) await addTask(tx, { userId: ctx.userId, kind }, ctx.sessionId, task);
  });
  return tasks;
}

function taskTools(kind: Kind, list: string): Tool[] {
  const add = defineTool({
    name: `add_${kind}`,
    description: `Add an item to ${list}.`,
    input: z.object({
      title: titleSchema,
      project: titleSchema.optional().describe("A name that groups related items."),
      note: noteSchema.optional(),
    }),
    run: ({ title, project = null, note = null }, ctx) => addTasks(ctx, kind, [{ title, project, note }])[0],
    compensate: (_input, added, { userId, commit }) =>
      commit((tx) => removeTask(tx, { userId, kind }, z.object({ id: taskIdSchema }).parse(added).id)),
  });

  const show = defineTool({
    name: `list_${kind}s`,
    sideEffects: false,
    description: `Show ${list}, oldest first. It is the same in all of the user's conversations.`,
    input: z.object({
      status: z.enum(["unfinished", "all", ...TASK_STATUSES]).default("unfinished"),
      project: z.string().trim().optional(),
    }),
    async run({ status, project }, ctx) {
      const tasks = await listTasks(ctx, { userId: ctx.userId, kind });
      return tasks
        .filter(
          (task) => status === "all" || (status === "unfinished" ? task.status !== "done" : task.status === status),
        )
        .filter((task) => !project || task.project?.toLowerCase() === project.toLowerCase());
    },
  });

  const update = defineTool({
    name: `update_${kind}`,
    description: `Change an item of ${list}, for example to mark it done.`,
    input: z.object({
      id: taskIdSchema,
      status: z.enum(TASK_STATUSES).optional(),
      title: titleSchema.optional(),
      note: noteSchema.optional(),
    }),
    run: ({ id, ...changes }, { userId, commit }) =>
      commit(async (tx) => (await updateTask(tx, { userId, kind }, id, changes)) ?? taskNotFound(kind, id)),
  });

  const remove = defineTool({
    name: `remove_${kind}`,
    description: `Delete an item from ${list}.`,
    input: z.object({ id: taskIdSchema }),
    run: ({ id }, { userId, commit }) =>
      commit(async (tx) => ({ removed: (await removeTask(tx, { userId, kind }, id)) ?? taskNotFound(kind, id) })),
  });

  return [add, show, update, remove];
}

/** `add_todo`, `list_todos`, `update_todo` and `remove_todo`. Each change happens exactly once. */
export const todoTools: Tool[] = taskTools("todo", "the user's to-do list");

/** `add_subtask`, `list_subtasks`, `update_subtask` and `remove_subtask`: the assistant's own plan of work. */
export const subtaskTools: Tool[] = taskTools("subtask", "the list of subtasks in your work for the user");
