import type { AssistantMessage, Replay, StoredMessage } from "../conversation/message.js";
import { type ErrorCode, EverloopError } from "../protocol/errors.js";
import type { JsonSchema } from "../protocol/json.js";
import type { Usage } from "../protocol/usage.js";
import type { ProviderName } from "./openai/providers.js";
import type { Quirks } from "./quirks.js";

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

export interface ModelTarget {
  model: string;
  provider?: ProviderOptions;
  /** Passed to the provider: `temperature`, `max_tokens` and the like. */
  params?: Record<string, unknown>;
}

export interface ToolSpec {
  name: string;
  description: string;
  parameters: JsonSchema;
}

export interface Delta {
  type: "text" | "reasoning";
  text: string;
}

export interface GenerationRequest {
  target: ModelTarget;
  purpose: "turn" | "summary" | "memory" | "strategy";
  messages: StoredMessage[];
  tools?: ToolSpec[];
  /** The model must call one of the tools. */
  requireTool?: boolean;
  /** A reply without tool calls should be JSON text of this shape. The caller validates it. */
  outputSchema?: JsonSchema;
  /** The same on every attempt of a step, and different between steps. Call ids are minted from it. */
  idSeed: string;
  signal: AbortSignal;
  /** The text deltas of a generation that succeeds add up to exactly its message's content. */
  onDelta?: (delta: Delta) => void;
}

export interface Generation {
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
  ) {
    super(code, message);
  }
}
