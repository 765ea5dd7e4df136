// Tools that a message brings along, to be run in its sender's browser. Nothing about them is trusted.
import { z } from "zod";
import type { Assistant } from "../../assistant/assistant.js";
import { defineTool, type Tool } from "../../assistant/define-tool.js";
import { mendInputSchema } from "../../conversation/schema/mend-schema.js";
import { messageOf } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { FrontendTool } from "../../protocol/state.js";

const input = z.looseObject({});
// Everloop adds these to a request when they are needed.
const BUILT_IN = ["read_result", "list_background_calls", "cancel_background_call"];

export interface FrontendTools {
  tools: Tool[];
  /** Why each of the others is left out. */
  warnings: string[];
}

export function readFrontendTools(
  { frontendTools: allowed }: Assistant,
  own: Tool[],
  given: FrontendTool[] = [],
): FrontendTools {
  const result: FrontendTools = { tools: [], warnings: [] };
  if (!allowed) return result;
  if (given.length > LIMITS.frontendTools)
    result.warnings.push(`Only the first ${LIMITS.frontendTools} front-end tools are used.`);
  const taken = new Set([...BUILT_IN, ...own.map(({ name }) => name)]);
  for (const { name, description = "", parameters } of given.slice(0, LIMITS.frontendTools)) {
    try {
      if (allowed !== true && !allowed.includes(name)) throw new Error("it is not among the assistant's frontendTools");
      if (taken.has(name)) throw new Error("another tool has that name");
      if (JSON.stringify([description, parameters]).length > LIMITS.frontendToolLength)
        throw new Error("it is too long");
      const jsonSchema = mendInputSchema(parameters);
      result.tools.push(defineTool({ name, description, input, jsonSchema, external: true, completer: "user" }));
      taken.add(name);
    } catch (error) {
      result.warnings.push(`The front-end tool ${JSON.stringify(name.slice(0, 100))} is left out: ${messageOf(error)}`);
    }
  }
  return result;
}
