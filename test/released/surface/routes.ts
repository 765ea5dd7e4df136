import { join } from "node:path";
import { connect } from "everloop";
import { createApp } from "everloop/server";
import { ARGUMENTS, type Fields, field, type Shape, type Surface, union } from "./shape.js";

interface Schema {
  $ref?: string;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
}

interface Body {
  required?: boolean;
  content?: Record<string, { schema: Schema }>;
}

interface Operation {
  parameters?: { name: string; in: string; required?: boolean; schema: Schema }[];
  requestBody?: Body;
  responses: Record<string, Body>;
}

const mapValues = <T>(record: Record<string, T>, map: (value: T) => Shape): Fields =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));

function shapeOf(schema: Schema): Shape {
  const { $ref, type, items = {}, properties = {}, required = [], additionalProperties: rest } = schema;
  const [options, literals] = [schema.anyOf ?? schema.oneOf, "const" in schema ? [schema.const] : schema.enum];
  if ($ref) return `#${$ref.split("/").at(-1)}`;
  if (options) return union(options.map(shapeOf));
  if (literals) return union(literals.map((value) => JSON.stringify(value)));
  if (Array.isArray(type)) return union(type.map((one) => shapeOf({ ...schema, type: one })));
  if (type === "array") return { "[]": shapeOf(items) };
  if (type === "boolean") return ["true", "false"];
  if (type !== "object") return type === "integer" ? "number" : (type ?? "unknown");
  const fields = Object.entries(properties).map(([name, one]) => [field(name, !required.includes(name)), shapeOf(one)]);
  return { ...Object.fromEntries(fields), ...(typeof rest === "object" && { "[key]": shapeOf(rest) }) };
}

const bodyShape = ({ content = {} }: Body): Fields => mapValues(content, ({ schema = {} }) => shapeOf(schema));

function operationShape({ parameters = [], requestBody, responses }: Operation): Shape {
  const given = parameters.filter((one) => one.in !== "path");
  const input = given.map((one) => [field(`${one.in} ${one.name}`, !one.required), shapeOf(one.schema)]);
  if (requestBody) input.push([field("body", !requestBody.required), bodyShape(requestBody)]);
  return { [ARGUMENTS]: Object.fromEntries(input), "(result)": mapValues(responses, bodyShape) };
}

/** The routes that the server describes at /v1/openapi.json. */
export async function readRoutes(folder: string): Promise<Surface> {
  await using client = await connect({ home: folder, databaseUrl: join(folder, "everloop.db") });
  const response = await createApp(client, { authorize: () => true }).request("/v1/openapi.json");
  const { paths, components } = (await response.json()) as {
    paths: Record<string, Record<string, Operation>>;
    components: { schemas: Record<string, Schema> };
  };
  const values: Fields = {};
  for (const [path, operations] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(operations)) {
      // A caller never sees what a path's parameter is called.
      values[`${method.toUpperCase()} ${path.replaceAll(/\{\w+\}/g, "{}")}`] = operationShape(operation);
    }
  }
  return { values, types: {}, named: mapValues(components.schemas, shapeOf) };
}
