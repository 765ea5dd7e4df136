import { z } from "zod";
import type { Assistant } from "./assistant.js";
import { defineTool, type Tool, ToolError, type ToolOptions } from "./define-tool.js";

const input = z.object({
  task: z.string().min(1).describe("The whole task, with all that is needed to do it: the helper sees nothing else."),
});

export type DelegateOptions = Partial<
  Pick<
    ToolOptions<typeof input>,
    "name" | "description" | "needsApproval" | "approver" | "approvalTimeout" | "background"
  >
>;

/**
 * A tool that hands a task to another assistant, which runs as a child workflow with a transcript of its own.
 * @example
 * const researcher = createAssistant({ name: "researcher", model: "gpt-6-luna" });
 * const writer = createAssistant({ name: "writer", model: "gpt-6-luna", tools: [asTool(researcher)] });
 */
export function asTool(assistant: Assistant, options: DelegateOptions = {}): Tool<typeof input> {
  const tool = defineTool({
    name: assistant?.name?.replace(/[^A-Za-z0-9_-]/g, "_").slice(0, 64),
    description: `Hand a task to the assistant "${assistant?.name}", and get its answer.`,
    ...options,
    input,
    run(): never {
      throw new ToolError("A delegate runs only inside a session. Put it in an assistant's tools.");
    },
  });
  return Object.assign(tool, { delegate: assistant });
}

export function delegateOf(tool: Tool): Assistant | undefined {
  return (tool as Tool & { delegate?: Assistant }).delegate;
}
