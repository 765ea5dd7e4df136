export const ECHO_FIELDS = ["reasoning_content", "reasoning", "reasoning_details", "extra_content"] as const;
export type EchoField = (typeof ECHO_FIELDS)[number];

/** The ways in which servers differ. docs/providers.md has each preset's values. */
export interface Quirks {
  /** The header that carries the key. */
  keyHeader: "authorization" | "api-key";
  /** The name of the output limit on Chat Completions. */
  maxTokensField: "max_tokens" | "max_completion_tokens";
  /** Usage is asked for with `stream_options`. */
  streamOptions: boolean;
  /** A stream that ends in `[DONE]` is still cut off unless it gave a finish reason. */
  finishReasonRequired: boolean;
  /** "system_first": later system messages go as user messages. "alternating": also, user and assistant take turns. */
  roles: "any" | "system_first" | "alternating";
  /** Messages may have a `name`. Otherwise a user's name goes in front of the text. */
  messageNames: boolean;
  callIds: "any" | "nine_characters";
  /** "latest": only those of the last user message and after it. A note stands in for each of the others. */
  images: "all" | "latest" | "none";
  /** Files are taken, as far as the API takes them. Otherwise each goes as its text, or as a note. */
  files: boolean;
  /** The provider gets its own reasoning, signatures and call ids back. */
  replay: boolean;
  /** What is sent back on Chat Completions, if the provider sent it. */
  echo: EchoField[];
  /** What a message with calls must carry even when another provider made it. */
  placeholder: "none" | "reasoning_content" | "thought_signature";
  /** Reasoning is asked for in encrypted form on Responses. */
  encryptedReasoning: boolean;
  /** Earlier replies go to Responses as `message` items with `output_text` parts, and not as plain text. */
  replyItems: boolean;
  /** A `<think>` block at the start of a reply is reasoning. */
  thinkTags: boolean;
  /** When an output schema goes as the response format. Otherwise it goes as a final-answer tool. */
  responseFormat: "always" | "without_tools" | "never";
  /** `tool_choice: "required"` is accepted. */
  toolChoice: boolean;
  /** An output schema goes in strict mode where that keeps its meaning. */
  strictSchemas: boolean;
  /** The field that marks a breakpoint of the prompt cache. "automatic" sends only those of a hook, "none" not even these. */
  cache: "automatic" | "cache_control" | "prompt_cache_breakpoint" | "none";
}

export const DEFAULT_QUIRKS: Quirks = {
  keyHeader: "authorization",
  maxTokensField: "max_tokens",
  streamOptions: true,
  finishReasonRequired: true,
  roles: "any",
  messageNames: true,
  callIds: "any",
  images: "all",
  files: true,
  replay: true,
  echo: ["reasoning_content", "reasoning_details", "extra_content"],
  placeholder: "none",
  encryptedReasoning: true,
  replyItems: false,
  thinkTags: true,
  responseFormat: "without_tools",
  toolChoice: true,
  strictSchemas: true,
  cache: "automatic",
};

/** Models that cache only at breakpoints, whoever serves them. */
export const CACHE_BY_MODEL: [model: RegExp, cache: Quirks["cache"]][] = [
  [/claude/i, "cache_control"],
  [/gpt-(5\.([6-9]|\d\d)|[6-9])/i, "prompt_cache_breakpoint"],
];
