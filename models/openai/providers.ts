import { CACHE_BY_MODEL, type Quirks } from "../quirks.js";

export interface Preset {
  /** Matched against the base URL's host and path. */
  address?: RegExp;
  api?: "responses";
  quirks: Partial<Quirks>;
}

const OPENAI: Partial<Quirks> = {
  maxTokensField: "max_completion_tokens",
  echo: [],
  thinkTags: false,
  responseFormat: "always",
};

// The first row whose address matches is used.
const ROWS = {
  openai: { address: /^([\w-]+\.)?api\.openai\.com\//, api: "responses", quirks: OPENAI },
  "azure-deployment": {
    address: /^[^/]+\.azure\.(com|us|cn)\/openai\/deployments\//,
    quirks: { ...OPENAI, keyHeader: "api-key" },
  },
  azure: {
    address: /^[^/]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)\//,
    api: "responses",
    quirks: OPENAI,
  },
  openrouter: {
    address: /^([\w-]+\.)?openrouter\.ai\//,
    quirks: { roles: "system_first", echo: ["reasoning_details"] },
  },
  gemini: {
    address: /^(generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com\//,
    quirks: {
      files: false,
      roles: "system_first",
      messageNames: false,
      echo: ["extra_content"],
      placeholder: "thought_signature",
    },
  },
  anthropic: {
    address: /^api\.anthropic\.com\//,
    quirks: {
      files: false,
      roles: "system_first",
      messageNames: false,
      echo: [],
      responseFormat: "never",
      cache: "none",
    },
  },
  deepseek: {
    address: /^api\.deepseek\.com\//,
    quirks: {
      files: false,
      roles: "system_first",
      echo: ["reasoning_content"],
      placeholder: "reasoning_content",
      responseFormat: "never",
      toolChoice: false,
    },
  },
  groq: {
    address: /^api\.groq\.com\//,
    quirks: {
      files: false,
      maxTokensField: "max_completion_tokens",
      messageNames: false,
      echo: [],
      responseFormat: "never",
    },
  },
  mistral: {
    address: /^(api|codestral)\.mistral\.ai\//,
    quirks: {
      files: false,
      streamOptions: false,
      roles: "alternating",
      messageNames: false,
      callIds: "nine_characters",
      echo: [],
    },
  },
  xai: { address: /^([\w-]+\.)?api\.x\.ai\//, quirks: { files: false, echo: [] } },
  ollama: {
    address: /^(ollama\.com|[^/]+:11434)\//,
    quirks: { files: false, roles: "system_first", messageNames: false, echo: ["reasoning"] },
  },
  vllm: { quirks: { files: false, roles: "system_first", echo: ["reasoning_content", "reasoning"] } },
  "llama.cpp": { quirks: { files: false, roles: "system_first", echo: ["reasoning_content"] } },
  compatible: { quirks: {} },
} satisfies Record<string, Preset>;

export type ProviderName = keyof typeof ROWS;
export const PRESETS: Record<ProviderName, Preset> = ROWS;
export const PROVIDER_NAMES = Object.keys(PRESETS) as ProviderName[];

export function presetNameFor({ host, pathname }: URL): ProviderName {
  return PROVIDER_NAMES.find((name) => PRESETS[name].address?.test(host + pathname)) ?? "compatible";
}

/** What follows from the model, whoever serves it. */
export const MODEL_QUIRKS: [model: RegExp, quirks: Partial<Quirks>][] = [
  [/^(ft:)?(gpt-[34]|chatgpt)/i, { encryptedReasoning: false }],
  [/(mis|mix|magis|minis|devs|codes)tral/i, { callIds: "nine_characters" }],
  ...CACHE_BY_MODEL.map(([model, cache]): [RegExp, Partial<Quirks>] => [model, { cache }]),
];
