// Turns the input schemas that MCP servers really send into ones that providers accept. One that a provider rejects
// fails every request, whichever tool the model wanted. The server still checks arguments by its own schema.
import type { JsonSchema } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const TYPE_ALIASES: Record<string, string> = {
  dict: "object",
  list: "array",
  str: "string",
  float: "number",
  int: "integer",
  bool: "boolean",
};
const ONE_SCHEMA = ["items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"];
const SCHEMA_LISTS = ["anyOf", "oneOf", "allOf", "prefixItems"];
const SCHEMAS_BY_NAME = ["properties", "patternProperties", "$defs", "definitions"];
const REFUSED_AT_ROOT = ["$schema", "$ref", "anyOf", "oneOf", "allOf", "enum", "const", "not"];

const isObject = (value: unknown): value is JsonSchema =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const entriesOf = (value: unknown): [string, unknown][] => (isObject(value) ? Object.entries(value) : []);
const without = (schema: JsonSchema, keys: string[]): JsonSchema =>
  Object.fromEntries(Object.entries(schema).filter(([key]) => !keys.includes(key)));

function resolve(root: JsonSchema, ref: string): JsonSchema {
  const path = ref.split("/").map((part) => decodeURIComponent(part).replaceAll("~1", "/").replaceAll("~0", "~"));
  const found = path.slice(1).reduce<unknown>((node, key) => (node as JsonSchema | undefined)?.[key], root);
  if (path[0] === "#" && isObject(found)) return found;
  throw new Error(`its schema refers to ${ref.slice(0, 200)}, which it does not hold`);
}

function typesOf(type: unknown): string[] {
  const names = [type].flat().map((name) => String(name).toLowerCase());
  return names.map((name) => TYPE_ALIASES[name] ?? name).filter((name) => TYPES.includes(name));
}

function mend(given: unknown, root: JsonSchema, depth: number): JsonSchema {
  if (depth > LIMITS.mcpSchemaDepth) throw new Error(`its schema nests more than ${LIMITS.mcpSchemaDepth} levels`);
  // Some servers write a bare type name where a schema belongs.
  const node = isObject(given) ? given : { type: given };
  const inner = (child: unknown): JsonSchema => mend(child, root, depth + 1);
  const schema = without(node, ["type", "required", "additionalItems"]);
  if (typeof node.$ref === "string") resolve(root, node.$ref);
  if (typeof node.description !== "string") delete schema.description;
  // The older spelling of a tuple.
  if (Array.isArray(node.items)) Object.assign(schema, { prefixItems: node.items, items: node.additionalItems });

  for (const key of ONE_SCHEMA) if (key in schema && typeof schema[key] !== "boolean") schema[key] = inner(schema[key]);
  for (const key of SCHEMA_LISTS) if (key in schema) schema[key] = listOf(schema[key]).map(inner);
  for (const key of SCHEMAS_BY_NAME) {
    if (key in schema)
      schema[key] = Object.fromEntries(entriesOf(schema[key]).map(([name, one]) => [name, inner(one)]));
  }

  const types = typesOf(node.type);
  if (types.includes("array") && !isObject(schema.items)) schema.items = {};
  // The older spelling marks each property.
  const marked = entriesOf(node.properties).filter(([, one]) => isObject(one) && one.required === true);
  const required = [...new Set([...listOf(node.required), ...marked.map(([name]) => name)])].map(String);
  return {
    ...(types.length > 0 && { type: types.length > 1 ? types : types[0] }),
    ...schema,
    ...(required.length > 0 && { required }),
  };
}

interface Shape {
  /** Every form that each property has in some branch. */
  properties: Map<string, Set<string>>;
  required: string[];
}

/** The one object that takes whatever any branch of `schema` takes. `visits` ends references that multiply. */
function shapeOf(schema: JsonSchema, root: JsonSchema, visits: { left: number }): Shape {
  if (visits.left-- === 0) throw new Error("its schema's root has too many branches, or refers to itself");
  const shapes = (list: unknown): Shape[] => listOf(list).map((part) => shapeOf(part as JsonSchema, root, visits));
  const all = [...shapes(schema.allOf), ...shapes(typeof schema.$ref === "string" ? [resolve(root, schema.$ref)] : [])];
  const branches = [...listOf(schema.anyOf), ...listOf(schema.oneOf)];
  const choices = shapes(branches.filter((branch) => mayBeObject(branch as JsonSchema)));
  if (!mayBeObject(schema) || (branches.length > 0 && choices.length === 0))
    throw new Error("its input is not an object");

  const properties = new Map(entriesOf(schema.properties).map(([name, one]) => [name, new Set([JSON.stringify(one)])]));
  for (const [name, forms] of [...all, ...choices].flatMap((shape) => [...shape.properties])) {
    properties.set(name, new Set([...(properties.get(name) ?? []), ...forms]));
  }
  const always = choices[0]?.required.filter((name) => choices.every(({ required }) => required.includes(name))) ?? [];
  const required = [...listOf(schema.required).map(String), ...all.flatMap((shape) => shape.required), ...always];
  return { properties, required: [...new Set(required)] };
}

function mayBeObject({ type = "object" }: JsonSchema): boolean {
  return [type].flat().includes("object");
}

/** What a union at the root says that one object cannot, for the model. */
function describeChoices(root: JsonSchema): string | undefined {
  const branches = [...listOf(root.anyOf), ...listOf(root.oneOf)] as JsonSchema[];
  const choices = branches.filter(mayBeObject).map((branch) => {
    const { properties, required } = shapeOf(branch, root, { left: LIMITS.mcpSchemaBranches });
    const fixedValue = (name: string): unknown => JSON.parse([...(properties.get(name) ?? [])][0] ?? "{}").const;
    return required.map((name) =>
      fixedValue(name) === undefined ? name : `${name}=${JSON.stringify(fixedValue(name))}`,
    );
  });
  const distinct = new Set(choices.map((names) => `(${names.join(", ")})`));
  return distinct.size > 1 ? `Give one of these sets of arguments: ${[...distinct].join(" or ")}.` : undefined;
}

/** @throws Error, as in "its input is not an object", when nothing usable can be made of it */
export function mendInputSchema(given: unknown): JsonSchema {
  if (given != null && !isObject(given)) throw new Error("its inputSchema is not a JSON Schema");
  const root = mend(given ?? {}, given ?? {}, 0);
  const { properties, required } = shapeOf(root, root, { left: LIMITS.mcpSchemaBranches });
  const description = [root.description, describeChoices(root)].filter(Boolean).join(" ");
  const merged = [...new Set([...properties.keys(), ...required])].map((name) => {
    const forms = [...(properties.get(name) ?? ["{}"])].map((form) => JSON.parse(form));
    return [name, forms.length > 1 ? { anyOf: forms } : forms[0]];
  });
  const mended = {
    ...without(root, [...REFUSED_AT_ROOT, "required"]),
    type: "object",
    properties: Object.fromEntries(merged),
    ...(required.length > 0 && { required }),
    ...(description && { description }),
  };
  // A reference into a branch that has been merged away would now lead nowhere.
  return mend(mended, mended, 0);
}
