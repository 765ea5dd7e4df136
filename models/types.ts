import type { AssistantMessage, Replay, StoredMessage } from "../conversation/message.js";
import { type ErrorCode, EverloopError } from "../protocol/errors.js";
import type { JsonSchema } from "../protocol/json.js";
import type { Usage } from "../protocol/usage.js";
import type { AiSdkModel } from "./ai-sdk/specification.js";
import type { IdRule } from "./call-ids.js";
import type { Delta, HostedToolSpec, Model, ModelReply, Prompt, Purpose, ToolSpec } from "./model.js";
import type { ProviderName } from "./openai/providers.js";
import type { Quirks } from "./quirks.js";

export type { Delta, ToolSpec };

export interface ProviderOptions {
  /** Default: `OPENAI_BASE_URL`, else OpenAI. */
  baseURL?: string;
  /** Default: `OPENAI_API_KEY`, unless `baseURL` names a server that the key is not for. A local server needs none. */
  apiKey?: string;
  /** Default: "responses" for OpenAI and Azure, "chat" for every other server. */
  api?: "chat" | "responses";
  headers?: Record<string, string>;
  timeouts?: { firstChunkMs?: number; idleMs?: number; totalMs?: number };
  /** Whose ways the server has. Default: chosen from `baseURL`. Set it for a proxy. */
  preset?: ProviderName;
  /** Overrides single ways of the preset. */
  quirks?: Partial<Quirks>;
}

/** A name at OpenAI or a compatible server, an AI SDK language model, or a `Model` of your own. */
export type ModelChoice = string | AiSdkModel | Model;

export interface ModelTarget {
  model: ModelChoice;
  /** For a model that is not given by name, only `timeouts` and `quirks` apply. */
  provider?: ProviderOptions;
  /** Passed to the provider: `temperature`, `max_tokens` and the like. */
  params?: Record<string, unknown>;
  /** Passed to an AI SDK model or a `Model`, such as `{ anthropic: { thinking: { type: "adaptive" } } }`. */
  providerOptions?: Record<string, Record<string, unknown>>;
}

/** The name that events show, and that prices and rate limits go by. */
export function modelNameOf({ model }: Pick<ModelTarget, "model">): string {
  if (typeof model === "string") return model;
  return "generate" in model ? model.name : model.modelId;
}

/** What an error's message may say of the other side, and what it must not. */
export interface Server {
  name: string;
  keys: string[];
  secrets: string[];
  /** Where the user puts the key. */
  keySetting: string;
  /** Known to have been sent no key. */
  keyless?: boolean;
}

/** A model, with what Everloop knows of the way to it. */
export interface Route {
  model: Model;
  /** Names the model on its server. Only messages that carry this mark get their replay data back. */
  mark: string;
  /** For a model that is given by name. */
  api?: "chat" | "responses";
  quirks: Quirks;
  /** It takes images and files inside tool results. */
  toolImages: boolean;
  server(): Promise<Server>;
}

/** How a request should have been put, as a rejection shows. */
export interface Lesson {
  quirks?: Partial<Quirks>;
  api?: "responses";
  amend?(prompt: Prompt): Prompt;
  /** Set when the fault lies in one conversation. Such a lesson is reported, and is not applied to others. */
  warning?: string;
  /** Set when the lesson leaves out something that the user asked for. It is reported once. */
  notice?: string;
}

export interface GenerationRequest {
  target: ModelTarget;
  purpose: Purpose;
  messages: StoredMessage[];
  tools?: ToolSpec[];
  hostedTools?: HostedToolSpec[];
  /** The indexes at which the last turn and this one begin. What stands before them is sent again unchanged. */
  turnStarts?: number[];
  /** The same for all turns of a session. */
  cacheKey?: string;
  /** The model must call one of the tools. */
  requireTool?: boolean;
  /** A reply without tool calls should be JSON text of this shape. The caller validates it. */
  outputSchema?: JsonSchema;
  /** The same on every attempt of a step, and different between steps. Call ids are minted from it. */
  idSeed: string;
  signal: AbortSignal;
  /** The text deltas of a generation that succeeds add up to exactly its message's content. */
  onDelta?: (delta: Delta) => void;
  /** Told before each request how its call ids are chosen. */
  onIdRule?: (rule: IdRule) => void;
}

export interface Generation extends Pick<ModelReply, "hostedCalls" | "sources"> {
  /** Clean, and valid to send again: every call has a name, a unique id and an object as its arguments. */
  message: AssistantMessage & { replay?: Replay };
  /** With "length" or "refusal", `message` has no calls, and its content is whatever text there was. */
  finish: "stop" | "tool_calls" | "length" | "refusal";
  /** Set with "length" when the output ended inside a tool call, which was dropped. */
  cutCall?: true;
  /** Calls whose arguments could not be read, by id, with the start of the raw text. They must not run. */
  malformed: Record<string, string>;
  usage: Usage;
  warnings: string[];
}

/**
 * - `transient`: the same request may work later.
 * - `overflow`: the request must shrink first.
 * - `mistake`: the provider rejected the model's own output; tell the model, and ask again.
 * - `filtered`: the provider's content filter rejected the request.
 * - `fatal`: only a person can fix it.
 */
export type ModelErrorKind = "transient" | "overflow" | "mistake" | "filtered" | "fatal";

export class ModelError extends EverloopError {
  constructor(
    readonly kind: ModelErrorKind,
    code: ErrorCode,
    message: string,
    /** How long the provider asked to wait, already held to the ceiling. */
    readonly retryAfterMs?: number,
    /** What the provider said, without Everloop's remedy. For a `mistake`, this is what the model needs to hear. */
    readonly providerMessage?: string,
    /** The HTTP status, or 0. */
    readonly status: number = 0,
  ) {
    super(code, message);
  }
}
