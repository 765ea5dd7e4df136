import { resolveRef } from "../conversation/schema/fit-value.js";
import type { JsonSchema } from "../protocol/json.js";
import { type Fields, isRecord, recordIn, recordsIn } from "./loose-json.js";

const PLAIN_KEYWORDS = new Set(
  "type title description enum const $ref pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems".split(
    " ",
  ),
);
const REBUILT_KEYWORDS = new Set("required additionalProperties default examples".split(" "));
const FORMATS = new Set("date-time time date duration email hostname ipv4 ipv6 uuid".split(" "));

class NotStrict extends Error {}

/** `known` keeps the work linear, however many fields refer to one union. */
function acceptsNull(schema: unknown, root: JsonSchema, known: Map<unknown, boolean>): boolean {
  if (!known.has(schema)) {
    known.set(schema, false);
    const node = recordIn(schema);
    const branches = node.$ref ? [resolveRef(node.$ref, root)] : recordsIn(node.anyOf ?? node.oneOf);
    const isUnion = branches.length > 0 && !node.properties;
    known.set(schema, isUnion ? branches.some((branch) => acceptsNull(branch, root, known)) : isNullable(node));
  }
  return known.get(schema) === true;
}

function isNullable(node: Fields): boolean {
  if (Array.isArray(node.enum)) return node.enum.includes(null);
  if ("const" in node) return node.const === null;
  return node.type === undefined || node.nullable === true || [node.type].flat().includes("null");
}

function mapValues(fields: unknown, change: (value: unknown, key: string) => unknown): Fields {
  return Object.fromEntries(Object.entries(recordIn(fields)).map(([key, value]) => [key, change(value, key)]));
}

/**
 * The schema as strict mode wants it, with every object closed and every optional field required but nullable.
 * `undefined` if that would change what the schema means.
 */
export function strictSchema(root: JsonSchema): { schema: JsonSchema; addsNulls: boolean } | undefined {
  let addsNulls = false;
  const known = new Map<unknown, boolean>();

  function property(schema: unknown, isRequired: boolean): Fields {
    if (isRequired || acceptsNull(schema, root, known)) return convert(schema);
    addsNulls = true;
    return { anyOf: [convert(schema), { type: "null" }] };
  }

  function convert(node: unknown): Fields {
    if (!isRecord(node) || !(node.type || node.anyOf || node.$ref)) throw new NotStrict();
    if (node.$ref && Object.keys(node).length > 1) throw new NotStrict();
    if (node.$ref && !/^#(\/(\$defs|definitions)\/[^/]+)?$/.test(String(node.$ref))) throw new NotStrict();
    // Strict mode refuses these characters in a literal.
    if ([node.enum, node.const].flat().some((literal) => typeof literal === "string" && /["\\\n\r\t]/.test(literal)))
      throw new NotStrict();
    const strict: Fields = {};
    const wanted = new Set([node.required ?? []].flat().map(String));
    for (const [keyword, value] of Object.entries(node)) {
      if (keyword === "properties")
        strict.properties = mapValues(value, (item, key) => property(item, wanted.has(key)));
      else if (keyword === "$defs" || keyword === "definitions") strict[keyword] = mapValues(value, convert);
      else if (keyword === "anyOf") strict.anyOf = [value].flat().map(convert);
      else if (keyword === "items") strict.items = convert(value);
      // Strict mode has no lookaround, which zod's patterns for e-mail addresses use.
      else if (keyword === "pattern" && /\(\?<?[=!]/.test(String(value))) continue;
      else if (PLAIN_KEYWORDS.has(keyword) || (keyword === "format" && FORMATS.has(String(value))))
        strict[keyword] = value;
      else if (!REBUILT_KEYWORDS.has(keyword)) throw new NotStrict();
    }
    const types = [node.type].flat();
    if (types.includes("array") && !node.items) throw new NotStrict();
    if (!types.includes("object")) return strict;
    const required = Object.keys(recordIn(node.properties));
    const undeclared = [...wanted].some((key) => !Object.hasOwn(recordIn(node.properties), key));
    if (required.length === 0 || undeclared || node.additionalProperties || node.anyOf) throw new NotStrict();
    return { ...strict, required, additionalProperties: false };
  }

  try {
    return { schema: convert(root), addsNulls };
  } catch (error) {
    // A RangeError means nesting far past what strict mode takes.
    if (error instanceof NotStrict || error instanceof RangeError) return undefined;
    throw error;
  }
}
