import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Duration } from "@temporalio/common/time";
import { inWorkflowContext } from "@temporalio/workflow";
import type { z } from "zod";
import { EverloopError } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import type { Outcome } from "../../protocol/state.js";

/** A named prompt, and the functions of which the model must choose one. */
export interface Strategy {
  /** Jinja source, rendered with the parameters of `executeStrategy`. */
  template: string;
  functions: Record<string, { description: string; input: z.ZodType }>;
}

export type Strategies = Record<string, Strategy>;

/** A strategy whose schemas may also be those of another library that follows Standard Schema. */
export interface StandardStrategy extends Omit<Strategy, "functions"> {
  functions: Record<string, { description: string; input: z.ZodType | StandardSchemaV1 }>;
}

export type StandardStrategies = Record<string, StandardStrategy>;

type OutputOf<Input extends StandardSchemaV1> = Input extends z.ZodType
  ? z.output<Input>
  : StandardSchemaV1.InferOutput<Input>;

export interface StrategyResult<S extends StandardStrategy = Strategy> {
  /** The function that the model chose. Checking `name` narrows `arguments`. */
  parsedResult: {
    [Name in keyof S["functions"] & string]: { name: Name; arguments: OutputOf<S["functions"][Name]["input"]> };
  }[keyof S["functions"] & string];
}

/** Each call is saved. When a step runs again, the calls that it had finished return what they returned before. */
export interface LoopContext<S extends StandardStrategies = Strategies> {
  /** The text of the message that started the loop. */
  readonly message: string;
  /** Replies to the caller with `question`, and resolves to the text of the next message, whenever it comes. */
  ask(question: string): Promise<string>;
  /** Adds an assistant message to the conversation and its event stream. */
  say(text: string): Promise<void>;
  executeStrategy<Name extends keyof S & string>(
    name: Name,
    params?: Record<string, unknown>,
  ): Promise<StrategyResult<S[Name]>>;
  /** Runs the standard tool loop on the conversation, after adding `text` to it as a user message. */
  runTurn(text?: string): Promise<{ outcome: Outcome; response: string }>;
  sleep(duration: Duration): Promise<void>;
}

export class Done<Result = unknown> {
  constructor(readonly result: Result) {}
}

/** Ends the loop. The result is the turn's `output`; a string is also its reply. */
export function done<Result = null>(result: Result = null as Result): Done<Result> {
  return new Done(result);
}

export interface LoopOptions<State = unknown, S extends StandardStrategies = Strategies> {
  name: string;
  /** JSON. */
  initial: State;
  /** Runs in Temporal's sandbox, where there is no I/O. Returns the next state, or `done(result)`. */
  step(state: State, ctx: LoopContext<S>): Promise<NoInfer<State> | Done> | NoInfer<State> | Done;
  /** The module to bundle, as a path or a `file:` URL. Default: the one that calls `defineLoop`. */
  file?: string;
}

export interface Loop {
  readonly name: string;
  readonly initial: Json;
  readonly file: string | undefined;
  step(state: Json, ctx: LoopContext): unknown;
}

const bundledLoops = new Map<string, Loop>();

export function findLoop(name: string): Loop | undefined {
  return bundledLoops.get(name);
}

function callerOfDefineLoop(): string | undefined {
  const { prepareStackTrace } = Error;
  try {
    Error.prepareStackTrace = (_error, frames) => frames;
    const trace: { stack?: NodeJS.CallSite[] } = {};
    Error.captureStackTrace(trace, defineLoop);
    return trace.stack?.[0]?.getFileName() ?? undefined;
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
  }
}

/**
 * Defines a custom loop. Call it at the top level of a module that does no I/O: that module is bundled into the
 * workflow when the worker starts.
 * @example
 * export const greeting = defineLoop({
 *   name: "greeting",
 *   initial: { name: "" },
 *   async step({ name }, ctx) {
 *     return name ? done(`Hello, ${name}.`) : { name: await ctx.ask("What is your name?") };
 *   },
 * });
 * @throws EverloopError `INVALID_LOOP`
 */
export function defineLoop<State, S extends StandardStrategies = Strategies>(options: LoopOptions<State, S>): Loop {
  if (typeof options?.name !== "string" || options.name === "" || typeof options.step !== "function") {
    throw new EverloopError("INVALID_LOOP", "A loop needs a name and a step: defineLoop({ name, initial, step }).");
  }
  const loop: Loop = {
    name: options.name,
    initial: (options.initial ?? null) as Json,
    file: inWorkflowContext() ? undefined : (options.file ?? callerOfDefineLoop()),
    step: (state, ctx) => options.step(state as State, ctx as unknown as LoopContext<S>),
  };
  bundledLoops.set(loop.name, loop);
  return loop;
}
