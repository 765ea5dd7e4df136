// Not zod-openapi: it splits shared schemas into an input and an output, which would rename generated clients' types.
import { z } from "zod";
import type { Route } from "./route.js";
import * as schemas from "./schemas.js";

const errorSchema = z.object({ error: schemas.Failure });
const FILE_CONTENT = { content: { "application/octet-stream": {} } };
const uri = (name: string): string => `#/components/schemas/${name}`;

function parametersOf({ path, query }: Route): object[] {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const { properties = {}, required = [] } = query ? z.toJSONSchema(query, { io: "input" }) : {};
  const inQuery = Object.entries(properties).map(([name, schema]) => ({
    name,
    in: "query",
    required: required.includes(name),
    schema,
  }));
  return [...inPath, ...inQuery];
}

/** The OpenAPI 3.1 document of these routes. */
export function describeApi(routes: Route[]): object {
  // Not zod's global registry, which belongs to the user.
  const names = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(schemas)) names.add(schema, { id });

  function content(schema: z.ZodType, name: string, type = "application/json"): object {
    const id = names.get(schema)?.id ?? name.charAt(0).toUpperCase() + name.slice(1);
    if (!names.has(schema)) names.add(schema, { id });
    return { content: { [type]: { schema: { $ref: uri(id) } } } };
  }

  function responsesOf({ name, returns, awaited, streams, bytes, status = 200 }: Route): object {
    if (bytes === "out") return { 200: { description: "The file, with its own media type.", ...FILE_CONTENT } };
    const data = streams && content(streams, `${name}Event`, "text/event-stream");
    if (data) return { 200: { description: "Server-sent events. The schema is that of each one's data.", ...data } };
    if (!returns) return { 204: { description: "Done." } };
    return {
      [status]: { description: status === 202 ? "Accepted." : "Done.", ...content(returns, `${name}Response`) },
      ...(awaited && { 200: { description: "With wait=true.", ...content(awaited, `${name}Result`) } }),
    };
  }

  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = route.path.replaceAll(/:(\w+)/g, "{$1}");
    const operation = {
      operationId: route.name,
      summary: route.summary,
      parameters: parametersOf(route),
      ...(route.body && {
        requestBody: { required: !route.body.safeParse({}).success, ...content(route.body, `${route.name}Request`) },
      }),
      ...(route.bytes === "in" && { requestBody: { required: true, ...FILE_CONTENT } }),
      responses: {
        ...responsesOf(route),
        default: { description: "A code, and a message with the cause.", ...content(errorSchema, "ErrorResponse") },
      },
    };
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation };
  }

  const components = Object.entries(z.toJSONSchema(names, { io: "input", uri }).schemas).map(
    ([name, { $id: _id, $schema: _dialect, ...schema }]) => [name, schema],
  );
  return {
    openapi: "3.1.0",
    info: { title: "Everloop", version: "1", description: "AI assistant sessions that survive crashes." },
    // Relative to this document, so that it holds wherever the app is mounted.
    servers: [{ url: "." }],
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: Object.fromEntries(components),
    },
  };
}
