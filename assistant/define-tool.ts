import { type Duration, msToNumber } from "@temporalio/common/time";
import { z } from "zod";
import { isStandardSchema, type StandardSchema, toJsonSchema } from "../conversation/schema/json-schema.js";
import { mendInputSchema } from "../conversation/schema/mend-schema.js";
import { asZod } from "../conversation/schema/parse-value.js";
import { functionSchema, validate } from "../conversation/validate.js";
import { EverloopError, messageOf } from "../protocol/errors.js";
import type { JsonSchema } from "../protocol/json.js";
import type { ToolContext } from "./tool-context.js";

/** Milliseconds, or text such as "30s" or "2 days". */
export type { Duration, StandardSchema };

export interface ToolOptions<Input extends z.ZodType = z.ZodType> {
  /** 1 to 64 letters, digits, `_` or `-`. */
  name: string;
  description: string;
  /** An object schema, or a union of them. It instructs the model, validates the arguments and types `run`. */
  input: Input;
  /** Shown to the model in place of the one derived from `input`, for tools whose schema comes as JSON. */
  jsonSchema?: JsonSchema;
  /** Returns text, content parts, data, bytes, a `Response` or a stream. An async generator's yields are progress. */
  run(input: z.output<Input>, ctx: ToolContext): unknown;
  /** For one attempt. Default: 5 minutes. A timeout goes straight to the model. */
  timeout?: Duration;
  /** How often `run` may throw before the model is told. Default: 3. */
  maxAttempts?: number;
  /** Never start `run` twice for one call, even after a crash or an error. */
  atMostOnce?: boolean;
  /** Finds out what an interrupted `atMostOnce` call did: its result, or `undefined` when that is unknown. */
  reconcile?(input: z.output<Input>, ctx: ToolContext): unknown;
  needsApproval?: boolean | ApprovalRule<z.output<Input>>;
  /** A call that is not decided in this time is denied. Default: it waits for ever. */
  approvalTimeout?: Duration;
  /**
   * Runs as a local activity, which is faster. Only for tools that take well under a second: the session hears no
   * signal and answers no query meanwhile. The default `timeout` is then 5 s.
   */
  local?: boolean;
}

export type StandardToolOptions<Input> = Omit<ToolOptions<z.ZodType<NoInfer<Input>>>, "input"> & {
  input: StandardSchema<Input>;
};

// Declared as a method so that a list can hold tools with different inputs.
type ApprovalRule<Input> = { rule(input: Input): boolean | Promise<boolean> }["rule"];

export interface Tool<Input extends z.ZodType = z.ZodType> extends ToolOptions<Input> {
  jsonSchema: JsonSchema;
  timeout: number;
  maxAttempts: number;
  approvalTimeout?: number;
}

/** Throw it from a tool to tell the model what went wrong, with no retry. */
export class ToolError extends Error {
  override readonly name: string = "ToolError";
}

const DEFAULT_TIMEOUT_MS = 5 * 60_000;
const LOCAL_TIMEOUT_MS = 5000;
// Node fires a longer timer at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const durationSchema: z.ZodType<number> = z.union([z.number(), z.string()]).transform((value, ctx) => {
  try {
    const ms = msToNumber(value as Duration);
    if (ms > 0) return ms;
  } catch {
    // Reported below, with the forms that work.
  }
  ctx.addIssue('Use a positive number of milliseconds, or text such as "30s"');
  return z.NEVER;
});

export const timeoutSchema: z.ZodType<number> = durationSchema.refine(
  (ms) => ms <= LONGEST_TIMER_MS,
  "Use at most 24 days",
);

export const toolNameSchema: z.ZodType<string> = z
  .string()
  .regex(/^[A-Za-z0-9_-]{1,64}$/, "Use 1 to 64 letters, digits, _ or -; providers reject any other name");

export const inputSchema: z.ZodType<StandardSchema> = z.custom<StandardSchema>(
  isStandardSchema,
  "Expected a zod 4 schema, such as z.object({ city: z.string() }), or another Standard Schema",
);

const optionsSchema = z.strictObject({
  name: toolNameSchema,
  description: z.string(),
  input: inputSchema,
  jsonSchema: z.record(z.string(), z.unknown()).optional(),
  run: functionSchema(),
  timeout: timeoutSchema.optional(),
  maxAttempts: z.int().min(1).default(3),
  atMostOnce: z.boolean().optional(),
  reconcile: functionSchema().optional(),
  needsApproval: z.union([z.boolean(), functionSchema()]).optional(),
  approvalTimeout: durationSchema.optional(),
  local: z.boolean().optional(),
});

export function parametersOf(name: string, input: StandardSchema): JsonSchema {
  try {
    const schema = toJsonSchema(input);
    // Providers take only an object at the root, so a union of objects is merged into one.
    return schema.type === "object" ? schema : mendInputSchema(schema);
  } catch (error) {
    throw new EverloopError(
      "INVALID_TOOL",
      `The input of "${name}" cannot be shown to a model: ${messageOf(error)}. Use z.object({ … }) with JSON types.`,
    );
  }
}

/**
 * @example
 * const refund = defineTool({
 *   name: "refund",
 *   description: "Return the money for an order.",
 *   input: z.object({ orderId: z.string(), cents: z.int().positive() }),
 *   needsApproval: ({ cents }) => cents > 5000,
 *   run: ({ orderId, cents }) => `Refunded ${cents} cents for ${orderId}.`,
 * });
 * @throws EverloopError `INVALID_TOOL`
 */
export function defineTool<Input extends z.ZodType>(options: ToolOptions<Input>): Tool<Input>;
/** With a schema of Valibot, ArkType or another library that follows Standard Schema. */
export function defineTool<Input>(options: StandardToolOptions<Input>): Tool<z.ZodType<Input>>;
export function defineTool(options: StandardToolOptions<unknown>): Tool {
  const {
    timeout = options.local ? LOCAL_TIMEOUT_MS : DEFAULT_TIMEOUT_MS,
    maxAttempts,
    approvalTimeout,
  } = validate(optionsSchema, options, "INVALID_TOOL", `The tool ${JSON.stringify(options?.name)}`);
  if (options.reconcile && !options.atMostOnce) {
    throw new EverloopError("INVALID_TOOL", `The tool "${options.name}" has reconcile, which needs atMostOnce: true.`);
  }
  const jsonSchema = options.jsonSchema ?? parametersOf(options.name, options.input);
  return { ...options, input: asZod(options.input), jsonSchema, timeout, maxAttempts, approvalTimeout };
}
