import { fitValue } from "../conversation/schema/fit-value.js";
import { cleanJson } from "../conversation/text.js";
import type { JsonSchema } from "../protocol/json.js";
import { isRecord, parseJson, recordIn } from "./loose-json.js";
import type { Prompt } from "./model.js";
import type { Quirks } from "./quirks.js";
import { strictSchema } from "./strict-schema.js";
import type { ToolSpec } from "./types.js";

/** How one provider is asked for output of a given shape, and how its answer is read. */
export interface OutputPlan {
  format?: Prompt["format"];
  answerTool?: ToolSpec;
  /** JSON that the model writes needs no change, so it can be passed on as it comes. */
  verbatim: boolean;
  /** The JSON text that the caller asked for, or the text unchanged if it holds none. */
  read(text: string): string;
}

// Providers take only an object at the root, and references only to definitions.
function wrapped({ $defs, definitions, ...schema }: JsonSchema): JsonSchema {
  const toRoot = /"\$ref":"#(?!\/(\$defs|definitions)\/)/g;
  const wrapper = { type: "object", properties: { value: schema }, required: ["value"], $defs, definitions };
  if (JSON.stringify(wrapper).search(toRoot) < 0) return JSON.parse(JSON.stringify(wrapper));
  let name = "value";
  while (Object.hasOwn(recordIn($defs), name)) name += "_";
  const defined = { ...wrapper, properties: { value: { $ref: "#" } }, $defs: { ...recordIn($defs), [name]: schema } };
  return JSON.parse(JSON.stringify(defined).replace(toRoot, () => `"$ref":"#/$defs/${name}`));
}

/** Models that are not held to a format put JSON in a code block, or after a remark. */
function jsonIn(text: string): unknown {
  const candidates = [
    text,
    /```(?:json)?([\s\S]*)```/i.exec(text)?.[1],
    text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1),
  ];
  for (const candidate of candidates) {
    const value = parseJson(candidate ?? "");
    if (value !== undefined) return value;
  }
  return undefined;
}

function answerToolFor(parameters: JsonSchema, tools: ToolSpec[]): ToolSpec {
  let name = "final_answer";
  while (tools.some((tool) => tool.name === name)) name += "_";
  const description =
    "Gives your answer to the user. Always answer this way: call it alone, once you need no other tool.";
  return { name, description, parameters };
}

export function planOutput({ $schema: _, ...schema }: JsonSchema, tools: ToolSpec[], quirks: Quirks): OutputPlan {
  const wraps = schema.type !== "object";
  const root = wraps ? wrapped(schema) : schema;

  function read(text: string): string {
    const json = jsonIn(text);
    if (json === undefined) return text;
    const decoded = !wraps && typeof json === "string" ? (parseJson(json) ?? json) : json;
    const value = wraps && isRecord(json) && Object.keys(json).join() === "value" ? json.value : decoded;
    return cleanJson(fitValue(value, schema).value);
  }

  // On most servers a response format keeps the model from calling tools.
  const asFormat =
    quirks.responseFormat === "always" || (quirks.responseFormat === "without_tools" && tools.length === 0);
  if (!asFormat) return { answerTool: answerToolFor(root, tools), verbatim: false, read };
  const strict = quirks.strictSchemas ? strictSchema(root) : undefined;
  const format = { name: "output", schema: strict?.schema ?? root, strict: strict !== undefined };
  return { format, verbatim: !wraps && strict?.addsNulls === false, read };
}
