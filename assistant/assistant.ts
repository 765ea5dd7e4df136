import { z } from "zod";
import { durationSchema } from "../conversation/duration.js";
import { compileTemplate, type Render } from "../conversation/template.js";
import { functionSchema, idSchema, validate } from "../conversation/validate.js";
import { type ModelChoice, type ModelTarget, modelNameOf } from "../models/types.js";
import type { EnvValues } from "../protocol/app-types.js";
import { EverloopError } from "../protocol/errors.js";
import type { Loop, StandardStrategies } from "../workflows/loop/define-loop.js";
import { type Budget, budgetSchema } from "./budget.js";
import type { Duration, Tool } from "./define-tool.js";
import { type Hooks, hooksSchema } from "./hooks.js";
import { type MemoryOptions, memoryOptionsSchema, memoryTargetOf } from "./memory-options.js";
import { type CompiledStrategy, compileStrategies, strategiesSchema } from "./strategies.js";
import { fallbackSchema, findUnusedSetting, modelSchema, settingsShape, targetsOf } from "./targets.js";
import { type TitleOptions, titleOptionsSchema } from "./title-options.js";
import type { Env } from "./tool-context.js";

/** Chooses a session's tools. It runs at every step, so keep it quick. */
export type ToolChooser = (session: {
  sessionId: string;
  userId: string;
  env: Pick<Env, "get">;
}) => Tool[] | Promise<Tool[]>;

export interface AssistantOptions extends ModelTarget {
  name: string;
  /** Names that it had before. It answers their sessions too. */
  formerNames?: string[];
  systemMessage?: string;
  /** Jinja source for the system message. It wins over `systemMessage`. */
  template?: string;
  /** A session's own parameters are laid over these. */
  templateParams?: Record<string, unknown>;
  /** Appended to the system message. */
  guardrail?: string;
  tools?: Tool[] | ToolChooser;
  /**
   * Whether the model looks tools up instead of being sent all. Those in `keep` are always sent.
   * Default: only past 128 tools.
   */
  toolSearch?: boolean | { keep: (Tool | string)[] };
  /** For tools and hooks. These values are never stored, so they may be keys or clients. */
  env?: EnvValues<unknown>;
  /** Model calls in a turn. Default: 25. */
  maxSteps?: number;
  /**
   * How many steps (a model call and its tools) one activity may take. More is faster, and each step is still stored
   * once, but Temporal's UI no longer shows them one by one. Default: 1.
   */
  stepsPerActivity?: number;
  /** Whether a message may bring tools that run in its sender's browser: any, or those of these names. Default: false. */
  frontendTools?: boolean | string[];
  /** The model's context window. Default: what its server says, or else from its name. */
  contextTokens?: number;
  /** Whether old tool results give way to stubs, which the model can open, before anything is summarised. Default: true. */
  leanContext?: boolean;
  budget?: Budget;
  /** On by default. */
  memory?: boolean | MemoryOptions;
  /** Has a model name each session that has no title, after its first reply. Default: false. */
  titles?: boolean | TitleOptions;
  /** Tried in order, each when the retries of the one before are used up. A bare model keeps the settings. */
  fallbacks?: (ModelChoice | ModelTarget)[];
  /** For throttling and outages of the provider. Defaults: 6 attempts for each model, 500 ms doubling up to 30 s. */
  retry?: { maxAttempts?: number; initialDelay?: Duration; maxDelay?: Duration };
  hooks?: Hooks;
  loop?: Loop;
  strategies?: StandardStrategies;
}

const values = z.record(z.string(), z.unknown());
const toolsSchema = z.array(
  z.custom<Tool>((tool) => Boolean((tool as Tool)?.jsonSchema && (tool as Tool).timeout), "Make it with defineTool"),
);

const toolNameSchema = z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)]);

const optionsSchema = z.strictObject({
  model: modelSchema,
  ...settingsShape,
  name: idSchema,
  formerNames: z.array(idSchema).default([]),
  systemMessage: z.string().optional(),
  template: z.string().optional(),
  templateParams: values.default({}),
  guardrail: z.string().optional(),
  tools: z.unknown().default([]),
  toolSearch: z.union([z.boolean(), z.strictObject({ keep: z.array(toolNameSchema) })]).optional(),
  env: values.default({}),
  maxSteps: z.int().min(1).default(25),
  frontendTools: z.union([z.boolean(), z.array(z.string())]).default(false),
  stepsPerActivity: z.int().min(1).default(1),
  contextTokens: z.int().min(256).optional(),
  leanContext: z.boolean().default(true),
  budget: budgetSchema.default({}),
  memory: z.union([z.boolean(), memoryOptionsSchema]).default(true),
  titles: z.union([z.boolean(), titleOptionsSchema]).default(false),
  fallbacks: z.array(fallbackSchema).default([]),
  retry: z
    .strictObject({
      maxAttempts: z.int().min(1).default(6),
      initialDelay: durationSchema.default(500),
      maxDelay: durationSchema.default(30_000),
    })
    .prefault({}),
  hooks: hooksSchema.optional(),
  loop: z.object({ name: z.string(), step: functionSchema() }, "Make it with defineLoop").optional(),
  strategies: strategiesSchema.optional(),
});

export class Assistant {
  readonly name: string;
  readonly formerNames: string[];
  /** The model, then its fallbacks. */
  readonly targets: [ModelTarget, ...ModelTarget[]];
  readonly env: Record<string, unknown>;
  readonly maxSteps: number;
  readonly stepsPerActivity: number;
  readonly frontendTools: boolean | string[];
  readonly contextTokens: number | undefined;
  readonly leanContext: boolean;
  readonly toolSearch: boolean | { keep: string[] } | undefined;
  readonly budget: Budget;
  readonly memory: MemoryOptions | false;
  readonly titles: TitleOptions | false;
  readonly retry: { maxAttempts: number; initialDelay: number; maxDelay: number };
  readonly hooks: Hooks;
  readonly loop: Loop | undefined;
  readonly strategies: Map<string, CompiledStrategy>;
  readonly templateParams: Record<string, unknown>;
  readonly #render: Render;
  readonly #guardrail: string | undefined;
  readonly #chooseTools: ToolChooser | undefined;
  #tools: Tool[];

  constructor(given: AssistantOptions) {
    const what = `The assistant ${JSON.stringify(given?.name)}`;
    const options = validate(optionsSchema, given, "INVALID_ASSISTANT", what);
    const { model, provider, params, providerOptions, template, systemMessage = "" } = options;
    this.name = options.name;
    this.formerNames = options.formerNames;
    this.targets = targetsOf({ model, provider, params, providerOptions }, options.fallbacks);
    this.env = options.env;
    this.maxSteps = options.maxSteps;
    this.frontendTools = options.frontendTools;
    this.stepsPerActivity = options.stepsPerActivity;
    this.contextTokens = options.contextTokens;
    this.leanContext = options.leanContext;
    this.toolSearch = options.toolSearch;
    this.budget = options.budget;
    this.memory = options.memory === true ? {} : options.memory;
    this.titles = options.titles === true ? {} : options.titles;
    this.retry = options.retry;
    this.hooks = given.hooks ?? {};
    this.loop = given.loop;
    this.strategies = compileStrategies(given.strategies ?? {});
    this.templateParams = options.templateParams;
    this.#render =
      template === undefined ? () => systemMessage : compileTemplate(template, `The template of "${this.name}"`);
    this.#guardrail = options.guardrail;
    this.#chooseTools = typeof given.tools === "function" ? given.tools : undefined;
    this.#tools = this.#chooseTools ? [] : this.#checked(options.tools);
    const unused = findUnusedSetting(this.#allTargets());
    if (unused) throw new EverloopError("INVALID_ASSISTANT", `${what} ${unused}.`);
    this.#requirePrices(what);
  }

  /** Its name, then its former names. */
  get names(): string[] {
    return [this.name, ...this.formerNames];
  }

  /** The tools that every session has. */
  get tools(): readonly Tool[] {
    return this.#tools;
  }

  /**
   * Takes effect at each session's next step.
   * @example
   * assistant.addTool(weatherTool());
   * @throws EverloopError `INVALID_TOOL` when the name is taken.
   */
  addTool(tool: Tool): void {
    this.#tools = this.#checked([...this.#tools, tool]);
  }

  /** Returns whether there was such a tool. */
  removeTool(name: string): boolean {
    const before = this.#tools.length;
    this.#tools = this.#tools.filter((tool) => tool.name !== name);
    return this.#tools.length < before;
  }

  async toolsFor(session: Parameters<ToolChooser>[0]): Promise<Tool[]> {
    return this.#chooseTools ? this.#checked([await this.#chooseTools(session), this.#tools].flat()) : this.#tools;
  }

  /** @throws EverloopError `INVALID_TEMPLATE` */
  systemMessage(sessionParams: Record<string, unknown> = {}): string {
    const text = this.#render({ ...this.templateParams, ...sessionParams });
    return [text, this.#guardrail].filter(Boolean).join(/\s$/.test(text) ? "" : " ");
  }

  #checked(value: unknown): Tool[] {
    const tools = validate(toolsSchema, value, "INVALID_TOOL", `The list of tools of "${this.name}"`);
    const twice = tools.find((tool, index) => tools.findIndex(({ name }) => name === tool.name) < index);
    if (twice)
      throw new EverloopError("INVALID_TOOL", `"${this.name}" has two tools named "${twice.name}". Rename one.`);
    return tools;
  }

  /** With those that write memories and titles. */
  #allTargets(): ModelTarget[] {
    const beside = [this.memory, this.titles].flatMap((options) =>
      options ? memoryTargetOf(this.targets[0], options) : [],
    );
    return [...this.targets, ...beside];
  }

  #requirePrices(what: string): void {
    const { costPerTurn, costPerSession, perUser, perTenant, prices } = this.budget;
    const counted =
      (perUser?.cost ?? perTenant?.cost) ? this.#allTargets() : (costPerTurn ?? costPerSession) ? this.targets : [];
    const unpriced = counted.map(modelNameOf).find((name) => !prices?.[name]);
    if (!unpriced) return;
    const message = `${what} limits its cost, but has no price for "${unpriced}". Add it to budget.prices.`;
    throw new EverloopError("INVALID_ASSISTANT", message);
  }
}

/**
 * @example
 * const support = createAssistant({
 *   name: "support",
 *   model: "gpt-6-luna",
 *   systemMessage: "You help the customers of a bicycle shop.",
 *   tools: [calculate, dateTime],
 * });
 * @throws EverloopError `INVALID_ASSISTANT`, `INVALID_TOOL` or `INVALID_TEMPLATE`
 */
export function createAssistant(options: AssistantOptions): Assistant {
  return new Assistant(options);
}
