import { countIn } from "./loose-json.js";
import type { Prompt } from "./model.js";
import { inRoleOrder } from "./role-order.js";
import type { OutputPlan } from "./structured-output.js";
import { type Destination, outgoingTranscript } from "./transcript.js";
import type { GenerationRequest, ModelTarget, ToolSpec } from "./types.js";

const MAX_TOKENS_PARAMS = ["max_output_tokens", "max_completion_tokens", "max_tokens"];
// Everloop sets these itself, and reads only one choice.
const OWN_PARAMS = ["model", "messages", "input", "tools", "stream", "n"];
const RESERVED_PARAMS = [...OWN_PARAMS, ...MAX_TOKENS_PARAMS];
// Providers refuse these in a request without tools, such as one for a summary.
const TOOL_PARAMS = ["tool_choice", "parallel_tool_calls"];

function declared({ name, description, parameters: { $schema: _, ...schema } }: ToolSpec): ToolSpec {
  return { name, description, parameters: { type: "object", properties: {}, ...schema } };
}

export function maxTokensOf({ params = {} }: ModelTarget): number | undefined {
  return MAX_TOKENS_PARAMS.map((name) => countIn(params[name])).find(Boolean);
}

export function promptOf(request: GenerationRequest, destination: Destination, output: OutputPlan | undefined): Prompt {
  const { params = {}, providerOptions } = request.target;
  const { hostedTools = [] } = request;
  const { quirks } = destination;
  const tools = [...(request.tools ?? []), ...(output?.answerTool ? [output.answerTool] : [])].map(declared);
  const dropped = tools.length + hostedTools.length > 0 ? RESERVED_PARAMS : [...RESERVED_PARAMS, ...TOOL_PARAMS];
  return {
    messages: inRoleOrder(outgoingTranscript(request.messages, destination), quirks.roles),
    tools,
    hostedTools,
    providerOptions,
    requireTool: quirks.toolChoice && tools.length > 0 && Boolean(request.requireTool || output?.answerTool),
    format: output?.format,
    maxTokens: maxTokensOf(request.target),
    params: Object.fromEntries(Object.entries(params).filter(([name]) => !dropped.includes(name))),
  };
}

export function unsentParamWarnings({ params = {} }: ModelTarget): string[] {
  const isAsSent = (name: string): boolean =>
    (name === "n" && params.n === 1) || (name === "stream" && params.stream === true);
  return OWN_PARAMS.filter((name) => params[name] !== undefined && !isAsSent(name)).map((name) =>
    name === "tools"
      ? 'params.tools was left out. Put the tools in the assistant\'s `tools`, and one that the provider runs as hostedTool({ type: "web_search" }).'
      : `params.${name} was left out, because Everloop sets it.`,
  );
}
