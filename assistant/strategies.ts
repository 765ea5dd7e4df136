import { z } from "zod";
import { compileTemplate, type Render } from "../conversation/template.js";
import type { ToolSpec } from "../models/types.js";
import type { Strategies, Strategy } from "../workflows/loop/define-loop.js";
import { inputSchema, parametersOf, type StandardSchema, toolNameSchema } from "./define-tool.js";

export interface CompiledStrategy {
  render: Render;
  functions: Strategy<StandardSchema>["functions"];
  tools: ToolSpec[];
}

const functionsSchema = z
  .record(toolNameSchema, z.strictObject({ description: z.string(), input: inputSchema }))
  .refine((functions) => Object.keys(functions).length > 0, "Give at least one function");

export const strategiesSchema: z.ZodType = z.record(
  z.string(),
  z.strictObject({ template: z.string(), functions: functionsSchema }),
);

export function compileStrategies(strategies: Strategies<StandardSchema>): Map<string, CompiledStrategy> {
  const compile = (strategy: string, { template, functions }: Strategy<StandardSchema>): CompiledStrategy => ({
    render: compileTemplate(template, `The template of the strategy "${strategy}"`),
    functions,
    tools: Object.entries(functions).map(([name, { description, input }]) => ({
      name,
      description,
      parameters: parametersOf(name, input),
    })),
  });
  return new Map(Object.entries(strategies).map(([name, strategy]) => [name, compile(name, strategy)]));
}
