// A route is declared once. The same declaration checks requests, types the handler and writes the OpenAPI document.
import type { Context } from "hono";
import { z } from "zod";
import { idSchema, validate } from "../conversation/validate.js";
import type { Caller } from "./access.js";
import { readBytes, readJson } from "./read-body.js";

type ParamsOf<Path extends string> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamsOf<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

interface Call<Path extends string, Query, Body> {
  caller: Caller;
  params: Record<ParamsOf<Path>, string>;
  query: Query;
  body: Body;
  request: Request;
  /** The body, for a route whose `bytes` come in. */
  readBytes(): Promise<Buffer>;
}

interface Description {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** A last parameter that is named `path` may have slashes in it. */
  path: string;
  /** The OpenAPI operation's id. */
  name: string;
  summary: string;
  query?: z.ZodObject;
  body?: z.ZodType;
  /** Without `returns` or `streams`, the answer is 204. */
  returns?: z.ZodType;
  /** The status that goes with `returns`. Default: 200. */
  status?: number;
  /** What `?wait=true` answers instead, with 200. */
  awaited?: z.ZodType;
  /** The data of each server-sent event. */
  streams?: z.ZodType;
  /** Which body is a file instead of JSON. */
  bytes?: "in" | "out";
}

export interface Route extends Description {
  answer(c: Context, caller: Caller, maxBodyBytes: number): Promise<Response>;
}

/** An id that a caller chooses. URL parsers would take `.` and `..` for steps in the path. */
export const newId = idSchema.refine((id) => !/^\.\.?$/.test(id), 'No URL can name "." or "..". Choose another id');

/** The length is checked first, so that a huge list of wrong items is refused without a look at each. */
export function listOf<Item extends z.ZodType>(item: Item, max: number): z.ZodType<z.output<Item>[]> {
  return z
    .array(z.unknown())
    .max(max)
    .pipe(z.array(item) as z.ZodType<z.output<Item>[], unknown[]>);
}

/** Not `instanceof`: `@hono/node-server` replaces the global `Response`, whose `json()` still makes the built-in kind. */
function isResponse(value: unknown): value is Response {
  return Object.prototype.toString.call(value) === "[object Response]";
}

const NO_QUERY = z.strictObject({});

export function route<
  Path extends string,
  Query extends z.ZodObject = typeof NO_QUERY,
  Body extends z.ZodType = z.ZodUndefined,
  Result extends z.ZodType = z.ZodVoid,
>(
  description: Description & { path: Path; query?: Query; body?: Body; returns?: Result },
  handle: (call: Call<Path, z.output<Query>, z.output<Body>>) => Promise<z.output<Result> | Response>,
): Route {
  const { query: querySchema = NO_QUERY, body: bodySchema, returns, status = 200 } = description;
  return {
    ...description,
    async answer(c, caller, maxBodyBytes) {
      const request = c.req.raw;
      const query = validate(querySchema, c.req.query(), "INVALID_ARGUMENT", "The query");
      const body =
        bodySchema && validate(bodySchema, await readJson(request, maxBodyBytes), "INVALID_ARGUMENT", "The body");
      const result = await handle({
        caller,
        params: c.req.param(),
        query,
        body,
        request,
        readBytes: () => readBytes(request, maxBodyBytes),
      } as Parameters<typeof handle>[0]);
      if (isResponse(result)) return result;
      return returns ? Response.json(result, { status }) : new Response(null, { status: 204 });
    },
  };
}
