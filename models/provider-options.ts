import { z } from "zod";
import { PROVIDER_NAMES } from "./openai/providers.js";
import { ECHO_FIELDS, type Quirks } from "./quirks.js";
import type { ProviderOptions } from "./types.js";

// A longer delay overflows `setTimeout`, which then fires at once.
const milliseconds = z
  .number()
  .positive()
  .max(2 ** 31 - 1)
  .optional();

const quirksSchema = z.strictObject({
  keyHeader: z.enum(["authorization", "api-key"]),
  maxTokensField: z.enum(["max_tokens", "max_completion_tokens"]),
  streamOptions: z.boolean(),
  finishReasonRequired: z.boolean(),
  roles: z.enum(["any", "system_first", "alternating"]),
  messageNames: z.boolean(),
  callIds: z.enum(["any", "nine_characters"]),
  images: z.enum(["all", "latest", "none"]),
  files: z.boolean(),
  replay: z.boolean(),
  echo: z.array(z.enum(ECHO_FIELDS)),
  placeholder: z.enum(["none", "reasoning_content", "thought_signature"]),
  encryptedReasoning: z.boolean(),
  replyItems: z.boolean(),
  thinkTags: z.boolean(),
  responseFormat: z.enum(["always", "without_tools", "never"]),
  toolChoice: z.boolean(),
  strictSchemas: z.boolean(),
  cache: z.enum(["automatic", "cache_control", "prompt_cache_breakpoint", "none"]),
}) satisfies z.ZodType<Quirks>;

export const BASE_URL_FORM = "an http or https URL with no user or password, such as http://localhost:11434/v1";

export function isBaseUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password } = new URL(text);
  return /^https?:$/.test(protocol) && !username && !password;
}

export const providerSchema: z.ZodType<ProviderOptions> = z.strictObject({
  baseURL: z.string().refine(isBaseUrl, `Expected ${BASE_URL_FORM}`).optional(),
  apiKey: z.string().optional(),
  api: z.enum(["chat", "responses"]).optional(),
  headers: z
    .record(
      z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
      z.string().regex(/^[\t -~\xa0-\xff]*$/, "Expected one line of Latin-1 text"),
    )
    .optional(),
  timeouts: z.strictObject({ firstChunkMs: milliseconds, idleMs: milliseconds, totalMs: milliseconds }).optional(),
  preset: z.enum(PROVIDER_NAMES).optional(),
  quirks: quirksSchema.partial().optional(),
});
