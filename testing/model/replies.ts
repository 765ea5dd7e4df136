/** Holds a reply back until it settles. A function is called when the reply gets that far. */
export type Gate = PromiseLike<unknown> | (() => unknown);

/** A string streams word by word. In a list, each string is one chunk and each gate is a pause. */
export type ScriptedText = string | (string | Gate)[];

/** Arguments given as a string are sent as they are, valid JSON or not. */
export type ScriptedCall = [name: string, input?: object | string];

export interface ScriptedUsage {
  promptTokens: number;
  completionTokens: number;
  cachedTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
}

export interface ScriptedSearch {
  query: string;
  sources: { url: string; title: string }[];
}

export interface ReplyOptions {
  reasoning?: string;
  /** A hosted web search before the text, which then cites the sources. Chat Completions sends only the citations. */
  search?: ScriptedSearch;
  /** Default: a token for every four characters. `false` sends none. */
  usage?: ScriptedUsage | false;
  /** Nothing is sent, not even headers, until this settles. */
  after?: Gate;
  /** The pause before each chunk of text. */
  chunkDelayMs?: number;
}

export interface CallsOptions extends ReplyOptions {
  /** Said before the calls. */
  text?: ScriptedText;
}

export interface Answer extends ReplyOptions {
  kind: "answer";
  text: ScriptedText;
  calls: ScriptedCall[];
  ending: "stop" | "length" | "refusal" | "stall" | "cut" | "reset";
}

export interface HttpFailure {
  kind: "failure";
  status: number;
  body: unknown;
  headers: Record<string, string>;
}

export interface RawStream {
  kind: "raw";
  events: (object | string)[];
}

export type Reply = string | Answer | HttpFailure | RawStream;

/**
 * @example
 * const reply = says("Forty-two.", { reasoning: "Six times seven.", chunkDelayMs: 20 });
 */
export function says(text: ScriptedText, options: ReplyOptions = {}): Answer {
  return { kind: "answer", text, calls: [], ending: "stop", ...options };
}

/** One call, `calls("add", { a: 1 })`, or several at once, `calls(["add", { a: 1 }], ["now"])`. */
export function calls(name: string, input?: object | string, options?: CallsOptions): Answer;
export function calls(...callsThenOptions: [ScriptedCall, ...(ScriptedCall | CallsOptions)[]]): Answer;
export function calls(...args: unknown[]): Answer {
  const parts = typeof args[0] === "string" ? [args.slice(0, 2), args[2]] : args;
  const options = parts.find((part) => !Array.isArray(part)) as CallsOptions | undefined;
  return { ...says(options?.text ?? "", options), calls: parts.filter(Array.isArray) as ScriptedCall[] };
}

export function refuses(text: string = "I can't help with that.", options?: ReplyOptions): Answer {
  return { ...says(text, options), ending: "refusal" };
}

/** Reaches the output limit after `text`, or inside `call`. */
export function truncates(text: ScriptedText = "", options: ReplyOptions & { call?: ScriptedCall } = {}): Answer {
  return { ...says(text, options), calls: options.call ? [options.call] : [], ending: "length" };
}

/** Sends `textSoFar`, then nothing, and keeps the connection open. */
export function stalls(textSoFar: ScriptedText = "", options?: ReplyOptions): Answer {
  return { ...says(textSoFar, options), ending: "stall" };
}

/** Ends the stream after `textSoFar` with no finish reason: cleanly, or with `reset` by dropping the connection. */
export function cutsOff(textSoFar: ScriptedText = "", options: ReplyOptions & { reset?: boolean } = {}): Answer {
  return { ...says(textSoFar, options), ending: options.reset ? "reset" : "cut" };
}

/**
 * An HTTP error in OpenAI's form, or with exactly `body`.
 * @example
 * await using model = await startScriptedModel([fails(503), "The second attempt works."]);
 */
export function fails(
  status: number,
  message: string = `The scripted model failed with status ${status}.`,
  options: { code?: string; headers?: Record<string, string>; body?: unknown } = {},
): HttpFailure {
  const type = status >= 500 ? "server_error" : "invalid_request_error";
  const body = options.body ?? { error: { message, type, param: null, code: options.code ?? null } };
  return { kind: "failure", status, body, headers: options.headers ?? {} };
}

export function throttles({ retryAfterSeconds }: { retryAfterSeconds?: number } = {}): HttpFailure {
  const headers = retryAfterSeconds === undefined ? undefined : { "retry-after": String(retryAfterSeconds) };
  return fails(429, "Rate limit reached.", { code: "rate_limit_exceeded", headers });
}

/** Plays a recording: each object becomes one `data:` event, and each string is written as it is. */
export function streams(events: (object | string)[]): RawStream {
  return { kind: "raw", events };
}
