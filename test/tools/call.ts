import type { Tool } from "everloop";
import { expect } from "vitest";

/** Validates the input and runs the tool once, as a worker does. For tools that need no session. */
export async function call(tool: Tool | undefined, input: unknown, ctx: object = {}) {
  if (!tool) throw new Error("There is no such tool");
  const defaults = { idempotencyKey: "call-1", signal: new AbortController().signal, env: new Map(), progress() {} };
  return (await tool.run(tool.input.parse(input), { ...defaults, ...ctx } as never)) as never;
}

export function named(tools: readonly Tool[], name: string) {
  return tools.find((tool) => tool.name === name);
}

/** Matches the error that goes straight to the model. */
export function toolError(message: RegExp) {
  return { name: "ToolError", message: expect.stringMatching(message) };
}
