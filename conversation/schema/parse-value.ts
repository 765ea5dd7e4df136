// The verdict of the user's own schema on what a model wrote.
import { z } from "zod";
import type { JsonSchema } from "../../protocol/json.js";
import { describeIssues } from "../validate.js";
import { describeInexact, fitValue } from "./fit-value.js";
import { jsonSchemasOf, type StandardSchema } from "./json-schema.js";

export type Parsed = { value: unknown } | { fault: string };

function markedOf(schema: StandardSchema, shown: JsonSchema | undefined): JsonSchema[] {
  try {
    const own = jsonSchemasOf(schema);
    return shown && shown !== own.shown ? [shown, own.marked] : [own.marked];
  } catch {
    // A tool that brings its JSON Schema needs none from its library.
    return [shown ?? {}];
  }
}

/** "Expected date, received string" would puzzle a model, which can write nothing else. */
function asWritten(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== "invalid_type" || issue.expected !== "date") return undefined;
  return "Expected an ISO 8601 date, or a time with its offset, such as 2031-05-04T10:00:00Z";
}

async function judge(schema: StandardSchema, value: unknown): Promise<Parsed> {
  // zod's standard interface starts an async refinement twice, and leaves the first one's rejection unhandled.
  const result =
    "_zod" in schema
      ? await z
          .safeParseAsync(schema as z.core.$ZodType, value, { error: asWritten })
          .then(({ data, error }) => ({ value: data, issues: error?.issues }))
      : await schema["~standard"].validate(value);
  return result.issues ? { fault: describeIssues({ issues: result.issues }) } : { value: result.value };
}

/**
 * `written` is JSON as `parseExact` gives it. `shown` is the JSON Schema that the model saw, if not the schema's own.
 * @throws whatever a refinement or a transform throws
 */
export async function parseValue(schema: StandardSchema, written: unknown, shown?: JsonSchema): Promise<Parsed> {
  const guides = markedOf(schema, shown);
  const parse = (prefersNatives: boolean): Promise<Parsed> | Parsed => {
    let value = written;
    for (const guide of guides) {
      const fitted = fitValue(value, guide, prefersNatives);
      if (fitted.inexact) return { fault: describeInexact(fitted.inexact) };
      value = fitted.value;
    }
    return judge(schema, value);
  };
  const parsed = await parse(false);
  if ("value" in parsed || !JSON.stringify(guides).includes('"x-native"')) return parsed;
  // In a union of dates and strings, only the library knows whether a string's own rules are met.
  const second = await parse(true);
  return "value" in second ? second : parsed;
}

/** Another library's schema behind zod's interface, so that a tool's `input` is always zod's. */
export function asZod(schema: StandardSchema): z.ZodType {
  if (schema instanceof z.ZodType) return schema;
  return z.unknown().transform(async (written, ctx) => {
    const parsed = await parseValue(schema, written);
    if ("value" in parsed) return parsed.value;
    ctx.addIssue(parsed.fault);
    return z.NEVER;
  });
}
