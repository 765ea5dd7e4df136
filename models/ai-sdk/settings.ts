// A request's tools and params as the AI SDK's call options.
import { type Fields, recordIn, stringIn } from "../loose-json.js";
import type { HostedToolSpec, ModelRequest } from "../model.js";
import { type AiSdkModel, makerOf } from "./specification.js";

const SETTINGS: Record<string, string> = {
  temperature: "temperature",
  top_p: "topP",
  top_k: "topK",
  presence_penalty: "presencePenalty",
  frequency_penalty: "frequencyPenalty",
  seed: "seed",
};

/** Each maker's own tool for the kinds that several have. */
const HOSTED_IDS: Record<string, Record<string, string>> = {
  web_search: {
    anthropic: "anthropic.web_search_20250305",
    google: "google.google_search",
    azure: "openai.web_search",
    groq: "groq.browser_search",
  },
  code_interpreter: {
    anthropic: "anthropic.code_execution_20250825",
    google: "google.code_execution",
    azure: "openai.code_interpreter",
    xai: "xai.code_execution",
  },
};

export function hostedNameOf({ type, id, name, server_label }: HostedToolSpec): string {
  return stringIn(name) || stringIn(server_label) || stringIn(id).replace(/^[^.]*\.|_\d{8}$/g, "") || type;
}

function providerTool(spec: HostedToolSpec, model: AiSdkModel, warnings: string[]): Fields[] {
  const { type, id, args, name: _, ...options } = spec;
  const name = hostedNameOf(spec);
  if (type === "provider") return [{ type, id, name, args: recordIn(args) }];
  const unsent = Object.keys(options);
  // Without its options a tool would reach further than it was allowed to.
  if (unsent.length > 0) {
    warnings.push(
      `The hosted tool "${name}" was left out, because its options (${unsent.join(", ")}) cannot be sent to ${model.provider}. Pass hostedTool that package's own tool, such as anthropic.tools.webSearch_20250305({ allowedDomains }).`,
    );
    return [];
  }
  const maker = makerOf(model);
  return [{ type: "provider", id: HOSTED_IDS[type]?.[maker] ?? `${maker}.${type}`, name, args: {} }];
}

function toolChoiceOf(choice: unknown): Fields {
  const toolName = recordIn(recordIn(choice).function ?? choice).name;
  return toolName ? { type: "tool", toolName } : { type: choice };
}

function settingOf(name: string, value: unknown, model: AiSdkModel): Fields | undefined {
  if (Object.hasOwn(SETTINGS, name)) return { [SETTINGS[name] as string]: value };
  if (name === "stop") return { stopSequences: [value].flat() };
  if (name === "tool_choice") return { toolChoice: toolChoiceOf(value) };
  if (name === "reasoning_effort" && model.specificationVersion === "v4") return { reasoning: value };
  if (name === "response_format" && /^json/.test(stringIn(recordIn(value).type))) {
    return { responseFormat: { type: "json", ...recordIn(recordIn(value).json_schema) } };
  }
  return undefined;
}

/** What cannot be sent is added to `warnings`. */
export function sdkSettings(request: ModelRequest, model: AiSdkModel, warnings: string[]): Fields {
  const { params, format, maxTokens, requireTool, providerOptions } = request;
  const settings: Fields = { maxOutputTokens: maxTokens, providerOptions };
  for (const [name, value] of Object.entries(params)) {
    const setting = value == null ? {} : settingOf(name, value, model);
    if (setting) Object.assign(settings, setting);
    else
      warnings.push(
        `params.${name} cannot be sent to an AI SDK model, and was left out. Put the provider's own settings in providerOptions.`,
      );
  }
  const tools = [
    ...request.tools.map(({ parameters, ...tool }) => ({ type: "function", ...tool, inputSchema: parameters })),
    ...request.hostedTools.flatMap((spec) => providerTool(spec, model, warnings)),
  ];
  if (tools.length > 0) settings.tools = tools;
  if (requireTool) settings.toolChoice = { type: "required" };
  if (format) settings.responseFormat = { type: "json", name: format.name, schema: format.schema };
  return settings;
}
