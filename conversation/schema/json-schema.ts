// A schema from zod, or from any library that follows Standard Schema, as JSON Schema.
import { schemaArrayKeyword, schemaKeyword, schemaMapKeyword } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import type { JsonSchema } from "../../protocol/json.js";

/** A schema of zod, Valibot, ArkType or another library that follows https://standardschema.dev. */
export type StandardSchema<Output = unknown> = StandardSchemaV1<unknown, Output>;

export interface JsonSchemas {
  /** What a model is asked for. */
  shown: JsonSchema;
  /** `shown`, with `x-native` where the library wants a `Date` or a `bigint`. */
  marked: JsonSchema;
  /** For a check without the library. It may let through what zod refuses, but refuses nothing that zod accepts. */
  checked: JsonSchema;
}

type Regex = [source: string, flags: string];
type Marked = JsonSchema & {
  "x-native"?: "date" | "bigint";
  /** Every pattern of a string, with its flags. */
  "x-regexes"?: Regex[];
  /** The library changes the value before it looks at it, so the keywords do not say what it accepts. */
  "x-converts"?: true;
  /** The user's own function gets the value first, and expects it as it was written. */
  "x-preprocessed"?: true;
  /** Fields that `required` lists, and that the library can do without. */
  "x-spared"?: string[];
};

const DATE: Marked = { type: "string", format: "date-time", "x-native": "date" };
// As text, because some providers round a long number before we see it.
const BIGINT: Marked = { type: "string", pattern: "^-?\\d+$", "x-native": "bigint" };

const MAY_BE_CLOSED = /"\$ref"|"additionalProperties":false/;

/** Left to themselves, these refuse a whole schema for one refinement or date in it. */
const LIBRARY_OPTIONS: Record<string, Record<string, unknown>> = {
  arktype: {
    fallback: {
      default: ({ base }: { base: JsonSchema }) => base,
      date: ({ base }: { base: JsonSchema }) => ({ ...base, ...DATE }),
      domain: ({ base, domain }: { base: JsonSchema; domain: string }) => (domain === "bigint" ? { ...BIGINT } : base),
    },
  },
  valibot: {
    errorMode: "ignore",
    overrideSchema: ({ valibotSchema: { type } }: { valibotSchema: { type: string } }) =>
      type === "date" ? { ...DATE } : type === "bigint" ? { ...BIGINT } : undefined,
    overrideAction({ valibotAction, jsonSchema }: { valibotAction: ValibotAction; jsonSchema: Marked }): Marked {
      const { kind, requirement } = valibotAction;
      if (kind === "transformation" && jsonSchema.type === "string") return { ...jsonSchema, "x-converts": true };
      if (!(requirement instanceof RegExp)) return jsonSchema;
      return { ...jsonSchema, "x-regexes": [...(jsonSchema["x-regexes"] ?? []), regexOf(requirement)] };
    },
  },
};

interface ValibotAction {
  kind: string;
  requirement?: unknown;
}

export function isStandardSchema(value: unknown): value is StandardSchema {
  const standard = (value as Partial<StandardSchema> | undefined)?.["~standard"];
  // What z.toJSONSchema() returns has the interface too, but its owner may have edited it since.
  return typeof standard?.validate === "function" && (standard.vendor !== "zod" || "safeParse" in Object(value));
}

function regexOf({ source, flags }: RegExp): Regex {
  return [source, flags.replace(/[dg]/g, "")];
}

function markZod({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: Marked }): void {
  const { def, traits } = zodSchema._zod;
  const checks = [...(traits.has("$ZodCheck") ? [def] : []), ...(def.checks ?? []).map((check) => check._zod.def)];
  const isPreprocessed = def.type === "pipe" && def.in._zod.def.type === "transform";
  const isRewritten = checks.some((check) => "check" in check && check.check === "overwrite");
  const isLooseRecord = def.type === "record" && def.mode === "loose";
  if (("coerce" in def && def.coerce) || isPreprocessed || isRewritten || isLooseRecord)
    jsonSchema["x-converts"] = true;
  if (isPreprocessed) jsonSchema["x-preprocessed"] = true;
  if (def.type === "catch" || def.type === "success") jsonSchema["x-converts"] = true;
  if (def.type === "template_literal") jsonSchema["x-regexes"] = [regexOf(zodSchema._zod.pattern as RegExp)];
  if (def.type === "string") {
    const formats = checks as Partial<z.core.$ZodCheckStringFormatDef & { position: number }>[];
    // For these, zod's pattern is only a sketch of the check that it makes.
    const exact = formats.filter(({ format = "", position }) => !format.endsWith("v6") && position === undefined);
    jsonSchema["x-regexes"] = exact.flatMap(({ pattern }) => (pattern ? [regexOf(pattern)] : []));
  }
  if (def.type === "object") {
    const spared = (jsonSchema.required as string[] | undefined)?.filter((key) => def.shape[key]?._zod.optin);
    if (spared?.length) jsonSchema["x-spared"] = spared;
  }
}

function fromZod(schema: z.core.$ZodType): JsonSchema {
  return z.toJSONSchema(schema, {
    io: "input",
    override: markZod as z.core.ToJSONSchemaParams["override"],
    unrepresentable({ zodSchema: { _zod } }) {
      const { type } = _zod.def;
      if (type === "date" || type === "bigint")
        return (type === "date" ? DATE : BIGINT) as z.core.JSONSchema.JSONSchema;
      const isChecker = type === "custom" && !_zod.bag.Class;
      return isChecker || ["catch", "default", "prefault", "transform"].includes(type) ? "any" : "throw";
    },
  });
}

function fromLibrary(schema: StandardSchema): JsonSchema {
  if ("_zod" in schema) return fromZod(schema as z.core.$ZodType);
  const { vendor, jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props> & { vendor: string };
  if (jsonSchema) return jsonSchema.input({ target: "draft-2020-12", libraryOptions: LIBRARY_OPTIONS[vendor] });
  const remedies: Record<string, string> = {
    valibot: "Wrap it in toStandardJsonSchema() of @valibot/to-json-schema",
    zod: "Use zod 4",
  };
  throw new Error(`This ${vendor} schema gives no JSON Schema. ${remedies[vendor] ?? "Use one that does"}`);
}

/** A schema with an id comes as a reference to itself, and providers want the object at the root. */
function withRootInPlace({ $schema: _dialect, ...root }: JsonSchema): JsonSchema {
  const { $ref, $defs, ...rest } = root as { $ref?: string; $defs?: Record<string, JsonSchema> };
  const name = $ref?.split("/")[2]?.replaceAll("~1", "/").replaceAll("~0", "~") ?? "";
  const { [name]: target, ...others } = $defs ?? {};
  if (!target) return root;
  const kept = JSON.stringify($defs).includes(JSON.stringify($ref)) ? { ...others, [name]: target } : others;
  return withRootInPlace({ ...target, ...rest, ...(Object.keys(kept).length > 0 && { $defs: kept }) });
}

/** A schema and all its subschemas. */
function nodesOf(schema: unknown): Marked[] {
  if (typeof schema !== "object" || schema === null) return [];
  const children = Object.entries(schema).flatMap(([keyword, value]) => {
    if (schemaMapKeyword[keyword] === true) return Object.values(value);
    return schemaKeyword[keyword] === true || schemaArrayKeyword[keyword] === true ? value : [];
  });
  return [schema as Marked, ...children.flatMap(nodesOf)];
}

function edited(schema: JsonSchema, edit: (node: Marked) => void): JsonSchema {
  const copy = JSON.parse(JSON.stringify(schema));
  for (const node of nodesOf(copy)) {
    edit(node);
    for (const mark of ["x-native", "x-regexes", "x-converts", "x-preprocessed", "x-spared"]) delete node[mark];
  }
  return JSON.parse(JSON.stringify(copy));
}

/** JSON Schema has no flags, and reads a pattern as if it had `u`. */
function isPortable([source, flags]: Regex): boolean {
  if (flags !== "") return flags === "u";
  try {
    return !/\\[pPu]\{/.test(new RegExp(source, "u").source);
  } catch {
    return false;
  }
}

function dropPatterns(node: Marked, drops: (source: unknown) => boolean): void {
  if (drops(node.pattern)) delete node.pattern;
  const rest = (node.allOf as JsonSchema[] | undefined)?.filter(({ pattern }) => !drops(pattern));
  node.allOf = rest?.length ? rest : undefined;
}

/** A provider would hold the model to a pattern without its flags, so such a pattern is told in words. */
function show(node: Marked): void {
  const told = node["x-regexes"]?.filter((regex) => !isPortable(regex)) ?? [];
  if (told.length === 0) return;
  dropPatterns(node, (pattern) => told.some(([source]) => source === pattern));
  const rules = told.map(([source, flags]) => `Must match /${source}/${flags}`);
  node.description = [node.description ?? [], rules].flat().join("\n");
}

function loosen(node: Marked): void {
  const { "x-regexes": regexes, "x-spared": spared, "x-native": native } = node;
  if (node["x-converts"]) {
    for (const keyword of Object.keys(node)) if (keyword !== "$defs") delete node[keyword];
    return;
  }
  // In an intersection zod pools the fields of closed objects, where JSON Schema has each refuse the other's.
  const open = (node.allOf as unknown[] | undefined)?.filter((part) => !MAY_BE_CLOSED.test(JSON.stringify(part)));
  node.allOf = open?.length ? open : undefined;
  if (regexes) {
    dropPatterns(node, (pattern) => pattern !== undefined);
    const patterns = regexes.map(([pattern, patternFlags]) => ({ pattern, patternFlags }));
    if (patterns.length > 0) node.allOf = [node.allOf ?? [], patterns].flat();
    // The patterns say what the library means by a format, and the validator has its own idea.
    node.format = node.format === "uri" ? "whatwg-url" : undefined;
  }
  if (native === "date")
    Object.assign(node, { format: undefined, anyOf: [{ format: "date-time" }, { format: "date" }] });
  if (native === "bigint") node.type = ["string", "integer"];
  if (spared) node.required = (node.required as string[]).filter((key) => !spared.includes(key));
  // zod allows for rounding errors here.
  if (!Number.isInteger(node.multipleOf)) delete node.multipleOf;
  // Loosened alternatives may overlap.
  if (node.oneOf && !node.anyOf) Object.assign(node, { anyOf: node.oneOf, oneOf: undefined });
}

const converted = new WeakMap<StandardSchema, JsonSchemas>();

/** @throws Error when the schema has a part that JSON cannot hold, or its library gives no JSON Schema */
export function jsonSchemasOf(schema: StandardSchema): JsonSchemas {
  let schemas = converted.get(schema);
  if (!schemas) {
    const marked = withRootInPlace(fromLibrary(schema));
    schemas = { marked, shown: edited(marked, show), checked: edited(marked, loosen) };
    converted.set(schema, schemas);
  }
  return schemas;
}

/** The JSON Schema of what a model must write for `schema` to accept it. @throws Error as `jsonSchemasOf` does */
export function toJsonSchema(schema: StandardSchema): JsonSchema {
  return jsonSchemasOf(schema).shown;
}
