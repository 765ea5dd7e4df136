import { z } from "zod";
import { validate } from "../conversation/validate.js";
import { hostedNameOf } from "../models/ai-sdk/settings.js";
import type { HostedToolSpec } from "../models/model.js";
import { defineTool, type Tool, ToolError } from "./define-tool.js";

// For these the provider asks the caller to do the work, or returns what a reply cannot hold.
const NOT_HOSTED =
  /^(\w+\.)?(function$|custom$|computer|local_shell|apply_patch|image_generation|bash_|text_editor_|memory_)/;

const specSchema = z
  .looseObject({ type: z.string().min(1), id: z.string().optional() })
  .refine(({ type, id }) => type !== "provider" || id, 'A tool of the type "provider" needs its id')
  .refine(
    ({ type, id }) => !NOT_HOSTED.test(type === "provider" ? String(id) : type),
    "The provider does not finish this kind of tool by itself. Build it with defineTool",
  )
  .refine(
    ({ type, require_approval }) => type !== "mcp" || require_approval === "never",
    'Set require_approval to "never", or use mcpTools, whose calls can wait for an approval',
  );

const specs = new WeakMap<object, HostedToolSpec>();

/**
 * A tool that the provider runs, described as for OpenAI's Responses API, or made by an AI SDK provider package.
 * Its calls appear as events with `hosted: true`, and its citations in the result's `sources`.
 * @example
 * createAssistant({ name: "news", model: "gpt-6-luna", tools: [hostedTool({ type: "web_search" })] });
 * @throws EverloopError `INVALID_TOOL`
 */
export function hostedTool(description: HostedToolSpec | { type?: string; id?: string }): Tool {
  const parsed = validate(specSchema, description, "INVALID_TOOL", "The hosted tool");
  const spec =
    parsed.type === "provider" ? { type: parsed.type, id: parsed.id, args: parsed.args, name: parsed.name } : parsed;
  const tool = defineTool({
    name: hostedNameOf(spec),
    description: "The provider runs this tool.",
    input: z.object({}),
    run() {
      throw new ToolError("Only the model's provider can run this tool.");
    },
  });
  // By its schema, which a copy of the tool shares.
  specs.set(tool.jsonSchema, spec);
  return tool;
}

export function hostedSpecOf({ jsonSchema }: Tool): HostedToolSpec | undefined {
  return specs.get(jsonSchema);
}
