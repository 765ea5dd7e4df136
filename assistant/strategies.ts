import { z } from "zod";
import { asZod } from "../conversation/schema/parse-value.js";
import { compileTemplate, type Render } from "../conversation/template.js";
import type { ToolSpec } from "../models/types.js";
import type { StandardStrategies, StandardStrategy, Strategy } from "../workflows/loop/define-loop.js";
import { inputSchema, parametersOf, toolNameSchema } from "./define-tool.js";

export interface CompiledStrategy {
  render: Render;
  functions: Strategy["functions"];
  tools: ToolSpec[];
}

const functionsSchema = z
  .record(toolNameSchema, z.strictObject({ description: z.string(), input: inputSchema }))
  .refine((functions) => Object.keys(functions).length > 0, "Give at least one function");

export const strategiesSchema: z.ZodType = z.record(
  z.string(),
  z.strictObject({ template: z.string(), functions: functionsSchema }),
);

export function compileStrategies(strategies: StandardStrategies): Map<string, CompiledStrategy> {
  const compile = (strategy: string, { template, functions }: StandardStrategy): CompiledStrategy => ({
    render: compileTemplate(template, `The template of the strategy "${strategy}"`),
    functions: Object.fromEntries(
      Object.entries(functions).map(([name, one]) => [name, { ...one, input: asZod(one.input) }]),
    ),
    tools: Object.entries(functions).map(([name, { description, input }]) => ({
      name,
      description,
      parameters: parametersOf(name, input),
    })),
  });
  return new Map(Object.entries(strategies).map(([name, strategy]) => [name, compile(name, strategy)]));
}
