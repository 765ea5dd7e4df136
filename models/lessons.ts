import type { Quirks } from "./quirks.js";
import type { ModelError } from "./types.js";

/** A rejection that says how the request should have been put. */
export interface Lesson {
  rejection: RegExp;
  quirks: Partial<Quirks>;
  /** Set when the fault lies in one conversation. Such a lesson is reported, and is not applied to others. */
  warning?: string;
}

// A base URL does not tell which chat template a server runs, nor what a gateway hides.
const LESSONS: Lesson[] = [
  { rejection: /system message must be at the beginning/i, quirks: { roles: "system_first" } },
  { rejection: /roles must alternate|unexpected role '\w+' after|successive user/i, quirks: { roles: "alternating" } },
  { rejection: /tool call ids? (was|should be).*\b9\b/i, quirks: { callIds: "nine_characters" } },
  { rejection: /use 'max_completion_tokens' instead/i, quirks: { maxTokensField: "max_completion_tokens" } },
  { rejection: /missing a .?thought_signature/i, quirks: { placeholder: "thought_signature" } },
  {
    rejection: /reasoning_content.*(must be passed back|is missing)|missing .?reasoning_content/i,
    quirks: { placeholder: "reasoning_content" },
  },
  { rejection: /stream_options/, quirks: { streamOptions: false } },
  { rejection: /tool[_ ]choice/, quirks: { toolChoice: false } },
  { rejection: /encrypted content is not supported/i, quirks: { encryptedReasoning: false } },
  { rejection: /reasoning_content.*(unsupported|not permitted)|extra_forbidden.*reasoning/i, quirks: { echo: [] } },
  {
    rejection: /(response.format|json_schema).*(not supported|unavailable)|not support.*(response.format|json_schema)/i,
    quirks: { responseFormat: "never" },
  },
  {
    rejection: /encrypted.content|(invalid|corrupted).{0,20}signature|signature.{0,20}not valid|\brs_\w+/i,
    quirks: { replay: false },
    warning: "The provider rejected its own earlier reasoning, so the request went without it.",
  },
];

export function lessonsFrom({ code, providerMessage = "" }: ModelError): Lesson[] {
  // llama.cpp reports a chat template's objection as a 500.
  if (code !== "PROVIDER_BAD_REQUEST" && code !== "PROVIDER_UNAVAILABLE" && code !== "MODEL_NOT_FOUND") return [];
  return LESSONS.filter(({ rejection }) => rejection.test(providerMessage));
}
