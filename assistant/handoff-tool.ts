import { z } from "zod";
import type { Assistant } from "./assistant.js";
import { defineTool, type Tool, type ToolOptions } from "./define-tool.js";

const input = z.object({});

export type HandoffOptions = Partial<
  Pick<ToolOptions<typeof input>, "name" | "description" | "needsApproval" | "approver" | "approvalTimeout">
>;

/**
 * A tool with which the model hands the conversation to another assistant, which goes on in the same turn and keeps
 * the session. Give a name for an assistant that is defined later, and that is in `startEverloop({ assistants })`.
 * @example
 * const billing = createAssistant({ name: "billing", model: "gpt-6-luna", tools: [handoffTool("triage")] });
 * const triage = createAssistant({ name: "triage", model: "gpt-6-luna", tools: [handoffTool(billing)] });
 */
export function handoffTool(assistant: Assistant | string, options: HandoffOptions = {}): Tool<typeof input> {
  const name = typeof assistant === "string" ? assistant : assistant?.name;
  const tool = defineTool({
    name: name && `transfer_to_${name}`.replace(/[^A-Za-z0-9_-]/g, "_").slice(0, 64),
    description: `Hand this conversation to the assistant "${name}", which then answers the user.`,
    ...options,
    input,
    sideEffects: false,
    run(_input, { handOff }): string {
      handOff(name);
      return `The conversation is now with "${name}".`;
    },
  });
  return Object.assign(tool, { successorName: name, successor: typeof assistant === "string" ? undefined : assistant });
}

export function successorOf(tool: Tool): Assistant | undefined {
  return (tool as Tool & { successor?: Assistant }).successor;
}

export function successorNameOf(tool: Tool): string | undefined {
  return (tool as Tool & { successorName?: string }).successorName;
}

/** These assistants and all to which they hand over. Of two with one name, the first counts. */
export function withSuccessors(assistants: Assistant[]): Assistant[] {
  const all = new Map(assistants.map((assistant) => [assistant.name, assistant]));
  for (const { tools } of all.values()) {
    for (const next of tools.flatMap((tool) => successorOf(tool) ?? []))
      if (!all.has(next.name)) all.set(next.name, next);
  }
  return [...all.values()];
}
