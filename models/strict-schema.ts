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

function resolved(schema: unknown, root: JsonSchema): Fields {
  const { $ref } = recordIn(schema);
  if (typeof $ref !== "string" || !$ref.startsWith("#")) return recordIn(schema);
  const path = $ref.split("/").slice(1);
  return path.reduce((node, key) => recordIn(node[key]), root);
}

/** The alternatives of a union, or the schema itself. */
function branchesOf(schema: unknown, root: JsonSchema, seen: Set<Fields> = new Set()): Fields[] {
  const node = resolved(schema, root);
  if (seen.has(node)) return [];
  seen.add(node);
  const union = recordsIn(node.anyOf ?? node.oneOf);
  return union.length === 0 || node.properties ? [node] : union.flatMap((branch) => branchesOf(branch, root, seen));
}

function acceptsNull(schema: unknown, root: JsonSchema): boolean {
  return branchesOf(schema, root).some((branch) => {
    if (Array.isArray(branch.enum)) return branch.enum.includes(null);
    if ("const" in branch) return branch.const === null;
    return branch.type === undefined || branch.nullable === true || [branch.type].flat().includes("null");
  });
}

function isOptional(key: string, schema: Fields): boolean {
  return !Array.isArray(schema.required) || !schema.required.includes(key);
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

  function property(schema: unknown, key: string, parent: Fields): Fields {
    if (!isOptional(key, parent) || acceptsNull(schema, root)) return convert(schema);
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
    for (const [keyword, value] of Object.entries(node)) {
      if (keyword === "properties") strict.properties = mapValues(value, (item, key) => property(item, key, node));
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
    const undeclared = [node.required ?? []].flat().some((key) => !required.includes(String(key)));
    if (required.length === 0 || undeclared || node.additionalProperties || node.anyOf) throw new NotStrict();
    return { ...strict, required, additionalProperties: false };
  }

  try {
    return { schema: convert(root), addsNulls };
  } catch (error) {
    if (error instanceof NotStrict) return undefined;
    throw error;
  }
}

function describes(branch: Fields, value: Fields): boolean {
  const properties = recordIn(branch.properties);
  return Object.entries(value).every(([key, item]) => {
    const property = properties[key];
    return isRecord(property) && (!("const" in property) || property.const === item || item === null);
  });
}

/** Reads null as "absent" wherever the schema allows a field to be absent but not null. */
export function withoutOptionalNulls(value: unknown, schema: unknown, root: JsonSchema): unknown {
  if (typeof value !== "object" || value === null) return value;
  const branches = branchesOf(schema, root);
  if (!isRecord(value)) {
    const items = branches.find((branch) => branch.items)?.items;
    return items ? (value as unknown[]).map((item) => withoutOptionalNulls(item, items, root)) : value;
  }
  const objects = branches.filter((branch) => branch.properties);
  const shape = objects.find((branch) => describes(branch, value)) ?? objects[0];
  if (!shape) return value;
  const properties = recordIn(shape.properties);
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, item]) => item !== null || !isOptional(key, shape) || acceptsNull(properties[key], root))
      .map(([key, item]) => [key, withoutOptionalNulls(item, properties[key], root)]),
  );
}
