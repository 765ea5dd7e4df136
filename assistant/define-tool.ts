import { z } from "zod";
import { type Duration, durationSchema } from "../conversation/duration.js";
import { isStandardSchema, type StandardSchema, toJsonSchema } from "../conversation/schema/json-schema.js";
import { mendInputSchema } from "../conversation/schema/mend-schema.js";
import { asZod } from "../conversation/schema/parse-value.js";
import { functionSchema, validate } from "../conversation/validate.js";
import { EverloopError, messageOf } from "../protocol/errors.js";
import type { Json, JsonSchema } from "../protocol/json.js";
import type { Settler } from "../protocol/state.js";
import type { HookContext } from "./hooks.js";
import type { StoredResult } from "./stored-result.js";
import type { CompensationContext, ToolContext } from "./tool-context.js";

/** Milliseconds, or text such as "30s" or "2 days". */
export type { Duration, StandardSchema };

export interface ToolOptions<Input extends z.ZodType = z.ZodType, Returned = unknown> {
  /** 1 to 64 letters, digits, `_` or `-`. */
  name: string;
  description: string;
  /** Added to the system message while the assistant has this tool. Tool search never hides such a tool. */
  instructions?: string;
  /** Its results stay in the prompt word for word, when others become stubs or are summarised. */
  keepResult?: boolean;
  /** An object schema, or a union of them. It instructs the model, validates the arguments and types `run`. */
  input: Input;
  /** Shown to the model in place of the one derived from `input`, for tools whose schema comes as JSON. */
  jsonSchema?: JsonSchema;
  /** Returns text, content parts, data, bytes, a `Response` or a stream. An async generator's yields are progress. */
  run(input: z.output<Input>, ctx: ToolContext): Returned;
  /** For one attempt; default: 5 minutes. For an external tool, the whole wait; default: none. A timeout goes straight to the model. */
  timeout?: Duration;
  /** How often `run` may throw before the model is told. Default: 3. */
  maxAttempts?: number;
  /** Never start `run` twice for one call, even after a crash or an error. */
  atMostOnce?: boolean;
  /** Finds out what an interrupted `atMostOnce` call did: its result, or `undefined` when that is unknown. */
  reconcile?(input: z.output<Input>, ctx: ToolContext): unknown;
  /**
   * Undoes a call whose turn is taken back. `result` is what `run` gave, as JSON holds it. It is retried like `run`, under
   * one `ctx.idempotencyKey`.
   */
  compensate?(
    input: z.output<Input>,
    result: NoInfer<StoredResult<Finished<Awaited<Returned>>>>,
    ctx: CompensationContext,
  ): unknown;
  /** `false` for a tool that changes nothing outside its session, so that a rewind has nothing to report. */
  sideEffects?: boolean;
  needsApproval?: boolean | ApprovalRule<z.output<Input>>;
  /** With `operator`, a caller who is confined to a user cannot decide, and `needsApproval` defaults to true. */
  approver?: Settler;
  /** A call that is not decided in this time does not run. Default: it waits for ever. */
  approvalTimeout?: Duration;
  /**
   * Runs as a local activity, which is faster. Only for tools that take well under a second: the session hears no
   * signal and answers no query meanwhile. The default `timeout` is then 5 s.
   */
  local?: boolean;
  /** The model gets a receipt at once and goes on. The result, after any approval, arrives later as a message. */
  background?: boolean;
  /** The result comes from outside, through `client.completeCall(ctx.callId, …)`. `run` only starts that work. */
  external?: boolean;
  /** What an external tool's result must be. */
  output?: StandardSchema;
  /** With `user`, a caller who is confined to the session's user can complete an external call. Default: `operator`. */
  completer?: Settler;
}

/** An external tool may have nothing to start. */
type WithoutRun<Options> = Omit<Options, "run"> & { external: true; run?: undefined };

export type StandardToolOptions<Input, Returned = unknown> = Omit<
  ToolOptions<z.ZodType<NoInfer<Input>>, Returned>,
  "input"
> & {
  input: StandardSchema<Input>;
};

export interface ApprovalContext extends HookContext {
  callId: string;
}

// Declared as a method so that a list can hold tools with different inputs.
type ApprovalRule<Input> = { rule(input: Input, ctx: ApprovalContext): boolean | Promise<boolean> }["rule"];

export interface Tool<Input extends z.ZodType = z.ZodType, Returned = unknown>
  extends Omit<ToolOptions<Input, Returned>, "compensate"> {
  // Wide, so that a list can hold tools with different results.
  compensate?(input: z.output<Input>, result: Json, ctx: CompensationContext): unknown;
  needsApproval?: boolean | { rule(input: z.output<Input>, ctx?: ApprovalContext): boolean | Promise<boolean> }["rule"];
  jsonSchema: JsonSchema;
  timeout: number;
  maxAttempts: number;
  approvalTimeout?: number;
}

type Finished<Value> =
  Value extends AsyncGenerator<infer Yielded, infer Last>
    ? undefined extends Last
      ? Yielded | Extract<Last, NonNullable<unknown> | null>
      : Last
    : Value;

/** What a tool's `run` gets, as in `ToolInput<typeof refund>`. */
export type ToolInput<Of extends Tool> = z.output<Of["input"]>;

/** What a tool's `run` ends with. For a generator, that is what it returns, or else what it yields. */
export type ToolResult<Of extends Tool> = Finished<Awaited<ReturnType<Of["run"]>>>;

/** Throw it from a tool to tell the model what went wrong, with no retry. */
export class ToolError extends Error {
  override readonly name: string = "ToolError";
}

const DEFAULT_TIMEOUT_MS = 5 * 60_000;
const LOCAL_TIMEOUT_MS = 5000;
/** The `timeout` of an external tool that waits for ever. Temporal's timers reach about twice as far. */
export const NO_DEADLINE_MS = 50 * 365 * 24 * 3600_000;
// Node fires a longer timer at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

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

const settlerSchema = z.enum(["user", "operator"]).optional();
const onlyExternal = z.never("It is only for a tool with external: true").optional();

function hasJsonSchema(schema: StandardSchema): boolean {
  try {
    return Boolean(toJsonSchema(schema));
  } catch {
    return false;
  }
}

const optionsSchema = z.strictObject({
  name: toolNameSchema,
  description: z.string(),
  instructions: z.string().optional(),
  keepResult: z.boolean().optional(),
  input: inputSchema,
  jsonSchema: z.record(z.string(), z.unknown()).optional(),
  run: functionSchema(),
  timeout: timeoutSchema.optional(),
  maxAttempts: z.int().min(1).default(3),
  atMostOnce: z.boolean().optional(),
  reconcile: functionSchema().optional(),
  compensate: functionSchema().optional(),
  sideEffects: z.boolean().optional(),
  needsApproval: z.union([z.boolean(), functionSchema()]).optional(),
  approvalTimeout: durationSchema.optional(),
  local: z.boolean().optional(),
  approver: settlerSchema,
  background: z.boolean().optional(),
  external: z.literal(false).optional(),
  output: onlyExternal,
  completer: onlyExternal,
});

const externalSchema = optionsSchema.extend({
  external: z.literal(true),
  run: functionSchema().optional(),
  timeout: durationSchema.default(NO_DEADLINE_MS),
  output: inputSchema.refine(hasJsonSchema, "Use a schema of JSON values").optional(),
  completer: settlerSchema,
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
export function defineTool<Input extends z.ZodType, Returned = unknown>(
  options: ToolOptions<Input, Returned> | WithoutRun<ToolOptions<Input>>,
): Tool<Input, Returned>;
/** With a schema of Valibot, ArkType or another library that follows Standard Schema. */
export function defineTool<Input, Returned = unknown>(
  options: StandardToolOptions<Input, Returned> | WithoutRun<StandardToolOptions<Input>>,
): Tool<z.ZodType<Input>, Returned>;
export function defineTool(options: StandardToolOptions<unknown> | WithoutRun<StandardToolOptions<unknown>>): Tool {
  const {
    timeout = options.local ? LOCAL_TIMEOUT_MS : DEFAULT_TIMEOUT_MS,
    maxAttempts,
    approvalTimeout,
  } = validate<{ timeout?: number; maxAttempts: number; approvalTimeout?: number }>(
    options?.external ? externalSchema : optionsSchema,
    options,
    "INVALID_TOOL",
    `The tool ${JSON.stringify(options?.name)}`,
  );
  if (options.reconcile && !options.atMostOnce) {
    throw new EverloopError("INVALID_TOOL", `The tool "${options.name}" has reconcile, which needs atMostOnce: true.`);
  }
  if (options.compensate && options.sideEffects === false) {
    throw new EverloopError(
      "INVALID_TOOL",
      `The tool "${options.name}" has compensate, but no side effects. Remove one.`,
    );
  }
  const jsonSchema = options.jsonSchema ?? parametersOf(options.name, options.input);
  return {
    ...options,
    run: options.run ?? ((): void => {}),
    input: asZod(options.input),
    jsonSchema,
    timeout,
    maxAttempts,
    approvalTimeout,
  };
}
