// The verdict of the user's own schema on what a model wrote.
import { z } from "zod";
import type { JsonSchema } from "../../protocol/json.js";
import { describeIssues } from "../validate.js";
import { describeInexact, type Fitted, fitValue, type Natives } from "./fit-value.js";
import { type JsonSchemas, jsonSchemasOf, type StandardSchema } from "./json-schema.js";

export type Parsed = { value: unknown } | { fault: string };

function ownSchemasOf(schema: StandardSchema): JsonSchemas | undefined {
  try {
    return jsonSchemasOf(schema);
  } catch {
    // A tool that brings its JSON Schema needs none from its library.
    return undefined;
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
  const own = ownSchemasOf(schema);
  const given: Fitted = shown && shown !== own?.shown ? fitValue(written, shown) : { value: written };
  const parse = async (natives: Natives): Promise<Parsed> => {
    const { value, inexact = given.inexact } = fitValue(given.value, own?.marked ?? {}, natives);
    return inexact ? { fault: describeInexact(inexact) } : judge(schema, value);
  };
  const parsed = await parse("needed");
  if ("value" in parsed || !JSON.stringify(own?.marked ?? {}).includes('"x-native"')) return parsed;
  // In a union of dates and strings, only the library knows whether a string's own rules are met.
  const second = await parse("preferred");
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
