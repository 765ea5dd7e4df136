// What Everloop needs of a model. Retries, fallbacks, valid transcripts and safe storage are built around it.

import type { Attachment, SystemMessage, ToolMessage, UserMessage } from "../conversation/message.js";
import type { JsonSchema } from "../protocol/json.js";
import type { Source } from "../protocol/state.js";
import type { Purpose, Usage } from "../protocol/usage.js";

/**
 * A model of your own, for `model`, `fallbacks` or `memory.model`.
 * @example
 * import { createAssistant, type Model } from "everloop";
 *
 * const parrot: Model = {
 *   name: "parrot",
 *   async generate({ messages, onDelta }) {
 *     onDelta({ type: "text", text: `You sent ${messages.length} messages.` });
 *     return { finish: "stop" };
 *   },
 * };
 * createAssistant({ name: "echo", model: parrot, memory: false });
 */
export interface Model {
  /** Stands in events and telemetry, and selects its price and rate limit. */
  readonly name: string;
  /** Its context window. Default: from its name. */
  readonly contextTokens?: number;
  /** Whether it reads this image or file. Any other goes as its text, or as a note. Default: images and PDFs. */
  accepts?(attachment: Attachment): boolean;
  /** One attempt at a reply. An error's `status` and message decide whether it is tried again, as a provider's do. */
  generate(request: ModelRequest): Promise<ModelReply>;
}

export type { Purpose };

export interface ToolSpec {
  name: string;
  description: string;
  parameters: JsonSchema;
}

/** A tool that the provider runs, as its API or the AI SDK describes it. */
export interface HostedToolSpec {
  type: string;
  [option: string]: unknown;
}

export interface Delta {
  type: "text" | "reasoning";
  text: string;
}

export interface ModelCall {
  /** May be empty or repeat in a reply. In a request it is unique. */
  id: string;
  name: string;
  /** JSON text. */
  arguments: string;
  /** JSON that comes back with the call, to this model only. */
  echo?: Record<string, unknown>;
}

export interface ModelAssistantMessage {
  role: "assistant";
  content: string;
  calls: ModelCall[];
  echo?: Record<string, unknown>;
}

export type ModelMessage = (SystemMessage | UserMessage | ToolMessage | ModelAssistantMessage) & {
  /** Later requests will start with the messages up to this one. It holds a hook's settings, such as `ttl`. */
  cachePoint?: Record<string, unknown>;
};

export interface Prompt {
  /** Each call is followed by exactly one result. */
  messages: ModelMessage[];
  tools: ToolSpec[];
  hostedTools: HostedToolSpec[];
  /** The model must call one of the tools. */
  requireTool: boolean;
  /** The text must be JSON of this shape. */
  format?: { name: string; schema: JsonSchema; strict: boolean };
  maxTokens?: number;
  /** The assistant's other `params`. */
  params: Record<string, unknown>;
  providerOptions?: Record<string, Record<string, unknown>>;
}

export interface ModelRequest extends Prompt {
  purpose: Purpose;
  /** The same for all turns of a session. */
  cacheKey?: string;
  signal: AbortSignal;
  /** Takes the reply's text and reasoning, whole or piece by piece. */
  onDelta(delta: Delta): void;
}

/** A call that the provider ran itself. */
export interface HostedCall {
  tool: string;
  input: unknown;
  result: unknown;
  isError: boolean;
  durationMs: number;
}

export interface ModelReply {
  /** "stop" also when it makes calls. */
  finish: "stop" | "length" | "refusal";
  calls?: ModelCall[];
  /** Counts that are absent or 0 are estimated. */
  usage?: Partial<Omit<Usage, "cost" | "estimated">>;
  /** JSON that is stored with the message and comes back with it, to this model only: signed reasoning, say. */
  echo?: Record<string, unknown>;
  hostedCalls?: HostedCall[];
  sources?: Source[];
  /** What could not be sent. A process reports each once. */
  warnings?: string[];
}
