// Rejections that say how the request should have been put.

import type { Prompt } from "./model.js";
import { DEFAULT_QUIRKS, type Quirks } from "./quirks.js";
import type { Lesson, ModelError, ProviderOptions, Route } from "./types.js";

interface Sent {
  prompt: Prompt;
  route: Route;
}

// A base URL does not tell which chat template a server runs, nor what a gateway hides.
const LESSONS: (Lesson & { rejection: RegExp })[] = [
  { rejection: /system message must be at the beginning/i, quirks: { roles: "system_first" } },
  {
    rejection:
      /roles must alternate|unexpected role '\w+' after|successive user|(start|end) with a user message|first message must use the .user/i,
    quirks: { roles: "alternating" },
  },
  { rejection: /tool call ids? (was|should be).*\b9\b/i, quirks: { callIds: "nine_characters" } },
  { rejection: /use 'max_completion_tokens' instead/i, quirks: { maxTokensField: "max_completion_tokens" } },
  { rejection: /missing a .?thought_signature/i, quirks: { placeholder: "thought_signature" } },
  {
    rejection: /reasoning_content.*(must be passed back|is missing)|missing .?reasoning_content/i,
    quirks: { placeholder: "reasoning_content" },
  },
  {
    rejection: /cache_control|prompt_cache_(breakpoint|key|options)|cachePoint|prompt caching/i,
    quirks: { cache: "none" },
    notice: "The provider rejected the breakpoints of the prompt cache, so requests go without them.",
  },
  {
    rejection: /invalid schema for response.format|invalid_json_schema|schema.{0,200}strict|strict.{0,200}schema/i,
    quirks: { strictSchemas: false },
    warning:
      "The provider rejected the output schema in strict mode, so it went without. The reply is still checked against it.",
  },
  {
    rejection: /expected .?thinking.? or .?redacted_thinking/i,
    amend: ({ providerOptions, ...prompt }) => ({
      ...prompt,
      providerOptions: { ...providerOptions, anthropic: { ...providerOptions?.anthropic, thinking: undefined } },
    }),
    warning:
      "Claude cannot start to think in a turn that began without its reasoning, so this step went without thinking.",
  },
  { rejection: /stream_options/, quirks: { streamOptions: false } },
  { rejection: /tool[_ ]choice/, quirks: { toolChoice: false } },
  { rejection: /cannot determine type of 'item'/i, quirks: { replyItems: true } },
  { rejection: /encrypted content is not supported/i, quirks: { encryptedReasoning: false } },
  { rejection: /reasoning_content.*(unsupported|not permitted)|extra_forbidden.*reasoning/i, quirks: { echo: [] } },
  {
    rejection: /(response.format|json_schema).*(not supported|unavailable)|not support.*(response.format|json_schema)/i,
    quirks: { responseFormat: "never" },
  },
  {
    rejection: /encrypted.content|(invalid|corrupted).{0,20}signature|signature.{0,20}not valid|\b(rs|ws|ci|fs)_\w+/i,
    quirks: { replay: false },
    warning: "The provider rejected its own earlier reasoning, so the request went without it.",
  },
];

const TO_RESPONSES: Lesson = { api: "responses" };
const SAMPLING_PARAMS =
  "temperature top_p top_k min_p seed stop presence_penalty frequency_penalty repetition_penalty logit_bias logprobs top_logprobs".split(
    " ",
  );
const NEVER_TAKEN =
  /unknown|unsupported|unrecognized|not (be )?(support|permitted|allowed|enabled)|extra_forbidden|deprecated|only the default/i;

/** One at a time, since "temperature and top_p cannot both be set" is cured by either. */
function samplingLessons(words: string, { params }: Prompt): Lesson[] {
  const named = (name: string): boolean =>
    new RegExp(`\\b${name.replaceAll("_", "[_-]?")}(_?sequences)?\\b`, "i").test(words);
  const name = SAMPLING_PARAMS.findLast((param) => params[param] !== undefined && named(param));
  if (!name) return [];
  // A value that is out of range says nothing against another assistant's.
  const value = NEVER_TAKEN.test(words) ? undefined : JSON.stringify(params[name]);
  const amend = ({ params: { [name]: given, ...others }, ...prompt }: Prompt): Prompt => ({
    ...prompt,
    params: value === undefined || JSON.stringify(given) === value ? others : { ...others, [name]: given },
  });
  return [{ amend, notice: `The model rejected params.${name}, so requests go without it. It said: ${words}` }];
}

/** OpenAI's newer models take tools only on Responses. */
export function needsResponses({ code, providerMessage = "" }: ModelError, { prompt, route }: Sent): boolean {
  const hasTools = route.api === "chat" && prompt.tools.length > 0;
  // Other servers reject a `reasoning_effort` that they do not know.
  const blamesEffort =
    /reasoning_effort/.test(providerMessage) && (/tools/i.test(providerMessage) || !prompt.params.reasoning_effort);
  return code === "PROVIDER_BAD_REQUEST" && hasTools && (blamesEffort || /v1\/responses/.test(providerMessage));
}

export function lessonsFrom(error: ModelError, sent: Sent): Lesson[] {
  const { code, providerMessage = "" } = error;
  // llama.cpp reports a chat template's objection as a 500.
  if (code !== "PROVIDER_BAD_REQUEST" && code !== "PROVIDER_UNAVAILABLE" && code !== "MODEL_NOT_FOUND") return [];
  if (needsResponses(error, sent)) return [TO_RESPONSES];
  const listed = LESSONS.filter(({ rejection }) => rejection.test(providerMessage));
  return listed.length === 0 && code === "PROVIDER_BAD_REQUEST"
    ? samplingLessons(providerMessage, sent.prompt)
    : listed;
}

/** Each over the one before: the defaults, what is known, what was learned, and what the user set. */
export function layQuirks(known: Partial<Quirks>[], lessons: Lesson[], provider: ProviderOptions | undefined): Quirks {
  const given = Object.entries(provider?.quirks ?? {}).filter(([, value]) => value !== undefined);
  return Object.assign(
    { ...DEFAULT_QUIRKS },
    ...known,
    ...lessons.map(({ quirks }) => quirks),
    Object.fromEntries(given),
  );
}
